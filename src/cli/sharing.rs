//! What `push`, `pull` and `bundle` share: their options, the word on private matter, and their results.

use convo::Result;
use convo::repo::transfer::{Files, Outcome, Review, SendOptions, Update};

use super::render::{Safe, count};
use super::shell::Shell;

#[derive(clap::Args)]
pub struct SendArgs {
    /// Branches, tags or turns to send; REV:NAME renames one [default: the current branch]
    #[arg(value_name = "REV")]
    revisions: Vec<String>,

    /// Send every branch and tag
    #[arg(long)]
    all: bool,

    /// Send the snapshots of the files too
    #[arg(long)]
    files: bool,

    /// Send even what looks like a credential
    #[arg(long)]
    allow_secrets: bool,

    /// Say what would be sent, and send nothing
    #[arg(long)]
    dry_run: bool,
}

impl SendArgs {
    pub fn options(self) -> SendOptions {
        let Self { revisions, all, files, allow_secrets, dry_run } = self;
        let files = if files { Files::All } else { Files::None };
        SendOptions { revisions, all, files, allows_secrets: allow_secrets, dry_run }
    }
}

impl Shell {
    /// Says what is about to leave, beside the messages.
    pub fn announce(&self, review: &Review, options: &SendOptions) {
        if review.objects == 0 {
            return;
        }
        let keys = Vec::from_iter(review.shared_keys.iter().map(String::as_str)).join(", ");
        let private = [
            (review.notes, "note", " that the model never saw".to_owned()),
            (review.shared_keys.len(), "shared state key", format!(" ({keys})")),
            (review.linked_conversations, "linked conversation", String::new()),
            (review.files, "file", " from snapshots".to_owned()),
        ];
        let private = private.iter().filter(|(number, ..)| *number > 0);
        let private: Vec<_> =
            private.map(|(number, noun, more)| count(*number, noun) + more).collect();
        let verb = if options.dry_run { "Would send" } else { "Sending" };
        let with = if private.is_empty() { "" } else { ", with " };
        self.note(format_args!(
            "{verb} {}{with}{}.",
            count(review.turns, "turn"),
            private.join("; ")
        ));
        if review.snapshots > 0 && options.files == Files::None {
            self.note("The snapshots of the files stay here; --files sends them.");
        }
        for found in &review.credentials {
            self.warn(format_args!("this looks like a credential: {found}"));
        }
    }

    pub fn updates(&mut self, updates: &[Update]) -> Result<()> {
        for update @ Update { name, id, turn, outcome, .. } in updates {
            let at = format!("turn {turn} ({})", id.short());
            let text = match outcome {
                Outcome::New => format!("{name} is new, at {at}"),
                Outcome::Advanced => format!("{name} moves on to {at}"),
                Outcome::UpToDate => format!("{name} is already at {at}"),
                Outcome::Forced => format!("{name} is forced to {at}"),
                Outcome::Ahead => format!("{name} is ahead of the other side's {at}"),
                Outcome::Clashed => {
                    format!("{name} stays as it is; the other side's tag is at {at}")
                }
                Outcome::Diverged { kept_as } => {
                    self.hint(format_args!(
                        "on {name}, `convo rebase {kept_as}` puts your turns after theirs, ready to \
                         push; `convo reset {kept_as}` takes theirs alone"
                    ));
                    format!("{name} has diverged; the other side's path is {kept_as}, at {at}")
                }
            };
            self.result(update, Safe::line(&text))?;
        }
        Ok(())
    }
}
