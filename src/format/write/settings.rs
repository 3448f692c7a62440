//! A request's tools and settings: copied for their own provider, converted for another.

use serde_json::Value;

use super::{RepairKind, Repairs, Transcript, document, repair};
use crate::format::json::{self, Json, Object, object, quote};
use crate::format::{Format, Provider};
use crate::object::Record;

/// What OpenAI, OpenAI Responses, Anthropic and Gemini each call a setting, with any older names
/// after the one to write. Gemini's stand in `generationConfig`.
const SETTINGS: [[&[&str]; 4]; 6] = [
    [&["temperature"]; 4],
    [&["top_p"], &["top_p"], &["top_p"], &["topP", "top_p"]],
    [&[], &[], &["top_k"], &["topK", "top_k"]],
    [&["stop"], &[], &["stop_sequences"], &["stopSequences", "stop_sequences"]],
    [&["parallel_tool_calls"], &["parallel_tool_calls"], &[], &[]],
    [
        &["max_completion_tokens", "max_tokens"],
        &["max_output_tokens"],
        &["max_tokens"],
        &["maxOutputTokens", "max_output_tokens"],
    ],
];

const NO_PARAMETERS: &str = r#"{"type":"object","properties":{}}"#;

/// A function that a model may call.
pub struct Tool {
    name: String,
    description: Option<String>,
    /// A JSON Schema.
    parameters: String,
}

/// The object that holds `members`, after the setup if a whole request is wanted.
pub fn request(
    transcript: &Transcript,
    provider: Provider,
    members: Vec<(&str, String)>,
    repairs: &mut Repairs,
) -> String {
    let setup = transcript.setup.as_ref().filter(|_| transcript.as_request);
    let mut all = setup.map(|setup| settings(setup, provider, repairs)).unwrap_or_default();
    let is_system = |key: &str| provider.system_keys().contains(&key);
    all.retain(|(key, _)| {
        !members.iter().any(|(own, _)| own == key || is_system(own) && is_system(key))
    });
    all.extend(members.into_iter().map(|(key, value)| (key.to_owned(), value)));
    document(object(all))
}

fn settings(setup: &Record, target: Provider, repairs: &mut Repairs) -> Vec<(String, String)> {
    let json = Json::stored(&setup.bytes);
    let given = json.object();
    if setup.format == target.name() && json.is_object() {
        return given
            .0
            .iter()
            .map(|(key, json)| (key.to_string(), json.raw().to_owned()))
            .collect();
    }
    let mut all = Vec::new();
    let mut sampling = Vec::new();
    let config = given.either("generationConfig", "generation_config").object();
    let is_request = Format::named(&setup.format).is_some_and(|f| f.provider.name() == f.name);
    for (key, value) in given.0.iter().chain(&config.0).filter(|(_, value)| !value.is_null()) {
        let names = SETTINGS.iter().find(|names| names.iter().any(|own| own.contains(&&**key)));
        match (&**key, names.and_then(|names| names[target as usize].first())) {
            ("tools" | "functions" | "generationConfig" | "generation_config", _) => {}
            // Gemini has the model in its address.
            ("model", _) if target != Provider::Gemini => all.push(("model", value.raw().into())),
            ("stop", Some(name)) => sampling.push((*name, listed(*value))),
            (_, Some(name)) => sampling.push((*name, value.raw().to_owned())),
            // An agent's setup is full of its own affairs, which no request was ever sent with.
            _ if is_request => repairs.note_at(RepairKind::Setting, key.to_string()),
            _ => {}
        }
    }
    if target == Provider::Gemini && !sampling.is_empty() {
        sampling = vec![("generationConfig", object(sampling))];
    }
    all.append(&mut sampling);
    let tools: Vec<String> = tools(setup, repairs).iter().map(|tool| tool.write(target)).collect();
    if !tools.is_empty() {
        let mut tools = json::array(tools);
        if target == Provider::Gemini {
            tools = json::array([object([("functionDeclarations", tools)])]);
        }
        all.push(("tools", tools));
    }
    all.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

fn listed(value: Json) -> String {
    json::array(value.one_or_many().into_iter().map(Json::raw))
}

/// The functions in a setup of any format. A tool that only its own provider can run is left out.
pub fn tools(setup: &Record, repairs: &mut Repairs) -> Vec<Tool> {
    let json = Json::stored(&setup.bytes);
    let list = if json.is_object() { json.object().either("tools", "functions") } else { json };
    // ShareGPT has its tools as JSON inside a string.
    let list = list.text();
    let mut tools = Vec::new();
    for entry in Json::stored(list.as_bytes()).items() {
        let tool = entry.object();
        let declared = tool.either("functionDeclarations", "function_declarations");
        for function in declared.or(tool.get("function")).or(entry).one_or_many() {
            let function = function.object();
            match Tool::read(&function) {
                Some(tool) => tools.push(tool),
                None => {
                    let first_key = function.0.first().map(|(key, _)| key.to_string());
                    let name = function.either("name", "type").string().or(first_key);
                    repairs.note_at(RepairKind::Setting, name.unwrap_or_default());
                }
            }
        }
    }
    tools
}

impl Tool {
    fn read(function: &Object) -> Option<Self> {
        let schema = function.either("parameters", "input_schema");
        let schema = schema.or(function.either("parametersJsonSchema", "parameters_json_schema"));
        if schema.is_null() && !matches!(&*function.str("type"), "" | "function") {
            return None;
        }
        Some(Self {
            name: repair::tool_name(&function.get("name").str()?),
            description: function.get("description").string(),
            parameters: json_schema(schema),
        })
    }

    /// The name, the description, and the schema under the given key.
    pub fn declaration(&self, schema_key: &'static str) -> Vec<(&'static str, String)> {
        let mut members = vec![("name", quote(&self.name))];
        members.extend(self.description.iter().map(|text| ("description", quote(text))));
        members.push((schema_key, self.parameters.clone()));
        members
    }

    fn write(&self, provider: Provider) -> String {
        let kind = ("type", quote("function"));
        match provider {
            Provider::OpenAi => {
                object([kind, ("function", object(self.declaration("parameters")))])
            }
            Provider::OpenAiResponses => {
                // This API alone is strict unless told, and few schemas are written for that.
                let members = [kind].into_iter().chain(self.declaration("parameters"));
                object(members.chain([("strict", "false".to_owned())]))
            }
            Provider::Anthropic => object(self.declaration("input_schema")),
            Provider::Gemini => object(self.declaration("parametersJsonSchema")),
        }
    }
}

fn json_schema(schema: Json) -> String {
    if schema.object().0.is_empty() {
        return NO_PARAMETERS.to_owned();
    }
    match schema.read::<Value>() {
        Some(mut value) if value["type"] == "OBJECT" => {
            lower_types(&mut value);
            value.to_string()
        }
        _ => schema.on_one_line().into_owned(),
    }
}

/// Gemini's own schemas write types in capitals.
fn lower_types(schema: &mut Value) {
    if let Some(Value::String(name)) = schema.get_mut("type") {
        name.make_ascii_lowercase();
    }
    match schema {
        Value::Object(members) => members.values_mut().for_each(lower_types),
        Value::Array(items) => items.iter_mut().for_each(lower_types),
        _ => {}
    }
}
