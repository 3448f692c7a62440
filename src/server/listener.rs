//! A bound socket, and the runtime that answers on it.
//!
//! One thread reads and writes all the sockets, so a handler leaves anything that may block to
//! [`tokio::task::spawn_blocking`].

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;

use axum::Router;
use axum::middleware::map_request_with_state;
use axum::serve::ListenerExt;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use super::origin;
use super::token::{self, Token};
use crate::{Context, Error, Result};

/// Work that may block waits its turn beyond this many threads.
const BLOCKING_THREADS: usize = 64;

/// A socket that already takes connections, so its address can be announced before it answers.
/// Whatever it serves is closed to the pages of other sites, and to users who lack its [`url`](Self::url).
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    host_names: Vec<String>,
    secret_path: Option<Token>,
    runtime: Runtime,
}

/// A server on a thread of its own. Dropping it stops it.
pub struct Running {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Listener {
    /// Binds `HOST:PORT`, or a bare port on loopback. Port 0 takes any that is free.
    pub fn bind(address: &str) -> Result<Self> {
        let socket = match address.strip_prefix(':').unwrap_or(address).parse::<u16>() {
            Ok(port) => TcpListener::bind(("127.0.0.1", port)),
            Err(_) => TcpListener::bind(address),
        };
        let socket = socket.map_err(|error| {
            Error::io(format!("cannot listen on {address}: {error}"))
                .with_hint("--listen takes HOST:PORT or PORT, and port 0 is any that is free")
        })?;
        socket.set_nonblocking(true)?;
        let runtime = Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(BLOCKING_THREADS)
            .build()?;
        let (address, secret_path) = (socket.local_addr()?, Some(Token::random()?));
        Ok(Self { socket, address, host_names: Vec::new(), secret_path, runtime })
    }

    /// Every path starts with this token instead of a random one. `None` is for routes that ask for a
    /// token themselves.
    #[must_use]
    pub fn under(self, secret_path: Option<Token>) -> Self {
        Self { secret_path, ..self }
    }

    /// Also answers to these host names, beside `localhost` and IP addresses.
    #[must_use]
    pub fn known_as(self, host_names: Vec<String>) -> Self {
        Self { host_names, ..self }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `http://127.0.0.1:4000/TOKEN`
    pub fn url(&self) -> String {
        let path: String =
            self.secret_path.iter().flat_map(|token| ["/", token.as_str()]).collect();
        match self.address {
            any if any.ip().is_unspecified() => format!("http://localhost:{}{path}", any.port()),
            address => format!("http://{address}{path}"),
        }
    }

    /// Serves until the process is interrupted or told to end. `ready` is called once those signals
    /// would be heard, which is the time to announce the address.
    pub fn serve(self, routes: Router, ready: impl FnOnce() -> Result<()>) -> Result<()> {
        let (mut interrupt, mut terminate) = {
            let _inside = self.runtime.enter();
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
        };
        ready()?;
        self.serve_until(routes, async move {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        })
    }

    /// Serves in the background.
    pub fn spawn(self, routes: Router) -> Running {
        let (stop, stopped) = oneshot::channel();
        let serve = move || self.serve_until(routes, async { drop(stopped.await) });
        Running { stop: Some(stop), thread: Some(std::thread::spawn(serve)) }
    }

    /// Connections are cut at the end, but blocking work that has begun is finished.
    fn serve_until(self, mut routes: Router, end: impl Future<Output = ()>) -> Result<()> {
        let Self { socket, address, host_names, secret_path, runtime } = self;
        if let Some(token) = secret_path {
            // A router's own layers run only once it has matched the path.
            let outer = Router::new().fallback_service(routes);
            routes = outer.layer(map_request_with_state(token, token::in_path));
        }
        let routes = routes.layer(map_request_with_state(Arc::new(host_names), origin::check));
        runtime.block_on(async {
            // A reply in several pieces must not wait for each to be acknowledged.
            let socket = tokio::net::TcpListener::from_std(socket)?
                .tap_io(|connection| drop(connection.set_nodelay(true)));
            tokio::select! {
                served = axum::serve(socket, routes) => served.context(address),
                () = end => Ok(()),
            }
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.stop.take());
        drop(self.thread.take().map(JoinHandle::join));
    }
}
