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
use crate::cli::render::{self, Safe, graph, style};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Where to start, or which turns to list [default: HEAD]
    #[arg(value_name = "REV|RANGE")]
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

    /// List at most N turns
    #[arg(short = 'n', long = "max-count", value_name = "N")]
    limit: Option<usize>,

    /// List only the turns in which the user speaks
    #[arg(long, conflicts_with = "role")]
    prompts: bool,

    /// Show each turn's tokens and changed files
    #[arg(long)]
    stat: bool,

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

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let view = repo.view()?;
    let query = LogQuery {
        revisions: args.revisions.clone(),
        all: args.all,
        follow_links: args.graph,
        limit: args.limit,
        paths: files::paths(&repo, &args.paths)?,
        filter: Filter {
            role: args.filter.role.or(args.prompts.then_some(Role::User)),
            ..args.filter.filter()
        },
    };
    let (current, wants_json) = (Current::of(&view)?, shell.wants_json());
    shell.out.page();
    let ranges = view.log(&query, |row| {
        let mut changed =
            if args.stat { shell.changed_files(&view, row.commit)? } else { Vec::new() };
        changed.retain(|file| path::is_picked(&file.path, &query.paths));
        if wants_json {
            return shell.out.json(&RowJson {
                commit: CommitJson::new(row.commit, &row.names),
                abandoned: row.is_abandoned,
                files: args.stat.then(|| FileStatJson::each(view.store(), &changed)).transpose()?,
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
            writeln!(out, "{:>2} {id}{decoration} {}", commit.number(), gist(palette, commit))?;
        } else {
            writeln!(out, "{}", heading(palette, commit, decoration))?;
            render::message::write_indented(
                out,
                "    ",
                style::HEADING,
                &commit.facts.description,
            )?;
            writeln!(out, "    {}", said(palette, commit, &commit.summary.preview))?;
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
        if self.oneline || self.graph { Ok(()) } else { writeln!(out) }
    }
}
