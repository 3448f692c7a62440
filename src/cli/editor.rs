//! Text for the user to change in an editor.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::process::Command;

use convo::{Context, Error, Repo, Result};
use tempfile::NamedTempFile;

use super::input;
use super::interrupt::while_editing;

/// Holds on to what the user has typed, in case the command then fails.
#[derive(Default)]
pub struct Editor {
    typed: Vec<(Repo, NamedTempFile)>,
}

impl Editor {
    /// Runs `work`. If it fails, the files that were changed in the editor are kept and named.
    pub fn session<T>(work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut editor = Self::default();
        work(&mut editor).map_err(|error| {
            let kept = editor.typed.into_iter().filter_map(|(repo, file)| {
                let draft = input::text(file.path()).and_then(|text| repo.keep_draft(&text));
                draft.ok().or_else(|| Some(file.keep().ok()?.1))
            });
            let kept = kept.map(|path| format!("what you typed is in {}", path.display()));
            let hints: Vec<String> =
                error.hint().map(str::to_owned).into_iter().chain(kept).collect();
            if hints.is_empty() { error } else { error.with_hint(hints.join("; ")) }
        })
    }

    /// `text` as the user leaves it, in a file whose name ends in `suffix`. The store is free meanwhile.
    pub fn edit(&mut self, repo: &Repo, suffix: &str, text: &str) -> Result<String> {
        while_editing(|| self.run(repo, suffix, text))
    }

    fn run(&mut self, repo: &Repo, suffix: &str, text: &str) -> Result<String> {
        let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
        let editor = ["CONVO_EDITOR", "VISUAL", "EDITOR"].into_iter().find_map(variable);
        let editor = editor.or_else(|| io::stdin().is_terminal().then(|| "vi".to_owned()));
        let editor = editor.ok_or_else(|| {
            Error::usage("there is no terminal for an editor")
                .with_hint("set EDITOR, or see --help for the option that takes the text")
        })?;
        let mut file = tempfile::Builder::new().prefix("convo-").suffix(suffix).tempfile()?;
        writeln!(file, "{text}")?;
        repo.release();
        let status = Command::new("sh")
            .args(["-c", &format!("{editor} \"$@\""), &editor])
            .arg(file.path())
            .status()
            .context("cannot run the editor")?;
        if !status.success() {
            return Err(Error::io(format!("the editor `{editor}` failed ({status})")));
        }
        let mut saved = input::text(file.path())?;
        if !text.contains('\r') {
            saved = saved.replace("\r\n", "\n");
        }
        // The line end that was added for the editor's sake.
        let saved = saved.strip_suffix('\n').unwrap_or(&saved);
        if saved != text && !saved.trim().is_empty() {
            self.typed.push((repo.clone(), file));
        }
        Ok(saved.to_owned())
    }
}
