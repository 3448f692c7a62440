use std::env;

use convo::server::{Listener, Service, Token};
use convo::{Context, Result};
use serde_json::json;

use crate::cli::shell::Shell;

const USUAL_PORT: &str = "7340";

#[derive(clap::Args)]
#[command(
    after_help = "Every request needs the token in the printed link. CONVO_TOKEN sets one that lasts."
)]
pub struct Args {
    /// HOST:PORT or PORT; port 0 is any that is free [default: 127.0.0.1:7340, or a free port]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,

    /// Answer to this host name too, beside localhost and IP addresses
    #[arg(long = "allow-host", value_name = "NAME")]
    host_names: Vec<String>,

    /// Print the API's OpenAPI document instead of serving
    #[arg(long, conflicts_with_all = ["listen", "host_names"])]
    openapi: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    if args.openapi {
        return shell.out.bytes(convo::server::openapi().as_bytes());
    }
    let token = token()?;
    let routes = Service::new(&shell.repo()?).routes(&token);
    let listener = match &args.listen {
        Some(address) => Listener::bind(address)?,
        None => Listener::bind(USUAL_PORT).or_else(|_| Listener::bind("0"))?,
    };
    let listener = listener.under(None);
    if !listener.address().ip().is_loopback() {
        shell.warn("other machines can reach this address, and nothing sent to it is encrypted");
        shell.hint("put a TLS proxy or an SSH tunnel in front of it");
    }
    let (url, token) = (listener.url(), token.as_str());
    // A browser never sends what follows the `#`, so no proxy logs it.
    let link = format!("{url}/#token={token}");
    listener.known_as(args.host_names).serve(routes, || {
        shell.result(&json!({"url": url, "token": token, "link": link}), &link)?;
        shell.out.flush()?;
        shell.note(format_args!("Open that link, or call {url}/api with its token. Ctrl-C stops."));
        Ok(())
    })
}

pub fn token() -> Result<Token> {
    match env::var("CONVO_TOKEN") {
        Ok(text) if !text.is_empty() => Token::new(&text).context("CONVO_TOKEN"),
        _ => Token::random(),
    }
}
