use std::path::PathBuf;

use bstr::ByteSlice;
use convo::Result;
use convo::history::{Author, Blame, Origin};
use convo::object::Actor;
use serde_json::{Value, json};

use crate::cli::render::width::fit;
use crate::cli::render::{Safe, style};
use crate::cli::shell::Shell;

const PROMPT_COLUMNS: usize = 28;

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Args {
    /// Take the file as it was at this turn [default: as it is on disk]
    #[arg(value_name = "REV")]
    revision: Option<String>,

    /// The file
    #[arg(value_name = "PATH")]
    path: PathBuf,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let blame = repo.view()?.blame(args.revision.as_deref(), &repo.file_path(&args.path)?)?;
    let labels: Vec<_> = blame.lines.iter().map(|(_, origin)| label(&blame, *origin)).collect();
    let digits = labels.iter().map(|(turn, ..)| turn.len()).max().unwrap_or(0);
    let columns = labels.iter().map(|(.., why)| why.chars().count()).max().unwrap_or(0);
    let (line_digits, palette) = (blame.lines.len().to_string().len(), shell.out.palette);
    shell.out.page();
    for (number, ((line, origin), (turn, who, why))) in (1..).zip(blame.lines.iter().zip(labels)) {
        let text = line.lines().next().unwrap_or_default().to_str_lossy();
        if shell.wants_json() {
            shell.out.json(&to_json(&blame, number, &text, *origin))?;
            continue;
        }
        let why = fit(&why, columns.min(PROMPT_COLUMNS));
        writeln!(
            shell.out,
            "{} {who:<5} {} {}",
            palette.paint(style::ID, format_args!("{turn:>digits$}")),
            palette.paint(style::QUIET, format_args!("{why} {number:>line_digits$}│")),
            Safe::lines(&text),
        )?;
    }
    Ok(())
}

/// The turn, who wrote the line, and the prompt.
fn label(blame: &Blame, origin: Origin) -> (String, &'static str, String) {
    let why = match origin {
        Origin::Start => "(there at the start)",
        Origin::Uncommitted => "(not committed yet)",
        Origin::Elsewhere => "(not from this conversation)",
        Origin::Author(position) => {
            let Author { turn, by, prompt, prompt_turn } = &blame.authors[position];
            let mark = if prompt.is_some() && prompt_turn.is_none() { "(left out) " } else { "" };
            let prompt = mark.to_owned() + prompt.as_ref().map_or("", |turn| &turn.summary.preview);
            let (who, why) = match by {
                Actor::User => ("user", "(by hand)".to_owned()),
                Actor::Agent => ("agent", prompt),
                Actor::Unknown => ("?", prompt),
            };
            return (turn.number().to_string(), who, why);
        }
    };
    ("-".to_owned(), "", why.to_owned())
}

fn to_json(blame: &Blame, line: usize, text: &str, origin: Origin) -> Value {
    let (kind, author) = match origin {
        Origin::Author(position) => ("turn", Some(&blame.authors[position])),
        Origin::Start => ("start", None),
        Origin::Uncommitted => ("uncommitted", None),
        Origin::Elsewhere => ("elsewhere", None),
    };
    let prompt = author.and_then(|author| author.prompt.as_ref());
    json!({
        "line": line,
        "text": text,
        "origin": kind,
        "turn": author.map(|author| author.turn.number()),
        "id": author.map(|author| author.turn.id),
        "by": author.map(|author| author.by),
        "prompt_turn": author.and_then(|author| author.prompt_turn),
        "prompt": prompt.map(|turn| &turn.summary.preview),
    })
}
