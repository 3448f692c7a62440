//! An error as a reply: a status for programs, and a cause and a hint for people.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, ErrorKind};

/// What the library's hints name on the command line, and the same thing here.
const COUNTERPARTS: [(&str, &str); 13] = [
    ("`convo branch`", "`GET /api/branches`"),
    ("`convo branch -f`", r#"`"force": true`"#),
    ("`convo branch -d -f`", r#"`"force": true`"#),
    ("`convo branch -d`", "`DELETE /api/branches/{branch}`"),
    ("`convo commit --user TEXT`", "`POST /api/branches/{branch}/turns`"),
    ("`convo drop`", "the verb `drop`"),
    ("`convo log`", "`GET /api/turns/{rev}/log`"),
    ("`convo op log`", "`GET /api/operations`"),
    ("`convo reset`", "`POST /api/branches/{branch}/reset`"),
    ("`convo show ", "`GET /api/turns/{branch}@"),
    ("`convo squash --summary`", "`squash` with a `summary`"),
    ("--max-tokens", "`max_tokens`"),
    ("--expect", "`expect`"),
];

/// Why a request failed.
#[derive(Serialize, JsonSchema)]
pub struct Failure {
    #[serde(skip)]
    status: StatusCode,
    error: String,
    /// What to try next.
    hint: Option<String>,
}

impl Failure {
    pub fn new(status: StatusCode, cause: impl Display) -> Self {
        Self { status, error: cause.to_string(), hint: None }
    }

    pub fn with_hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// Rewords the hint for a client of the API, and leaves out what only the command line can do.
    /// A failure of the server's own is for whoever runs it.
    pub fn hinting_at_routes(self) -> Self {
        let Some(hint) = self.hint.clone().filter(|_| self.status.is_client_error()) else {
            return self;
        };
        let hint =
            COUNTERPARTS.iter().fold(hint, |hint, (command, route)| hint.replace(command, route));
        let is_of_command = |word: &str| word == "`convo" || word.starts_with("--");
        let clauses = hint.split("; ").filter(|clause| !clause.split(' ').any(is_of_command));
        Self {
            hint: Some(Vec::from_iter(clauses).join("; ")).filter(|hint| !hint.is_empty()),
            ..self
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Usage => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::Damaged | ErrorKind::Io => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { hint: error.hint().map(str::to_owned), ..Self::new(status, &error) }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
