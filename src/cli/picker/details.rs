//! What the pane says of the selected point. It takes a look at the disk, so a thread of its own does it.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use convo::history::rewind::{FilePreview, Point};
use convo::message::Message;
use convo::object::{CommitId, Role};
use convo::{Repo, Result, format};

/// More than any pane can show.
const LONGEST_TEXT: usize = 4000;

pub struct Details {
    /// What the turn after the point says.
    pub text: String,
    pub files: Result<FilePreview>,
}

type Key = [Option<CommitId>; 2];

pub struct Loader {
    requests: Sender<Point>,
    answers: Receiver<(Key, Details)>,
    wanted: Option<Key>,
    details: Option<Details>,
}

impl Loader {
    pub fn start(repo: &Repo) -> Self {
        let ((requests, asked), (answer, answers)) = (mpsc::channel::<Point>(), mpsc::channel());
        let mut repo = repo.clone();
        repo.settings.progress = None;
        thread::spawn(move || {
            while let Ok(point) = asked.recv() {
                let point = asked.try_iter().last().unwrap_or(point);
                let text = text(&repo, &point).unwrap_or_else(|error| error.to_string());
                let details = Details { text, files: repo.preview_rewind(&point) };
                repo.release();
                // Nobody listens once the picker has closed.
                let _ = answer.send((key(&point), details));
            }
        });
        Self { requests, answers, wanted: None, details: None }
    }

    /// Asks for a point's details, unless it has, and waits a little for them.
    pub fn load(&mut self, point: Point, patience: Duration) {
        if self.wanted.replace(key(&point)) != self.wanted {
            self.details = None;
            let _ = self.requests.send(point);
        }
        while self.details.is_none()
            && let Ok((key, details)) = self.answers.recv_timeout(patience)
        {
            self.details = (self.wanted == Some(key)).then_some(details);
        }
    }

    pub fn details(&self) -> Option<&Details> {
        self.details.as_ref()
    }
}

fn key(point: &Point) -> Key {
    [&point.kept, &point.next].map(|turn| turn.as_ref().map(|turn| turn.id))
}

fn text(repo: &Repo, point: &Point) -> Result<String> {
    let Some(turn) = &point.next else { return Ok(String::new()) };
    let messages: Vec<_> = repo.store().records(turn)?.iter().flat_map(format::view).collect();
    let said = [Role::User, Role::Assistant]
        .into_iter()
        .find_map(|role| messages.iter().rfind(|message| message.role == role));
    let text = said.or(messages.first()).map(Message::spelled_out).unwrap_or_default();
    Ok(text.chars().take(LONGEST_TEXT).collect())
}
