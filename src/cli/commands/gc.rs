use std::time::Duration;

use convo::Result;
use indicatif::DecimalBytes;
use serde_json::json;

use crate::cli::confirm::Consent;
use crate::cli::render::count;
use crate::cli::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Also forget operations older than this, such as 30d, 12h or now, and free what only they reach
    #[arg(long, value_name = "AGE", value_parser = age)]
    expire: Option<Duration>,

    #[command(flatten)]
    consent: Consent,
}

pub fn run(args: Args, shell: &mut Shell) -> Result<()> {
    let repo = shell.repo()?;
    let expiring = args.expire.map_or(Ok(Vec::new()), |age| repo.expiring(age))?.len();
    let plan = format!("repack the store and forget {}", count(expiring, "operation"));
    if args.consent.dry_run {
        return shell
            .result(&json!({"expired_operations": expiring}), format_args!("Would {plan}"));
    }
    if args.expire.is_some() {
        args.consent.ask(&repo, &format!("{plan}, which nothing can undo"))?;
    }
    let before = repo.disk_bytes();
    let done = repo.gc(args.expire)?;
    let after = repo.disk_bytes();
    let mut text = format!("Packed {}", count(done.objects, "object"));
    if done.expired_operations > 0 {
        text += &format!(" and forgot {}", count(done.expired_operations, "operation"));
    }
    if let Some((before, after)) = before.zip(after) {
        text +=
            &format!("; the store went from {} to {}", DecimalBytes(before), DecimalBytes(after));
    }
    shell.result(&json!({"objects": done.objects, "expired_operations": done.expired_operations, "bytes": after}), text)
}

fn age(text: &str) -> Result<Duration, String> {
    if matches!(text, "now" | "0") {
        return Ok(Duration::ZERO);
    }
    let span = text
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    span.and_then(Duration::try_from)
        .map_err(|_| "an age is weeks, days, hours, minutes or seconds, as in 30d".to_owned())
}
