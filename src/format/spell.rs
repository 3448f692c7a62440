//! A message as text for people: everything in it, with tool calls written as calls.

use super::json::Json;
use crate::message::{Call, Media, MediaSource, Message, Part};
use crate::object::BlobId;

impl Message {
    /// Control characters are left as they are.
    pub fn spelled_out(&self) -> String {
        parts(&self.parts)
    }
}

impl Call {
    /// `city: "Paris", days: 2` for a JSON object, and anything else as it is.
    pub fn spelled_arguments(&self) -> String {
        match Json::parse(&self.arguments) {
            Ok(json) if json.is_object() => {
                let members = json
                    .object()
                    .0
                    .into_iter()
                    .map(|(key, value)| format!("{key}: {}", value.on_one_line()));
                members.collect::<Vec<_>>().join(", ")
            }
            _ => self.arguments.clone(),
        }
    }
}

fn parts(all: &[Part]) -> String {
    let part = |part: &Part| match part {
        Part::Text(text) => text.replace("\r\n", "\n"),
        Part::Image(image) => media("image", image),
        Part::File(file) => media("file", file),
        Part::Thinking(thinking) => format!("[thinking] {}", thinking.text).trim_end().to_owned(),
        Part::Call(call) => {
            format!("→ {}({})  [{}]", call.name, call.spelled_arguments(), call.id)
        }
        Part::Result(result) => {
            let name = result.name.as_ref().map(|name| format!("{name} ")).unwrap_or_default();
            let failed = if result.is_error { " failed:" } else { "" };
            format!("← [{name}{}]{failed} {}", result.id, parts(&result.content))
        }
        Part::Opaque { kind, .. } => format!("[{kind}]"),
    };
    all.iter().map(part).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn media(what: &str, media: &Media) -> String {
    let name = media.name.as_deref().unwrap_or(media.media_type());
    match &media.source {
        MediaSource::Url(url) => format!("[{what} {url}]"),
        MediaSource::Base64(data) => {
            let digest = BlobId::of(data.as_bytes()).short();
            format!(
                "[{what} {name}, {}, {digest}]",
                indicatif::DecimalBytes(data.len() as u64 * 3 / 4)
            )
        }
    }
}
