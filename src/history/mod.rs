//! The verbs. Those that write are methods of [`crate::Repo`]; those that only read, of [`crate::View`].

mod artifact;
mod branch;
mod checkout;
mod commit;
pub mod context;
mod diff;
mod export;
mod files;
mod grep;
pub mod import;
pub mod keyed;
mod log;
mod neighbours;
mod paused;
mod prune;
mod queue;
mod reset;
mod restore;
mod revert;
pub mod rewrite;
mod shared_state;
pub mod state;
mod stats;
mod status;
mod tag;

pub use self::checkout::Switched;
pub use self::commit::{Committed, NewTurn, grown};
pub use self::diff::{KeyDiff, MessageDiff, TurnMessage};
pub use self::export::{Export, ExportOptions};
pub use self::grep::Hit;
pub use self::log::{Edge, Filter, LogQuery, LogRow};
pub use self::reset::{Moved, ResetMode};
pub use self::restore::Scope;
pub use self::state::{State, StateUpdate};
pub use self::stats::{ConversationStats, Stats};
pub use self::status::{FileStatus, Status};
