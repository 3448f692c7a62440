//! Token counts, as each provider and agent writes them.

use std::collections::BTreeMap;

use super::json::Json;
use crate::message::Usage;

/// The metadata key of a provider's token count, which is about a turn's first reply, after one context.
pub const USAGE: &str = "usage";

/// Adds the metadata of later messages of the same turn. The later value wins, except for [`USAGE`].
pub fn join_metadata(
    metadata: &mut BTreeMap<String, String>,
    later: impl IntoIterator<Item = (String, String)>,
) {
    let first_usage = metadata.remove_entry(USAGE);
    metadata.extend(later.into_iter().chain(first_usage));
}

/// Reads any provider's usage object.
pub fn usage(json: &str) -> Option<Usage> {
    let usage = Json::stored(json.as_bytes()).object();
    let first = |keys: &[&str]| keys.iter().find_map(|key| usage.get(key).u64());
    let input = first(&INPUT)?;
    let output = first(&OUTPUT).unwrap_or(0);
    let cache = usage.get("cache").object();
    let cached = CACHED.map(|key| usage.get(key)).into_iter();
    let cached = cached.chain([cache.get("read"), cache.get("write")]);
    let thought = THOUGHT.map(|key| usage.get(key));
    Some(Usage {
        input: cached.filter_map(Json::u64).fold(input, u64::saturating_add),
        output: thought.into_iter().filter_map(Json::u64).fold(output, u64::saturating_add),
    })
}

const INPUT: [&str; 6] = [
    "input_tokens",
    "prompt_tokens",
    "promptTokenCount",
    "prompt_token_count",
    "inputTokens",
    "input",
];

const OUTPUT: [&str; 6] = [
    "output_tokens",
    "completion_tokens",
    "candidatesTokenCount",
    "candidates_token_count",
    "outputTokens",
    "output",
];

/// Input that is counted apart. OpenAI and Gemini include theirs, so their keys are not here.
const CACHED: [&str; 4] =
    ["cache_creation_input_tokens", "cache_read_input_tokens", "cacheRead", "cacheWrite"];

/// Output that is counted apart.
const THOUGHT: [&str; 3] = ["thoughtsTokenCount", "thoughts_token_count", "thoughts"];
