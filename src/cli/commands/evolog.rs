use convo::Result;
use convo::object::CommitId;
use convo::report::CommitJson;
use serde::Serialize;

use crate::cli::render::commit::{Current, gist, heading};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The turn whose earlier versions to list
    #[arg(value_name = "REV", default_value = "HEAD")]
    revision: String,
}

#[derive(Serialize)]
struct VersionJson<'a> {
    #[serde(flatten)]
    commit: CommitJson,
    predecessors: &'a [CommitId],
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let view = repo.view()?;
    let (current, mut index, palette) = (Current::of(&view)?, view.names(), shell.out.palette);
    shell.out.page();
    for version in view.evolution(view.resolve_commit(&args.revision)?)? {
        let names = index.at(version.id)?;
        let predecessors = version.facts.rewrite.as_ref().map_or(&[][..], |it| &it.predecessors);
        let json = VersionJson { commit: CommitJson::new(&version, &names), predecessors };
        let heading = heading(palette, &version, current.decoration(palette, version.id, &names));
        shell.result(&json, format_args!("{heading}\n    {}", gist(palette, &version)))?;
    }
    Ok(())
}
