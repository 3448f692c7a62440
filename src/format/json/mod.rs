//! JSON read in place. A [`Json`] is a slice of its source, so whatever is not looked at is never
//! decoded, and whatever is passed on is passed on as written.
//!
//! Reading is lenient: a missing key, or a value of another type than was asked for, reads as
//! nothing. Only [`values`] and [`Json::parse`] refuse input.

mod scan;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

pub use self::scan::{check_depth, has_lone_surrogate, mend_surrogates, minify, skeleton};
use crate::{Error, Result};

/// The text of one JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json<'a>(&'a str);

/// The members of an object, in the order written.
#[derive(Clone, Debug, Default)]
pub struct Object<'a>(pub Vec<(Cow<'a, str>, Json<'a>)>);

/// A string whose lone surrogates read as U+FFFD.
struct Text<'a>(Cow<'a, str>);

impl<'a> Json<'a> {
    pub const NULL: Json<'static> = Json("null");

    /// Checks that the text is exactly one value, and not nested past the limit.
    pub fn parse(text: &'a str) -> Result<Self> {
        check_depth(text.as_bytes())?;
        serde_json::from_str(text).map_err(|error| malformed(&error))
    }

    /// A stored record, which was checked when it came in. If it is not JSON after all, everything
    /// in it reads as nothing.
    pub fn stored(bytes: &'a [u8]) -> Self {
        str::from_utf8(bytes).map_or(Json::NULL, |text| Self(text.trim_ascii()))
    }

    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    /// This value, or the other if this is null.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        if self.is_null() { other } else { self }
    }

    pub fn read<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0).ok()
    }

    pub fn str(self) -> Option<Cow<'a, str>> {
        self.is_string().then(|| self.read::<Text>()).flatten().map(|text| text.0)
    }

    pub fn string(self) -> Option<String> {
        self.str().map(Cow::into_owned)
    }

    /// A string's content, nothing for null, and the JSON of anything else.
    pub fn text(self) -> String {
        if self.is_null() {
            return String::new();
        }
        self.string().unwrap_or_else(|| self.0.to_owned())
    }

    pub fn u64(self) -> Option<u64> {
        self.0.parse().ok()
    }

    pub fn items(self) -> Vec<Self> {
        self.is_array().then(|| self.read()).flatten().unwrap_or_default()
    }

    /// An array's first item, or null.
    #[must_use]
    pub fn first(self) -> Self {
        self.items().first().copied().unwrap_or_default()
    }

    /// An array's items, or else the value itself.
    pub fn one_or_many(self) -> Vec<Self> {
        if self.is_array() { self.items() } else { vec![self] }
    }

    pub fn object(self) -> Object<'a> {
        self.is_object().then(|| self.read()).flatten().unwrap_or_default()
    }

    /// One member. It scans the whole value, so take the [`object`](Self::object) to get several.
    #[must_use]
    pub fn get(self, key: &str) -> Self {
        self.object().get(key)
    }

    /// The text, with the white space between tokens dropped if it is spread over several lines.
    pub fn on_one_line(self) -> Cow<'a, str> {
        match memchr::memchr2(b'\n', b'\r', self.0.as_bytes()) {
            Some(_) => minify(self.0).into(),
            None => self.0.into(),
        }
    }

    /// The text with keys in order, and strings escaped in one way. Numbers stay as they are written.
    pub fn canonical(self) -> String {
        if self.is_object() {
            let members = self.object().0.into_iter().map(|(key, value)| (key, value.canonical()));
            object(BTreeMap::from_iter(members))
        } else if self.is_array() {
            array(self.items().into_iter().map(Self::canonical))
        } else {
            self.str().map_or_else(|| self.0.to_owned(), |text| quote(&text))
        }
    }

    /// The text with `part`, a value read from within this one, replaced.
    pub fn replacing(self, part: Self, replacement: &str) -> Option<String> {
        let start = self.0.as_bytes().element_offset(part.0.as_bytes().first()?)?;
        Some([&self.0[..start], replacement, &self.0[start + part.0.len()..]].concat())
    }
}

impl<'a> Object<'a> {
    /// The value of this key, or null. Of two equal keys the last counts.
    pub fn get(&self, key: &str) -> Json<'a> {
        self.0.iter().rfind(|(name, _)| name == key).map_or(Json::NULL, |(_, value)| *value)
    }

    /// The value of a key that has two spellings.
    pub fn either(&self, key: &str, other: &str) -> Json<'a> {
        self.get(key).or(self.get(other))
    }

    pub fn has(&self, key: &str) -> bool {
        !self.get(key).is_null()
    }

    pub fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.has(key))
    }

    /// Whether the key is there, even if its value is null.
    pub fn has_key(&self, key: &str) -> bool {
        self.0.iter().any(|(name, _)| name == key)
    }

    /// The string at this key, or an empty one.
    pub fn str(&self, key: &str) -> Cow<'a, str> {
        self.get(key).str().unwrap_or_default()
    }

    /// The object with only some of its members, their values as written.
    pub fn keeping(&self, keep: impl Fn(&str) -> bool) -> String {
        object(self.0.iter().filter(|(key, _)| keep(key)).map(|(key, value)| (key, value.0)))
    }
}

/// The values in a text that holds any number of them, such as JSON Lines.
pub fn values(text: &str) -> Result<Vec<Json<'_>>> {
    check_depth(text.as_bytes())?;
    let stream = serde_json::Deserializer::from_str(text).into_iter();
    stream.map(|value| value.map_err(|error| malformed(&error))).collect()
}

fn malformed(error: &serde_json::Error) -> Error {
    Error::invalid(format!("malformed JSON: {error}"))
}

/// `state_delta` as `stateDelta`.
pub fn camel_case(key: &str) -> String {
    let mut words = key.split('_').map(str::chars);
    let first = words.next().into_iter().flatten();
    let capitalized = words
        .flat_map(|mut word| word.next().map(|c| c.to_ascii_uppercase()).into_iter().chain(word));
    first.chain(capitalized).collect()
}

/// A text as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::to_string(text).expect("a string always encodes")
}

/// An array of values that are JSON already.
pub fn array(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut out = String::from("[");
    for item in items {
        out.extend([if out.len() > 1 { "," } else { "" }, item.as_ref()]);
    }
    out + "]"
}

/// An object whose values are JSON already.
pub fn object(members: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let mut out = String::from("{");
    for (key, value) in members {
        let comma = if out.len() > 1 { "," } else { "" };
        out.extend([comma, &quote(key.as_ref()), ":", value.as_ref()]);
    }
    out + "}"
}

impl Default for Json<'_> {
    fn default() -> Self {
        Json::NULL
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Self(raw.get()))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::with_capacity(8);
                while let Some((Text(key), value)) = map.next_entry()? {
                    members.push((key, value));
                }
                Ok(Object(members))
            }
        }

        deserializer.deserialize_map(Members)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Lossy;

        impl<'de> Visitor<'de> for Lossy {
            type Value = Text<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                Ok(Text(from_wtf8(bytes)))
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(Text(from_wtf8(bytes).into_owned().into()))
            }
        }

        // Asked for bytes, serde_json lets a lone surrogate through as WTF-8.
        deserializer.deserialize_bytes(Lossy)
    }
}

fn from_wtf8(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    // A surrogate is three invalid bytes, of which only the first is 0xED.
    let mark = |invalid: &[u8]| if invalid == [0xED] { "\u{FFFD}" } else { "" };
    bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), mark(chunk.invalid())]).collect()
}

/// An object with these members set, and its others as they were written.
pub fn with(old: &Object, members: &[(&str, String)]) -> String {
    let others = old.0.iter().filter(|(key, _)| members.iter().all(|(set, _)| set != key));
    let others = others.map(|(key, value)| (&**key, value.raw()));
    object(members.iter().map(|(key, value)| (*key, &**value)).chain(others))
}
