//! Writes one page that needs nothing else. Message text stays text: it is escaped and never
//! rendered, and the page's own policy forbids scripts and requests.

use super::markdown::{caption, heading, printable};
use super::{Repairs, Transcript};
use crate::message::{MediaSource, Part};
use crate::object::Role;

const HEAD: &str = r#"<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; }
body { max-width: 50rem; margin: 2rem auto; padding: 0 1rem; font: 1rem/1.5 system-ui, sans-serif; }
h1 { font-size: 1.4rem; overflow-wrap: anywhere; }
h2 { margin: 0; font-size: .85rem; }
h2 small { margin-left: .5rem; font-weight: normal; opacity: .65; }
section { margin: 1rem 0; padding: .5rem 1rem; border-left: 3px solid #8888; }
.user { border-color: #3b82f6; background: #3b82f614; }
.assistant { border-color: #10b981; }
p, pre { margin: .5rem 0; white-space: pre-wrap; overflow-wrap: anywhere; }
pre { padding: .5rem; border-radius: 4px; background: #8881; font-size: .85rem; }
summary { cursor: pointer; font-size: .85rem; opacity: .8; }
img { max-width: 100%; }
</style>
"#;

/// A result or thinking that is longer than this, in bytes, starts folded.
const SHOWN_OPEN: usize = 1_000;

pub fn export(transcript: &Transcript, _: &mut Repairs) -> String {
    let title = escape(&transcript.title);
    let mut page = format!("{HEAD}<title>{title}</title>\n</head>\n<body>\n<h1>{title}</h1>\n");
    let messages: Vec<_> = transcript.messages().collect();
    for section in messages.chunk_by(|(a, one), (b, other)| a == b && one.role == other.role) {
        let (turn, role): (u64, Role) = (section[0].0, section[0].1.role);
        page += &format!("<section class=\"{role}\">\n");
        page += &format!("<h2>{} <small>turn {turn}</small></h2>\n", heading(role));
        page.extend(section.iter().flat_map(|(_, message)| &message.parts).map(block));
        page += "</section>\n";
    }
    page + "</body>\n</html>\n"
}

fn block(part: &Part) -> String {
    let body = match part {
        Part::Thinking(thinking) if thinking.text.is_empty() => return String::new(),
        Part::Image(image)
            if matches!(image.source, MediaSource::Base64(_))
                && image.media_type().starts_with("image/") =>
        {
            let (source, name) = (escape(&image.url()), escape(&part.placeholder()));
            return format!("<img src=\"{source}\" alt=\"{name}\">\n");
        }
        Part::Text(_) | Part::Image(_) | Part::File(_) => return element("p", &part.plain_text()),
        Part::Thinking(thinking) => element("p", &thinking.text),
        Part::Call(call) => element("pre", &call.arguments),
        Part::Opaque { json, .. } => element("pre", json),
        Part::Result(result) => {
            let inner = |part: &Part| match part {
                Part::Image(_) => block(part),
                _ => element("pre", &part.plain_text()),
            };
            result.content.iter().map(inner).collect()
        }
    };
    let (label, name) = caption(part);
    let open = if body.len() <= SHOWN_OPEN { " open" } else { "" };
    format!("<details{open}><summary>{label} <b>{}</b></summary>\n{body}</details>\n", escape(name))
}

fn element(tag: &str, text: &str) -> String {
    format!("<{tag} dir=\"auto\">{}</{tag}>\n", escape(text))
}

fn escape(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
