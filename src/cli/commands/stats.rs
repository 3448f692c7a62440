use convo::Result;
use indicatif::DecimalBytes;

use crate::cli::render::{self, count, style, thousands};
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let view = repo.view()?;
    let stats = view.stats()?;
    if shell.wants_json() {
        return shell.out.json(&stats);
    }
    let (palette, out, own) = (shell.out.palette, &mut shell.out, &stats.conversation);
    writeln!(out, "{}", palette.paint(style::NAME, view.line()))?;
    let (turns, messages) = (count(own.turns, "turn"), count(own.messages, "message"));
    writeln!(out, "    {turns}, {messages}, {}", count(own.tool_calls, "tool call"))?;
    writeln!(out, "    context: {}", render::tokens(own.tokens))?;
    if own.replies_with_usage > 0 {
        let (input, output) = (count(own.input_tokens, "token"), thousands(own.output_tokens));
        writeln!(
            out,
            "    usage: {input} in and {output} out, as reported for {}",
            count(own.replies_with_usage, "turn")
        )?;
    }
    writeln!(out, "{}", palette.paint(style::HEADING, "store"))?;
    let rows = [
        ("branches", stats.branches),
        ("tags", stats.tags),
        ("turns", stats.turns),
        ("abandoned turns", stats.abandoned_turns),
        ("operations", stats.operations),
    ];
    rows.iter().try_for_each(|(name, number)| {
        writeln!(out, "    {name}: {}", thousands(*number as u64))
    })?;
    stats.bytes.iter().try_for_each(|&bytes| writeln!(out, "    on disk: {}", DecimalBytes(bytes)))
}
