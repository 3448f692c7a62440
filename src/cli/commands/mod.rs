//! One file a command, with its arguments and one function. They are listed here as `--help` lists them.
//!
//! A command is described here alone: a doc comment on a struct of its arguments would replace that.

mod add;
mod bisect;
mod blame;
mod branch;
mod bundle;
mod cat;
mod checkout;
mod cherry_pick;
mod clone;
mod commit;
mod completions;
mod config;
mod dataset;
mod describe;
mod diff;
mod drop;
mod edit;
mod evolog;
mod export;
mod fsck;
mod gc;
mod grep;
mod hook;
mod import;
mod init;
mod log;
mod man;
mod merge;
mod op;
mod original;
mod prune;
mod pull;
mod purge;
mod push;
mod queue;
mod rebase;
mod redo;
mod remote;
mod replay;
mod reset;
mod restore;
mod resume;
mod rev_parse;
mod revert;
mod rewind;
mod serve;
mod show;
mod squash;
mod state;
mod stats;
mod status;
mod tag;
mod undo;

use convo::Result;

use super::shell::Shell;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    // Record
    /// Make a store in this folder
    Init(init::Args),
    /// Queue messages for the next commit
    Add(add::Args),
    /// Make a turn of the queue and new messages
    Commit(Box<commit::Args>),
    /// List or edit the queued messages
    Queue(queue::Args),
    /// Show the branch, its queue, unanswered calls and changed files
    Status(status::Args),
    /// Make branches of transcripts and exports
    Import(import::Args),

    // Look
    /// List turns, newest first
    Log(log::Args),
    /// Show one turn in full
    Show(show::Args),
    /// Compare two conversations
    Diff(diff::Args),
    /// Write the conversation for a provider, or as a page
    Export(export::Args),
    /// Print the state at a turn, as JSON
    State(state::Args),
    /// Print a file or an artifact as it was at a turn
    Cat(cat::Args),
    /// Search the messages of one conversation, or of all
    Grep(grep::Args),
    /// Show the turn and the prompt that wrote each line of a file
    Blame(blame::Args),
    /// Find the first turn whose files fail a command
    Bisect(bisect::Args),
    /// Print the full commit id of each revision
    RevParse(rev_parse::Args),

    // Move
    /// List, make, rename or delete branches
    Branch(branch::Args),
    /// List, make or delete tags
    Tag(tag::Args),
    /// Switch to a branch or a turn
    #[command(visible_alias = "switch")]
    Checkout(checkout::Args),
    /// Move the current branch to another turn
    Reset(reset::Args),
    /// Bring back the files of a turn, and leave the conversation alone
    Restore(restore::Args),
    /// Take a turn's own changes out of the files, and keep later ones
    Revert(revert::Args),
    /// Pick a prompt to go back to: the chat, the files or both
    Rewind(rewind::Args),
    /// Take back the latest operation on this branch
    Undo(undo::Args),
    /// Take back the latest undo
    Redo(redo::Args),
    /// Read the operation log, or go back in it
    Op(op::Args),

    // Rewrite
    /// Move turns to another base, or rearrange them
    Rebase(rebase::Args),
    /// Append copies of turns
    CherryPick(cherry_pick::Args),
    /// Append another branch's turns, or a summary of them
    Merge(merge::Args),
    /// Change the text of a prompt or a reply
    Edit(edit::Args),
    /// Take turns out of the conversation
    Drop(drop::Args),
    /// Make one turn of several, or replace them with a summary
    Squash(squash::Args),
    /// Change a turn's description, which no model sees
    Describe(describe::Args),
    /// List the earlier versions of a turn
    Evolog(evolog::Args),

    // Agents and apps
    /// Serve the HTTP API and the web page
    Serve(serve::Args),
    /// Record coding agents as they work in this project
    Hook(hook::Args),
    /// Hand a history to a coding agent, and start it
    Resume(resume::Args),
    /// Be a model endpoint that answers from the record
    Replay(replay::Args),
    /// Make training or eval data of conversations
    Dataset(dataset::Args),

    // Share
    /// Copy a store or a bundle into a new folder
    Clone(clone::Args),
    /// List, add or remove names for other stores
    Remote(remote::Args),
    /// Send the current branch to another store
    Push(push::Args),
    /// Bring new turns from another store or a bundle
    Pull(pull::Args),
    /// Put conversations in one file, for `clone` and `pull`
    Bundle(bundle::Args),

    // Upkeep
    /// Count turns, tokens and space
    Stats(stats::Args),
    /// Check everything stored, and rebuild what is derived
    Fsck(fsck::Args),
    /// Drop an abandoned path from view
    Prune(prune::Args),
    /// Repack the store; with --expire, forget old operations too
    Gc(gc::Args),
    /// Take a leaked secret or file out of all history, for good
    Purge(purge::Args),
    /// Read or change the store's settings
    Config(config::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Write the manual pages into a folder
    Man(man::Args),
}

impl Command {
    pub fn run(self, shell: &mut Shell) -> Result<()> {
        match self {
            Self::Init(args) => init::run(args, shell),
            Self::Add(args) => add::run(args, shell),
            Self::Commit(args) => commit::run(*args, shell),
            Self::Queue(args) => queue::run(args, shell),
            Self::Status(args) => status::run(args, shell),
            Self::Import(args) => import::run(args, shell),

            Self::Log(args) => log::run(args, shell),
            Self::Show(args) => show::run(args, shell),
            Self::Diff(args) => diff::run(args, shell),
            Self::Export(args) => export::run(args, shell),
            Self::State(args) => state::run(args, shell),
            Self::Cat(args) => cat::run(args, shell),
            Self::Grep(args) => grep::run(args, shell),
            Self::Blame(args) => blame::run(args, shell),
            Self::Bisect(args) => bisect::run(args, shell),
            Self::RevParse(args) => rev_parse::run(args, shell),

            Self::Branch(args) => branch::run(args, shell),
            Self::Tag(args) => tag::run(args, shell),
            Self::Checkout(args) => checkout::run(args, shell),
            Self::Reset(args) => reset::run(args, shell),
            Self::Restore(args) => restore::run(args, shell),
            Self::Revert(args) => revert::run(args, shell),
            Self::Rewind(args) => rewind::run(args, shell),
            Self::Undo(args) => undo::run(args, shell),
            Self::Redo(args) => redo::run(args, shell),
            Self::Op(args) => op::run(args, shell),

            Self::Serve(args) => serve::run(args, shell),
            Self::Hook(args) => hook::run(args, shell),
            Self::Resume(args) => resume::run(args, shell),
            Self::Clone(args) => clone::run(args, shell),
            Self::Remote(args) => remote::run(args, shell),
            Self::Push(args) => push::run(args, shell),
            Self::Pull(args) => pull::run(args, shell),
            Self::Bundle(args) => bundle::run(args, shell),

            Self::Stats(args) => stats::run(args, shell),
            Self::Fsck(args) => fsck::run(args, shell),
            Self::Prune(args) => prune::run(args, shell),
            Self::Gc(args) => gc::run(args, shell),
            Self::Rebase(args) => rebase::run(args, shell),
            Self::CherryPick(args) => cherry_pick::run(args, shell),
            Self::Merge(args) => merge::run(args, shell),
            Self::Edit(args) => edit::run(args, shell),
            Self::Drop(args) => drop::run(args, shell),
            Self::Squash(args) => squash::run(args, shell),
            Self::Describe(args) => describe::run(args, shell),
            Self::Evolog(args) => evolog::run(args, shell),

            Self::Purge(args) => purge::run(args, shell),
            Self::Replay(args) => replay::run(args, shell),
            Self::Dataset(args) => dataset::run(args, shell),
            Self::Config(args) => config::run(args, shell),
            Self::Completions(args) => completions::run(args, shell),
            Self::Man(args) => man::run(args, shell),
        }
    }
}
