//! A URL's `sslmode` and `sslrootcert`, with the meanings that libpq gives them.

use std::sync::Arc;

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme, client};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::Url;
use crate::{Context, Error, Result};

/// Takes the TLS options out of `url`.
pub fn configure(url: &mut Url) -> Result<(SslMode, MakeRustlsConnect)> {
    let roots = url.take("sslrootcert");
    let uses_system = roots.as_deref() == Some("system");
    let mode = url.take("sslmode");
    let mode = mode.as_deref().unwrap_or(if uses_system { "verify-full" } else { "prefer" });
    let (ssl_mode, checks_chain) = match mode {
        "disable" => (SslMode::Disable, false),
        "allow" | "prefer" => (SslMode::Prefer, roots.is_some()),
        "require" => (SslMode::Require, roots.is_some()),
        "verify-ca" | "verify-full" => (SslMode::Require, true),
        _ => {
            return Err(Error::usage(format!("sslmode cannot be {mode:?}"))
                .with_hint("it is disable, prefer, require, verify-ca or verify-full"));
        }
    };
    let file = roots.filter(|_| !uses_system);
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds without cmake")]
    let provider = Arc::new(crypto::ring::default_provider());
    let verifier = Verifier {
        roots: checks_chain.then(|| read_roots(file.as_deref())).transpose()?,
        // Anyone can get a public authority's certificate, so it proves nothing without the name.
        checks_name: mode == "verify-full" || checks_chain && file.is_none(),
        algorithms: provider.signature_verification_algorithms,
    };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(Error::io)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((ssl_mode, MakeRustlsConnect::new(config)))
}

/// The certificates in a PEM file, or else the system's.
fn read_roots(file: Option<&str>) -> Result<Vec<CertificateDer<'static>>> {
    let Some(file) = file else { return Ok(rustls_native_certs::load_native_certs().certs) };
    let roots =
        CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match roots.map_err(Error::invalid).context(format_args!("sslrootcert {file}"))? {
        roots if roots.is_empty() => {
            Err(Error::invalid(format!("sslrootcert {file} holds no PEM certificate")))
        }
        roots => Ok(roots),
    }
}

/// rustls's own verifier checks both the chain and the name, and `sslmode` may ask for less.
#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A self-signed server is trusted by naming its own certificate as the root.
        if !roots.iter().any(|root| root == certificate) {
            let mut anchors = RootCertStore::empty();
            anchors.add_parsable_certificates(roots.iter().cloned());
            let all = self.algorithms.all;
            client::verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &anchors,
                intermediates,
                now,
                all,
            )?;
        }
        if self.checks_name {
            client::verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
