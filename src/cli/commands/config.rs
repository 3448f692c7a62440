use convo::repo::config::{KEYS, Key};
use convo::{Error, Result};
use serde_json::json;

use crate::cli::render::Safe;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// The setting; with none, list them all
    key: Option<String>,

    /// Its new value
    value: Option<String>,

    /// Return the setting to its default
    #[arg(long, requires = "key", conflicts_with = "value")]
    unset: bool,

    /// List every setting
    #[arg(short, long, conflicts_with = "key")]
    list: bool,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let key = args.key.as_deref().map(Key::named).transpose()?;
    if let Some(key) = key.as_ref().filter(|_| args.unset || args.value.is_some()) {
        return repo.configure(key, args.value.as_deref());
    }
    let config = repo.view()?.config()?;
    let json = |key: &Key| json!({"key": key.name, "value": config.get(key), "about": key.about});
    match key {
        Some(key) => {
            let value = config
                .get(&key)
                .ok_or_else(|| Error::not_found(format!("{} is not set", key.name)))?;
            shell.result(&json(&key), Safe::line(value))
        }
        None => KEYS.iter().try_for_each(|key| {
            shell.result(
                &json(key),
                format_args!("{}={}", key.name, Safe::line(config.get(key).unwrap_or_default())),
            )
        }),
    }
}
