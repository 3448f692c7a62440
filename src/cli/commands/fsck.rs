use convo::repo::Affected;
use convo::{Error, Result};

use crate::cli::render::{Safe, count};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args, shell: &mut Shell) -> Result<()> {
    let checked = shell.repo()?.fsck()?;
    let damage = checked.damage.iter().map(|damage| format!("damaged: {damage}"));
    let repairs = checked.repairs.iter().map(|repair| format!("rebuilt: {repair}"));
    let verdict =
        if checked.damage.is_empty() { "nothing is damaged" } else { "the rest can still be read" };
    let total = format!("{} sound; {verdict}", count(checked.objects, "object"));
    let lines: Vec<_> =
        damage.chain(checked.affected.iter().map(affected)).chain(repairs).chain([total]).collect();
    shell.result(&checked, Safe::lines(&lines.join("\n")))?;
    if checked.damage.is_empty() {
        return Ok(());
    }
    Err(Error::damaged("the store is damaged")
        .with_hint("what is not named above still exports; importing or pulling the same turns again restores them"))
}

fn affected(Affected { name, turns, part }: &Affected) -> String {
    let turns = match *turns {
        None => "every turn".to_owned(),
        Some((first, last)) if first == last => format!("turn {first}"),
        Some((first, last)) => format!("turns {first} to {last}"),
    };
    format!("affected: {} {}, {turns} ({part})", name.namespace(), name.name())
}
