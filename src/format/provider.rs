//! The model APIs, and how to tell whose a request or a message is.

use super::json::{Json, Object};
use super::{Format, anthropic, gemini, openai, openai_responses};

/// An API that takes a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    OpenAi,
    OpenAiResponses,
    Anthropic,
    Gemini,
}

impl Provider {
    pub fn format(self) -> &'static Format {
        match self {
            Self::OpenAi => &openai::FORMAT,
            Self::OpenAiResponses => &openai_responses::FORMAT,
            Self::Anthropic => &anthropic::FORMAT,
            Self::Gemini => &gemini::FORMAT,
        }
    }

    pub fn name(self) -> &'static str {
        self.format().name
    }

    /// The key of a request that holds the messages.
    pub fn messages_key(self) -> &'static str {
        match self {
            Self::OpenAi | Self::Anthropic => "messages",
            Self::OpenAiResponses => "input",
            Self::Gemini => "contents",
        }
    }

    /// The spellings of the key of a request that holds the system prompt.
    pub fn system_keys(self) -> &'static [&'static str] {
        match self {
            Self::OpenAi => &[],
            Self::OpenAiResponses => &["instructions"],
            Self::Anthropic => &["system"],
            Self::Gemini => &["systemInstruction", "system_instruction"],
        }
    }

    /// Whose message this is. `None` if it would do for several, as plain text does.
    pub fn of_message(message: Json) -> Option<Self> {
        let message = message.object();
        if message.has("parts") && !message.has("content") {
            return Some(Self::Gemini);
        }
        if message.has("type") && !message.has("role") {
            return Some(Self::OpenAiResponses);
        }
        if message.has_any(&["tool_calls", "tool_call_id", "function_call"])
            || message.str("role") == "tool"
        {
            return Some(Self::OpenAi);
        }
        if message.has("stop_reason") {
            return Some(Self::Anthropic);
        }
        message.get("content").items().into_iter().find_map(|part| {
            let part = part.object();
            match &*part.str("type") {
                "input_text" | "output_text" | "input_image" | "input_file" => {
                    Some(Self::OpenAiResponses)
                }
                "image_url" | "input_audio" | "file" => Some(Self::OpenAi),
                "thinking" | "redacted_thinking" => Some(Self::Anthropic),
                kind if kind.ends_with("tool_use") => Some(Self::Anthropic),
                _ => part
                    .has_any(&["source", "tool_use_id", "cache_control", "citations"])
                    .then_some(Self::Anthropic),
            }
        })
    }

    /// Whose request this is, by all but its messages. `None` if it would do for several.
    pub fn of_request(request: &Object) -> Option<Self> {
        if request.has_any(&[
            "contents",
            "generationConfig",
            "generation_config",
            "systemInstruction",
        ]) {
            return Some(Self::Gemini);
        }
        if !request.has("messages")
            && request.has_any(&["input", "instructions", "max_output_tokens"])
        {
            return Some(Self::OpenAiResponses);
        }
        if request.has_any(&["system", "anthropic_version", "stop_sequences"]) {
            return Some(Self::Anthropic);
        }
        let by_model = request.str("model").starts_with("claude").then_some(Self::Anthropic);
        request.get("tools").items().into_iter().find_map(Self::of_tool).or(by_model)
    }

    /// Whose conversation this is, by all that shows it. A system prompt outside the messages decides.
    pub fn of_conversation(request: &Object, messages: &[Json]) -> Option<Self> {
        let has_system = |provider: &Self| request.has_any(provider.system_keys());
        let by_request = Self::of_request(request);
        let by_message = || messages.iter().copied().find_map(Self::of_message);
        by_request.filter(has_system).or_else(by_message).or(by_request)
    }

    fn of_tool(tool: Json) -> Option<Self> {
        let tool = tool.object();
        if tool.has("function") {
            Some(Self::OpenAi)
        } else if tool.has("input_schema") {
            Some(Self::Anthropic)
        } else if tool.has("functionDeclarations") || tool.has("function_declarations") {
            Some(Self::Gemini)
        } else {
            (tool.str("type") == "function").then_some(Self::OpenAiResponses)
        }
    }
}
