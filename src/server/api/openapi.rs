//! The OpenAPI document, made from the table of routes and the types of their handlers.

use axum::http::Method;
use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::table;
use crate::server::failure::Failure;
use crate::server::route::Route;

const FAILURES: &str = "400: a malformed request. 401: no valid token. 403: another site's page or name. \
    404: no such branch, turn or artifact. 409: the branch has moved, and nothing was changed. \
    413: the body is too large. 422: a rule refuses it.";

/// The name, the meaning and an example of each part that a path may have.
const PATH_PARTS: [[&str; 3]; 3] = [
    ["branch", "A branch's name.", "main"],
    [
        "rev",
        "A branch for its last turn, `BRANCH@7`, a tag, a commit id or any other revision.",
        "main@2",
    ],
    ["name", "An artifact's name.", "report.txt"],
];

/// The text of docs/openapi.json.
pub fn openapi() -> String {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.definitions_path = "/components/schemas".into();
    });
    let mut requests = settings.clone().for_deserialize().into_generator();
    let mut replies = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for route in table() {
        paths[route.path][route.method.as_str().to_lowercase()] =
            operation(&route, &mut requests, &mut replies);
    }
    let failure = content(replies.subschema_for::<Failure>());
    let mut schemas = requests.take_definitions(true);
    schemas.extend(replies.take_definitions(true));
    schemas.sort_keys();
    let document = json!({
        "openapi": "3.1.0",
        "info": {"title": "convo", "version": env!("CARGO_PKG_VERSION"), "description": env!("CARGO_PKG_DESCRIPTION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Failure": {"description": FAILURES, "content": failure}},
            "schemas": schemas,
        },
    });
    format!("{document:#}\n")
}

fn operation(
    route: &Route,
    requests: &mut SchemaGenerator,
    replies: &mut SchemaGenerator,
) -> Value {
    let parts = PATH_PARTS.iter().filter(|[name, ..]| route.path.contains(&format!("{{{name}}}")));
    let in_path = parts.map(|[name, description, example]| {
        let schema = json!({"type": "string", "minLength": 1});
        json!({"name": name, "in": "path", "required": true, "description": description, "schema": schema, "example": example})
    });
    let parameters: Value = in_path.chain(in_query(&(route.query)(requests))).collect();
    let reply = route
        .reply
        .map_or(json!({"application/octet-stream": {}}), |reply| content(reply(replies)));
    let mut operation = json!({
        "operationId": route.name,
        "summary": route.summary,
        "parameters": parameters,
        "responses": {
            "200": {"description": "Done.", "content": reply},
            "4XX": {"$ref": "#/components/responses/Failure"},
        },
    });
    if let Some(body) = route.body {
        operation["requestBody"] =
            json!({"required": route.method != Method::DELETE, "content": content(body(requests))});
    }
    operation
}

/// A parameter for each field of a query's type.
fn in_query(query: &Schema) -> Vec<Value> {
    let required = query.as_value()["required"].as_array();
    let fields = query.as_value()["properties"].as_object().into_iter().flatten();
    let parameter = |(name, schema): (&String, &Value)| {
        let mut schema = schema.clone();
        // A query has no null: what is optional is left out.
        if let Some(kind) = schema["type"].get(0).cloned() {
            schema["type"] = kind;
        }
        let is_required = required.is_some_and(|all| all.contains(&json!(name)));
        json!({"name": name, "in": "query", "required": is_required, "schema": schema})
    };
    fields.map(parameter).collect()
}

fn content(schema: Schema) -> Value {
    json!({"application/json": {"schema": schema}})
}
