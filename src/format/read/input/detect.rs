//! Tells a text's format from its first values.

use super::{Input, Outcome, malformed};
use crate::format::Format;
use crate::format::json::Object;
use crate::format::read::split::Kind;
use crate::format::read::{READERS, Reader, Value, known_formats, not_as_named};
use crate::{Error, Result};

/// Detection looks at this many values, or as many as start in this many bytes.
const SAMPLE_VALUES: usize = 16;
const SAMPLE_BYTES: u64 = 256 << 10;

impl Input<'_> {
    /// Settles on a reader, or else gives the outcome of a text that none will read.
    pub(super) fn choose_reader(
        &mut self,
        named: Option<&'static Reader>,
        is_in_archive: bool,
    ) -> Result<Option<Outcome>> {
        if self.peek(0)?.is_none() {
            return Ok(Some(self.first_damage().map_or(Outcome::Empty, Outcome::Unknown)));
        }
        let sample = self.sample()?;
        let first = |value| Value::json(value).one_or_many().first().copied().unwrap_or_default();
        let objects: Vec<Object> = sample.iter().map(|value| first(value).object()).collect();
        let fits = |reader: &&Reader| objects.iter().any(reader.detect);
        self.reader = match (named, READERS.iter().find(fits)) {
            // A transcript's reader would take any other's records for notes, and import an empty
            // conversation. A provider's plain messages prove nothing, since many formats hold them.
            (Some(named), Some(found)) if !is_provider(found) && !fits(&named) => {
                return Err(not_as_named(named.name, found.name));
            }
            (_, Some(found)) => named.unwrap_or(found),
            // A download also holds the user's uploads, which are no mistake even if a format is named.
            (Some(named), None) if !is_in_archive => named,
            (_, None) => {
                let error = self.first_damage().unwrap_or_else(|| unknown_format(&objects[0]));
                return Ok(Some(Outcome::Unknown(error)));
            }
        };
        Ok(None)
    }

    fn sample(&mut self) -> Result<Vec<Value>> {
        let mut sample = Vec::new();
        while let Some(value) = self.peek(sample.len())? {
            let end = value.at.offset + value.bytes.len() as u64;
            sample.push(value);
            if sample.len() == SAMPLE_VALUES || end > SAMPLE_BYTES {
                break;
            }
        }
        Ok(sample)
    }

    fn first_damage(&self) -> Option<Error> {
        let mut tokens = self.ahead.iter().flat_map(|(tokens, _)| tokens);
        tokens.find_map(|token| match &token.kind {
            Kind::Damage { found_at, cause } if found_at.offset == 0 => {
                let seen = String::from_utf8_lossy(&token.raw[..token.raw.len().min(30)]);
                let cause = format!("{found_at}: not JSON ({cause}): it starts with {seen:?}");
                Some(Error::invalid(cause).with_hint(known_formats()))
            }
            Kind::Damage { found_at, cause } => Some(malformed(*found_at, cause)),
            _ => None,
        })
    }
}

fn is_provider(reader: &Reader) -> bool {
    Format::named(reader.name).is_some_and(|format| format.provider.name() == reader.name)
}

fn unknown_format(first: &Object) -> Error {
    let keys: Vec<_> = first.0.iter().take(8).map(|(key, _)| format!("{key:.40?}")).collect();
    let seen =
        if keys.is_empty() { "no keys".into() } else { format!("the keys {}", keys.join(", ")) };
    Error::invalid(format!("unknown format: its first value has {seen}")).with_hint(known_formats())
}
