use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use convo::{Context, Result};

use crate::cli::Cli;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write them, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args, shell: &mut Shell) -> Result<()> {
    fs::create_dir_all(&folder).context(folder.display())?;
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    write_pages(root, &folder).context(folder.display())?;
    shell.note(format_args!("Wrote the manual pages to {}", folder.display()));
    Ok(())
}

fn write_pages(mut command: Command, folder: &Path) -> io::Result<()> {
    command.get_subcommands().try_for_each(|below| write_pages(below.clone(), folder))?;
    // Left to itself, `Man` lists options without their values, and runs tables together as "EXTRA".
    let usage = command.render_usage().to_string().replacen("Usage: ", "", 1);
    let notes = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (man, mut page) = (Man::new(command.override_usage(usage).after_help(None)), Vec::new());
    man.render(&mut page)?;
    page.extend(sections(&notes).to_roff().into_bytes());
    fs::write(folder.join(man.get_filename()), page)
}

/// A section for each paragraph. One that starts with a heading is a table of two columns.
fn sections(text: &str) -> Roff {
    let mut roff = Roff::new();
    for paragraph in text.split_terminator("\n\n") {
        let (heading, body) = paragraph.split_once(":\n").unwrap_or(("Notes", paragraph));
        roff.control("SH", [heading.to_uppercase().as_str()]);
        for line in body.lines().map(str::trim) {
            match line.split_once("  ") {
                Some((term, text)) => {
                    roff.control("TP", []).text([bold(term)]).text([roman(text.trim())])
                }
                None => roff.text([roman(line)]),
            };
        }
    }
    roff
}
