//! Messages as every format has them: the neutral view, and the rules that hold in it.

mod view;

pub use view::{Call, CallResult, Media, MediaSource, Message, Part, Thinking, Usage};
