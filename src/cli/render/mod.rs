//! How things look, to people and as JSON.

pub mod commit;
pub mod diff;
pub mod files;
pub mod graph;
pub mod message;
pub mod operation;
mod safe;
pub mod style;
pub mod width;

use std::fmt::{self, Display};
use std::sync::LazyLock;
use std::{env, fs};

use convo::object::Time;
use convo::store::Tokens;
use jiff::tz::TimeZone;
use serde::{Serialize, Serializer};

pub use self::safe::Safe;

/// The keys of two JSON objects.
pub struct Both<A, B>(pub A, pub B);

impl<A: Serialize, B: Serialize> Serialize for Both<A, B> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Flat<A, B> {
            #[serde(flatten)]
            first: A,
            #[serde(flatten)]
            second: B,
        }
        Flat { first: &self.0, second: &self.1 }.serialize(serializer)
    }
}

/// `1 turn`, `2 turns`
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

/// `12,345`
pub fn thousands(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1,200 tokens` as a provider counted them, or `~1,200 tokens (estimate)`.
pub fn tokens(tokens: Tokens) -> String {
    let text = count(tokens.count, "token");
    if tokens.estimated { format!("~{text} (estimate)") } else { text }
}

/// In the user's time zone, to the second.
pub fn local_time(time: Time) -> impl Display {
    // `TimeZone::system` lists the whole zone database, which takes a millisecond.
    static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
        let file = env::var_os("TZ").is_none().then(|| fs::read("/etc/localtime").ok()).flatten();
        file.and_then(|file| TimeZone::tzif("Local", &file).ok()).unwrap_or_else(TimeZone::system)
    });
    let local = ZONE.to_datetime(time.timestamp());
    fmt::from_fn(move |f| write!(f, "{}", local.strftime("%Y-%m-%d %H:%M:%S")))
}
