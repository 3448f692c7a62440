//! A running `convo serve`, and a client for it or for a replay. The benchmark uses them too.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use ureq::Agent;
use ureq::http::{HeaderMap, Request};

/// It is killed when dropped.
pub struct Served {
    process: Child,
    pub host: String,
    pub token: String,
}

/// It keeps its connection open.
pub struct Client {
    agent: Agent,
    url: String,
    /// Sent with every request, as `Name: value`.
    pub headers: Vec<String>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Served {
    /// `convo` is the command, without its arguments.
    pub fn start(mut convo: Command) -> Self {
        convo.args(["serve", "--json", "--listen", "0"]);
        let mut process = convo.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let printed: Value = serde_json::from_str(&line).unwrap();
        let text = |key: &str| printed[key].as_str().unwrap().to_owned();
        Self { process, host: text("url").replace("http://", ""), token: text("token") }
    }

    pub fn client(&self) -> Client {
        let headers = vec![format!("Authorization: Bearer {}", self.token)];
        Client { headers, ..Client::new(&format!("http://{}", self.host)) }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Client {
    pub fn new(url: &str) -> Self {
        let agent = Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        Self { agent, url: url.to_owned(), headers: Vec::new() }
    }

    /// `request` is a method and a path: `GET /api/branches`.
    pub fn send(&mut self, request: &str, body: &str) -> Reply {
        let (method, path) = request.split_once(' ').unwrap();
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        for (name, value) in self.headers.iter().map(|header| header.split_once(": ").unwrap()) {
            request = request.header(name, value);
        }
        let response = match method {
            "GET" | "DELETE" => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.body(body).unwrap()),
        };
        let (head, body) = response.unwrap().into_parts();
        let body = body.into_with_config().read_to_vec().unwrap();
        Reply { status: head.status.as_u16(), headers: head.headers, body }
    }
}

impl Reply {
    /// The body of a reply that must have this status.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        let body = String::from_utf8_lossy(&self.body);
        assert_eq!(self.status, status, "{:?}\n{body}", self.headers);
        serde_json::from_slice(&self.body).unwrap()
    }
}
