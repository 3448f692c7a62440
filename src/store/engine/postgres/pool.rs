//! Connections: made when they are needed, shared between threads, and replaced when they break.

use std::error::Error as _;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, process, thread};

use postgres::error::{Severity, SqlState};
use postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls;
use crate::store::Url;
use crate::{Context, Error, Result};

const MOST_CONNECTIONS: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that has vanished is noticed after about this long.
const SILENCE: Duration = Duration::from_secs(30);
const MOST_LOST_RACES: usize = 100;

/// A statement that fails so has changed nothing, and may well succeed now.
const LOST_RACE: [SqlState; 6] = [
    SqlState::UNIQUE_VIOLATION,
    SqlState::T_R_DEADLOCK_DETECTED,
    SqlState::T_R_SERIALIZATION_FAILURE,
    SqlState::DUPLICATE_TABLE,
    SqlState::DUPLICATE_OBJECT,
    SqlState::DUPLICATE_SCHEMA,
];

pub struct Pool {
    /// For errors. The password is in `config` alone.
    name: String,
    config: Config,
    tls: MakeRustlsConnect,
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Client>,
    in_use: usize,
    process: u32,
}

impl Pool {
    pub fn new(mut url: Url) -> Result<Self> {
        let (mode, tls) = tls::configure(&mut url)?;
        // A password that was not escaped may be taken for a port, so this error quotes nothing.
        let mut config: Config = url.to_string().parse().context("the postgres:// URL")?;
        config.ssl_mode(mode);
        if let Some(password) = &url.secret {
            config.password(password);
        }
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT));
        config.tcp_user_timeout(config.get_tcp_user_timeout().copied().unwrap_or(SILENCE));
        config.keepalives_idle(config.get_keepalives_idle().min(SILENCE / 2));
        config.keepalives_interval(config.get_keepalives_interval().unwrap_or(SILENCE / 6));
        if config.get_application_name().is_none() {
            config.application_name("convo");
        }
        Ok(Self { name: url.base, config, tls, state: Mutex::default(), returned: Condvar::new() })
    }

    /// Runs `statement`: again if it loses a race, and once more on a new connection if its own breaks.
    pub fn with<T>(
        &self,
        mut statement: impl FnMut(&mut Client) -> Result<T, postgres::Error>,
    ) -> Result<T> {
        let mut client = self.take();
        let (mut has_reconnected, mut lost_races) = (false, 0);
        let outcome = loop {
            let connected = match client.take().map_or_else(|| self.connect(), Ok) {
                Ok(connected) => client.insert(connected),
                Err(error) => break Err(error),
            };
            match statement(connected) {
                Err(error) if is_disconnection(&error) => {
                    client = None;
                    if mem::replace(&mut has_reconnected, true) {
                        break Err(error);
                    }
                }
                Err(error) if is_lost_race(&error) && lost_races < MOST_LOST_RACES => {
                    lost_races += 1;
                }
                outcome => break outcome,
            }
        };
        let mut state = self.state();
        state.in_use -= 1;
        state.idle.extend(client);
        self.returned.notify_one();
        outcome.context(&self.name)
    }

    fn connect(&self) -> Result<Client, postgres::Error> {
        self.config.connect(self.tls.clone())
    }

    /// Waits for the right to use a connection, and gives an idle one if there is any.
    fn take(&self) -> Option<Client> {
        let state =
            self.returned.wait_while(self.state(), |state| state.in_use >= MOST_CONNECTIONS);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.in_use += 1;
        state.idle.pop()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        // After a fork the sockets are the parent's, to be neither used nor closed.
        let process = process::id();
        if state.process != process {
            mem::forget(mem::replace(&mut *state, State { process, ..State::default() }));
        }
        state
    }
}

impl Drop for Pool {
    /// A client blocks to say goodbye, which would panic on a thread that runs async tasks.
    fn drop(&mut self) {
        let idle = mem::take(&mut self.state().idle);
        thread::scope(|scope| drop(scope.spawn(|| drop(idle))));
    }
}

/// Whether the connection is gone, so that a statement's fate is unknown.
pub fn is_disconnection(error: &postgres::Error) -> bool {
    match error.as_db_error() {
        Some(error) => error.parsed_severity() != Some(Severity::Error),
        None => error.is_closed() || error.source().is_some_and(|e| e.is::<std::io::Error>()),
    }
}

fn is_lost_race(error: &postgres::Error) -> bool {
    error.code().is_some_and(|code| LOST_RACE.contains(code))
}

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        match (error.as_db_error(), error.source()) {
            (Some(error), _) if *error.code() == SqlState::UNDEFINED_TABLE => {
                Self::not_found(error.message())
            }
            (Some(error), _) => Self::io(error.message()),
            (None, Some(source)) => Self::io(format!("{error}: {source}")),
            (None, None) => Self::io(error),
        }
    }
}
