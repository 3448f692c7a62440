use std::path::PathBuf;

use convo::history::{Edge, Filter, LogQuery, LogRow};
use convo::object::Role;
use convo::report::{CommitJson, FileStatJson};
use convo::workspace::{FileDiff, path};
use convo::{Result, View};
use serde::Serialize;

use crate::cli::files;
use crate::cli::output::Output;
use crate::cli::render::commit::{Current, gist, heading, said};
use crate::cli::render::{self, Safe, graph, style, width};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Where to start, or which turns to list [default: HEAD]
    #[arg(value_name = "REV|RANGE", allow_negative_numbers = true)]
    revisions: Vec<String>,

    /// Draw the forks and the subagents, one line a turn
    #[arg(long)]
    graph: bool,

    /// List every branch, tag and abandoned path
    #[arg(long)]
    all: bool,

    /// One line a turn
    #[arg(long)]
    oneline: bool,

    /// List at most N turns; -N does the same
    #[arg(short = 'n', long = "max-count", value_name = "N")]
    limit: Option<usize>,

    /// List the oldest first
    #[arg(long, conflicts_with = "graph")]
    reverse: bool,

    /// List only the turns with a message or a description that matches this regular expression
    #[arg(long, value_name = "PATTERN")]
    grep: Option<String>,

    /// List only the turns in which the user speaks
    #[arg(long, conflicts_with = "role")]
    prompts: bool,

    /// Show each turn's tokens and changed files
    #[arg(long)]
    stat: bool,

    /// Show each turn's changes to the files
    #[arg(short, long, conflicts_with = "graph")]
    patch: bool,

    #[command(flatten)]
    filter: FilterArgs,

    /// List only the turns that changed these files or folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct FilterArgs {
    /// Only messages with this role
    #[arg(long, value_enum)]
    role: Option<Role>,

    /// Only messages on this channel
    #[arg(long)]
    channel: Option<String>,

    /// Only messages with this label
    #[arg(long)]
    label: Option<String>,
}

impl FilterArgs {
    pub fn filter(&self) -> Filter {
        Filter { role: self.role, channel: self.channel.clone(), label: self.label.clone() }
    }
}

#[derive(Serialize)]
struct RowJson {
    #[serde(flatten)]
    commit: CommitJson,
    abandoned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Vec<FileStatJson>>,
}

pub fn run(mut args: Args, shell: &mut Shell) -> Result<()> {
    let count = |word: &str| word.strip_prefix('-')?.parse().ok();
    let counts = args.revisions.extract_if(.., |word| count(word).is_some());
    args.limit = counts.last().and_then(|word| count(&word)).or(args.limit);
    let repo = shell.repo()?;
    let view = repo.view()?;
    let query = LogQuery {
        revisions: args.revisions.clone(),
        all: args.all,
        follow_links: args.graph,
        limit: args.limit,
        paths: files::paths(&repo, &args.paths)?,
        reverse: args.reverse,
        filter: args.filter.filter(),
        prompts: args.prompts,
        pattern: args.grep.clone(),
    };
    let (current, wants_json) = (Current::of(&view)?, shell.wants_json());
    let has_files = args.stat || args.patch;
    shell.out.page();
    let ranges = view.log(&query, |row| {
        let mut changed =
            if has_files { shell.changed_files(&view, row.commit)? } else { Vec::new() };
        changed.retain(|file| path::is_picked(&file.path, &query.paths));
        if wants_json {
            return shell.out.json(&RowJson {
                commit: CommitJson::new(row.commit, &row.names),
                abandoned: row.is_abandoned,
                files: has_files.then(|| FileStatJson::each(view.store(), &changed)).transpose()?,
            });
        }
        args.write_row(&mut shell.out, &view, &current, row, &changed)
    })?;
    for range in &ranges {
        shell.covered(range);
    }
    Ok(())
}

impl Args {
    fn write_row(
        &self,
        out: &mut Output,
        view: &View,
        current: &Current,
        row: &LogRow,
        changed: &[FileDiff],
    ) -> Result<()> {
        let (palette, commit) = (out.palette, row.commit);
        let mut margin = String::new();
        if self.graph {
            graph::write_node(out, row, current.tip == Some(commit.id))?;
            margin = if self.stat { graph::lines(row.column + 1) } else { margin };
        } else if row.edges.contains(&Edge::Gap) && self.oneline {
            writeln!(out)?;
        }
        let remark = match row.link {
            Some(link) => format!(
                " (subagent{})",
                link.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default()
            ),
            None if row.is_abandoned && (row.is_tip || !self.graph) => " (abandoned)".to_owned(),
            None => String::new(),
        };
        let names = current.decoration(palette, commit.id, &row.names);
        let decoration =
            format_args!("{names}{}", palette.paint(style::QUIET, Safe::line(&remark)));
        if self.oneline || self.graph {
            let id = palette.paint(style::ID, commit.id.short());
            let line =
                format_args!("{:>2} {id}{decoration} {}", commit.number(), gist(palette, commit));
            match out.columns {
                Some(columns) => {
                    let lanes = if self.graph { graph::width(row) } else { 0 };
                    writeln!(
                        out,
                        "{}",
                        width::cut(&line.to_string(), columns.saturating_sub(lanes))
                    )?;
                }
                None => writeln!(out, "{line}")?,
            }
        } else {
            writeln!(out, "{}", heading(palette, commit, decoration))?;
            render::message::write_indented(
                out,
                "    ",
                style::HEADING,
                &commit.facts.description,
            )?;
            writeln!(out, "    {}", said(palette, commit))?;
        }
        if self.stat {
            let before =
                view.store().parent(commit)?.map_or(0, |parent| parent.summary.tokens.count);
            let gained = i128::from(commit.summary.tokens.count) - i128::from(before);
            writeln!(
                out,
                "{margin}    {gained:+} tokens, making {}",
                render::tokens(commit.summary.tokens)
            )?;
            render::files::write_stat(out, &format!("{margin}    "), view.store(), changed)?;
        }
        for file in changed.iter().filter(|_| self.patch) {
            render::files::write_patch(out, view.store(), file)?;
        }
        if self.oneline || self.graph { Ok(()) } else { writeln!(out) }
    }
}
