use std::process::ExitCode;

use convo::repo::Affected;
use convo::{Error, Result};

use crate::cli::render::{Safe, count};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Take what is damaged from a copy: a remote's name, a path, a URL or a bundle
    #[arg(long, value_name = "BACKUP")]
    from: Option<String>,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let checked = shell.repo()?.fsck_from(args.from.as_deref())?;
    let damage = checked.damage.iter().map(|damage| format!("damaged: {damage}"));
    let repairs = checked.repairs.iter().map(|repair| format!("rebuilt: {repair}"));
    let verdict =
        if checked.damage.is_empty() { "nothing is damaged" } else { "the rest can still be read" };
    let total = format!("{} sound; {verdict}", count(checked.objects, "object"));
    let lines: Vec<_> =
        damage.chain(checked.affected.iter().map(affected)).chain(repairs).chain([total]).collect();
    if !checked.damage.is_empty() {
        // This holds even if nobody reads to the end.
        shell.exit_code = ExitCode::FAILURE;
    }
    shell.result(&checked, Safe::lines(&lines.join("\n")))?;
    if checked.damage.is_empty() {
        return Ok(());
    }
    let hint = match checked.affected.is_empty() {
        true => "the store goes on without what is named above",
        false => "other turns still export; `convo fsck --from BACKUP` takes these from a copy",
    };
    Err(Error::damaged("the store is damaged").with_hint(hint))
}

fn affected(Affected { name, turns, part }: &Affected) -> String {
    let turns = match *turns {
        None => "every turn".to_owned(),
        Some((first, last)) if first == last => format!("turn {first}"),
        Some((first, last)) => format!("turns {first} to {last}"),
    };
    format!("affected: {} {}, {turns} ({part})", name.namespace(), name.name())
}
