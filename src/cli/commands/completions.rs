use clap_complete::env::Shells;
use convo::Result;

use crate::cli::complete::VARIABLE;
use crate::cli::shell::Shell;

const AFTER_HELP: &str = "\
The line for your shell's start-up file:
  ~/.bashrc                     source <(convo completions bash)
  ~/.zshrc                      autoload -U compinit && compinit; source <(convo completions zsh)
  ~/.config/fish/config.fish    convo completions fish | source";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The shell
    #[arg(value_parser = ["bash", "zsh", "fish"])]
    shell: String,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let completer = shells.completer(&args.shell).expect("clap has checked the name");
    completer.write_registration(VARIABLE, "convo", "convo", "convo", &mut script)?;
    shell.out.bytes(script.trim_ascii_start())
}
