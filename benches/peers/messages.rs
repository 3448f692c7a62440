//! The messages that the benchmark records: real agent runs if `CONVO_CORPUS` has them, else made-up ones.

use std::path::PathBuf;

use convo::format::json::Json;
use convo::object::{Record, Role};
use convo::{Repo, format};
use serde_json::json;

/// How many turns the real runs make, chained into one conversation.
pub const TURNS: usize = 3944;
const REAL_RUNS: &str = "openai/tau-bench-gpt-4o-airline.json";

/// A turn, as lines of OpenAI messages.
pub type Turn = Vec<String>;

/// A file of the corpus, if there is a corpus.
pub fn corpus_file(name: &str) -> Option<PathBuf> {
    PathBuf::from(std::env::var_os("CONVO_CORPUS")?).join(name).canonicalize().ok()
}

/// One conversation of this many turns. Past [`TURNS`], they repeat.
pub fn conversation(turns: usize) -> Vec<Turn> {
    let all = corpus_file(REAL_RUNS).map_or_else(made_up, real);
    all.iter().cycle().take(turns).cloned().collect()
}

pub fn json_lines(turns: &[Turn]) -> String {
    turns.iter().flatten().flat_map(|line| [line, "\n"]).collect()
}

pub fn records(turn: &Turn) -> Vec<Record> {
    turn.iter()
        .map(|line| {
            Record::message("openai", format::role("openai", line.as_bytes()), line.clone())
        })
        .collect()
}

/// Records each turn with a commit of its own, as an app would.
pub fn commit_each(repo: &Repo, turns: &[Turn]) {
    for turn in turns {
        repo.commit(&convo::history::NewTurn { records: records(turn), ..Default::default() })
            .unwrap();
    }
}

fn real(path: PathBuf) -> Vec<Turn> {
    let (text, mut turns) = (std::fs::read_to_string(path).unwrap(), Vec::<Turn>::new());
    for message in
        Json::parse(&text).unwrap().items().into_iter().flat_map(|run| run.get("traj").items())
    {
        let line = message.on_one_line().into_owned();
        match format::role("openai", line.as_bytes()) {
            Role::System => {}
            Role::Tool => turns.last_mut().unwrap().push(line),
            _ => turns.push(vec![line]),
        }
    }
    turns
}

fn made_up() -> Vec<Turn> {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<String> =
        (0..2000).map(|_| (0..random.usize(2..9)).map(|_| random.lowercase()).collect()).collect();
    let mut text = |most: usize| {
        let length = random.usize(most / 4..most);
        (0..length)
            .map(|_| words[(random.f64().powi(4) * 2000.0) as usize].as_str())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let turn = |number: usize| match number % 3 {
        0 => vec![json!({"role": "user", "content": text(40)})],
        1 => {
            let function =
                json!({"name": "look_up", "arguments": json!({"query": text(10)}).to_string()});
            let call =
                json!({"id": format!("call_{number}"), "type": "function", "function": function});
            let result = json!({"role": "tool", "tool_call_id": call["id"], "content": text(180)});
            vec![json!({"role": "assistant", "content": null, "tool_calls": [call]}), result]
        }
        _ => vec![json!({"role": "assistant", "content": text(90)})],
    };
    (0..TURNS)
        .map(turn)
        .map(|messages| messages.iter().map(|message| message.to_string()).collect())
        .collect()
}
