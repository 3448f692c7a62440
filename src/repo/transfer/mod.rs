//! Moves history between stores: `clone`, `push`, `pull` and bundles.
//!
//! ```text
//! negotiate    finds where the receiver's history ends
//! outgoing     walks the sender's objects from the tips down to there
//! review       looks at them for private matter, before a push or a bundle
//! stream       packs them, if they cross a network or go into a file
//! arrival      hashes, checks and stores each one
//! ```
//!
//! Objects travel one by one, each after all that it names, and never as the frames that they share with
//! other conversations. Refs move last, in one operation, so an interruption leaves only garbage.

mod allowance;
mod arrival;
mod bundle;
mod clone;
mod credentials;
mod http;
mod mirror;
mod negotiate;
mod outgoing;
mod peer;
mod pull;
mod push;
mod remote;
mod review;
mod stream;
mod update;

pub use self::bundle::bundle_draft;
pub use self::clone::{CloneOptions, Cloned};
pub use self::http::PATH;
pub use self::negotiate::Files;
pub use self::pull::PullOptions;
pub use self::push::{SendOptions, Sent};
pub use self::remote::Remote;
pub use self::review::Review;
pub(crate) use self::stream::is_bundle;
pub use self::update::{Outcome, Tip, Update};
