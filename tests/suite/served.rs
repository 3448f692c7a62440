//! A running `convo serve`, and as much of an HTTP client as it takes to call it. The benchmark uses it too.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

/// It is killed when dropped.
pub struct Served {
    process: Child,
    pub host: String,
    pub token: String,
}

/// One connection, kept open.
pub struct Client {
    stream: BufReader<TcpStream>,
    /// Sent with every request, each ending its line.
    pub headers: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// The status line and the headers, in lower case.
    pub head: String,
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
        let stream = TcpStream::connect(&self.host).unwrap();
        stream.set_nodelay(true).unwrap();
        let headers = format!("Host: {}\r\nAuthorization: Bearer {}\r\n", self.host, self.token);
        Client { stream: BufReader::new(stream), headers }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Client {
    /// `request` is a method and a path: `GET /api/branches`.
    pub fn send(&mut self, request: &str, body: &str) -> Reply {
        let (headers, length) = (&self.headers, body.len());
        let text = format!("{request} HTTP/1.1\r\n{headers}Content-Length: {length}\r\n\r\n{body}");
        // A refusal may come, and close the connection, before the body is through.
        let _ = self.stream.get_mut().write_all(text.as_bytes());
        let mut head = String::new();
        while self.stream.read_line(&mut head).unwrap() > "\r\n".len() {}
        head.make_ascii_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        self.stream.read_exact(&mut body).unwrap();
        Reply { status: head["HTTP/1.1 ".len()..][..3].parse().unwrap(), head, body }
    }
}

impl Reply {
    /// The body of a reply that must have this status.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}{}", self.head, String::from_utf8_lossy(&self.body));
        serde_json::from_slice(&self.body).unwrap()
    }
}
