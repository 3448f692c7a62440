//! Messages as every format has them: the neutral view, and the rules that hold in it.

mod calls;
mod pattern;
mod text;
mod tokens;
mod view;

pub use calls::{OpenCalls, unanswered_calls};
pub use pattern::Pattern;
pub use text::preview;
pub use tokens::estimate_tokens;
pub use view::{Call, CallResult, Media, MediaSource, Message, Part, Signature, Thinking, Usage};
