//! A `convo serve` as a peer: each of [`Peer`]'s methods is one POST, and both ends of it are here.
//!
//! Streams wait in a temporary file on each side, so no store is held open while the network is slow.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use bincode::{Decode, Encode};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, AsSendBody};

use super::negotiate::{Outline, Request};
use super::peer::{Offer, Peer, Push, Sink, Source};
use super::stream;
use super::update::Update;
use crate::object::{CommitId, Id};
use crate::repo::Repo;
use crate::store::Url;
use crate::{Context, Error, ErrorKind, Result};

/// Followed by `/` and the method's name.
pub const PATH: &str = "/api/transfer";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server is silent while it packs or checks a large transfer.
const SILENCE: Duration = Duration::from_secs(600);

pub struct Server {
    agent: Agent,
    base: String,
    token: String,
}

impl Repo {
    /// Answers a request to [`PATH`]`/method`, with a file that is ready to be read.
    pub fn answer_transfer(&self, method: &str, mut body: File) -> Result<File> {
        body.rewind()?;
        let nothing = &mut |_: Sink| Ok(());
        match method {
            "offer" => spool(&self.offer(&stream::read_header::<Vec<_>>(&mut body)?)?, nothing),
            "holds" => spool(&self.holds(&stream::read_header::<Vec<_>>(&mut body)?)?, nothing),
            "outline" => {
                let (tips, depth): (Vec<_>, _) = stream::read_header(&mut body)?;
                spool(&self.outline(&tips, depth)?, nothing)
            }
            "send" => {
                let request = stream::read_header(&mut body)?;
                spool(&(), &mut |sink| self.send(&request, sink))
            }
            "receive" => {
                let push = stream::read_header(&mut body)?;
                spool(
                    &self.receive(&push, &mut |sink| stream::read_items(&mut body, sink))?,
                    nothing,
                )
            }
            _ => Err(Error::not_found("there is no such path")),
        }
    }
}

impl Server {
    pub fn new(url: &Url) -> Result<Self> {
        let token = url.secret.clone().ok_or_else(|| {
            Error::usage(format!("{url} needs its token"))
                .with_hint("give the whole link that `convo serve` printed, in quotes")
        })?;
        let mut tls = TlsConfig::builder();
        if url.base.starts_with("https") {
            let roots = rustls_native_certs::load_native_certs().certs;
            let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
            tls = tls.root_certs(RootCerts::from(roots));
        }
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds without cmake"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        // The token goes to this host alone: by no proxy, and after no redirect.
        let config = Agent::config_builder()
            .tls_config(tls.unversioned_rustls_crypto_provider(provider).build())
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE))
            .timeout_per_write(Some(SILENCE));
        let base = url.base.trim_end_matches('/').to_owned();
        Ok(Self { agent: config.build().into(), base, token })
    }

    fn ask<T: Decode<()>>(&self, method: &str, question: &impl Encode) -> Result<T> {
        stream::read_header(&mut self.post(method, &encoded(question)?)?).context(&self.base)
    }

    fn post(&self, method: &str, body: impl AsSendBody) -> Result<impl Read + 'static> {
        let request = self.agent.post(format!("{}{PATH}/{method}", self.base));
        let request = request.header("Authorization", format!("Bearer {}", self.token));
        let response = request.send(body).map_err(Error::io).context(&self.base)?;
        let (status, mut body) = (response.status(), response.into_body());
        let kind = match status.as_u16() {
            200 => return Ok(body.into_reader()),
            401 => {
                return Err(Error::invalid(format!("{} refuses this token", self.base)).with_hint(
                    "`convo remote set-url NAME LINK` stores the link that it printed last",
                ));
            }
            409 => ErrorKind::Conflict,
            _ => ErrorKind::Io,
        };
        let failure = body.read_to_vec().ok().and_then(|json| serde_json::from_slice(&json).ok());
        Err(match failure {
            Some(Failure { error, hint: Some(hint) }) => Error::new(kind, error).with_hint(hint),
            Some(Failure { error, hint: None }) => Error::new(kind, error),
            None => Error::io(format!("{} answers {status}, unlike a `convo serve`", self.base)),
        })
    }
}

#[derive(serde::Deserialize)]
struct Failure {
    error: String,
    hint: Option<String>,
}

impl Peer for Server {
    fn offer(&self, names: &[String]) -> Result<Offer> {
        self.ask("offer", &names)
    }

    fn outline(&self, tips: &[CommitId], depth: usize) -> Result<Vec<Outline>> {
        self.ask("outline", &(tips, depth))
    }

    fn send(&self, request: &Request, sink: Sink) -> Result<()> {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut self.post("send", &encoded(request)?)?, &mut file)?;
        file.rewind()?;
        stream::read_header::<()>(&mut file)?;
        stream::read_items(&mut file, sink)
    }

    fn holds(&self, ids: &[Id]) -> Result<Vec<bool>> {
        self.ask("holds", &ids)
    }

    fn receive(&self, push: &Push, objects: Source) -> Result<Vec<Update>> {
        stream::read_header(&mut self.post("receive", spool(push, objects)?)?)
    }
}

/// A stream that is only a header.
fn encoded(header: &impl Encode) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream::write(&mut bytes, header, &mut |_| Ok(())).map(|()| bytes)
}

fn spool(header: &impl Encode, items: Source) -> Result<File> {
    let mut file = tempfile::tempfile().context("a temporary file")?;
    stream::write(&mut file, header, items)?;
    file.rewind()?;
    Ok(file)
}
