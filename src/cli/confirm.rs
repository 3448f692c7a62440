//! Commands that destroy data ask first.

use std::io::{self, IsTerminal, Write};

use convo::{Error, Repo, Result};

#[derive(clap::Args)]
pub struct Consent {
    /// Do not ask before destroying data
    #[arg(short, long)]
    yes: bool,

    /// Print the plan, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl Consent {
    /// Fails unless the user agrees that convo will do this.
    pub fn ask(&self, repo: &Repo, action: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            let cause = format!("this would {action}, and there is no terminal to ask at");
            return Err(Error::invalid(cause).with_hint("add --yes to go ahead"));
        }
        match answer(repo, &format!("This will {action}. Go ahead? [y/N] "))?
            .to_lowercase()
            .as_str()
        {
            "y" | "yes" => Ok(()),
            _ => Err(Error::invalid("nothing was changed")),
        }
    }
}

/// The line that the user types in answer.
pub fn answer(repo: &Repo, question: &str) -> Result<String> {
    repo.release();
    io::stderr().write_all(question.as_bytes())?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().to_owned())
}
