//! Names and literals, interned. Like the sources that they come from, they are kept for as long as the process runs,
//! so a value may point into a literal without holding on to its code.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::value::{Owned, Value, wire};

/// An identifier. Two are compared by address.
#[derive(Clone, Copy)]
pub struct Name(&'static Symbol);

struct Symbol {
    text: &'static str,
    written: &'static str,
    is_method: AtomicBool,
}

static NAMES: LazyLock<Mutex<HashMap<&'static str, Name>>> = LazyLock::new(Mutex::default);
static METHODS: AtomicU64 = AtomicU64::new(0);

impl Name {
    pub fn new(text: &str) -> Self {
        let mut names = NAMES.lock();
        names.get(text).copied().unwrap_or_else(|| {
            let text: &str = text.to_owned().leak();
            let written = text.rsplit('#').next().unwrap_or_default();
            let name = Self(Box::leak(Box::new(Symbol { text, written, is_method: false.into() })));
            names.insert(name.text(), name);
            name
        })
    }

    /// Like [`Name::new`], and quicker for the few names that functions are passed around by.
    pub(in crate::lang) fn of_pointer(text: &str) -> Self {
        thread_local! {
            static RECENT: [std::cell::Cell<Option<Name>>; 16] = Default::default();
        }
        RECENT.with(|recent| {
            let slot = &recent[text.as_ptr().addr() / 8 % recent.len()];
            slot.set(slot.get().filter(|name| name.text() == text).or_else(|| Some(Self::new(text))));
            slot.get().unwrap_or_else(|| Self::new(text))
        })
    }

    #[inline]
    pub fn text(self) -> &'static str {
        self.0.text
    }

    /// As the user wrote it, without the prefix that keeps a module's names apart.
    pub fn written(self) -> &'static str {
        self.0.written
    }

    /// Whether some map has been given a closure in a field of this name. Only then does `x.name()` look for one.
    #[inline]
    pub(in crate::lang) fn is_method(self) -> bool {
        self.0.is_method.load(Relaxed)
    }

    /// Says whether that is news.
    pub(in crate::lang) fn mark_as_method(self) -> bool {
        let is_news = !self.0.is_method.swap(true, Relaxed);
        METHODS.fetch_add(is_news.into(), Relaxed);
        is_news
    }

    /// How many names are marked. Code that was compiled for another number is out of date.
    pub(in crate::lang) fn methods_marked() -> u64 {
        METHODS.load(Relaxed)
    }
}

impl std::ops::Deref for Name {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.text()
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl PartialEq for Name {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Name {}

impl Hash for Name {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.written())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|text| Self::new(&text))
    }
}

/// The value of a literal.
#[derive(Clone, Copy, Debug)]
pub struct Constant(Value<'static>);

impl Constant {
    pub const UNIT: Self = Self(Value::UNIT);

    /// `None` unless the value is plain data.
    pub fn new(value: Value) -> Option<Self> {
        static KEPT: LazyLock<Mutex<HashMap<Vec<u8>, Constant>>> = LazyLock::new(Mutex::default);
        if let Some(scalar) = value.as_scalar() {
            return Some(Self(scalar));
        }
        // The bytes tell `[1]` from `[1.0]`, which equality does not.
        let owned = Owned::new(value);
        let bytes = wire::to_bytes(&owned).ok().filter(|_| value.is_plain())?;
        Some(*KEPT.lock().entry(bytes).or_insert_with(|| Self(Box::leak(Box::new(owned)).get())))
    }

    pub fn text(text: &str) -> Self {
        Self(Value::str(Name::new(text).text()))
    }

    #[inline]
    pub fn get(self) -> Value<'static> {
        self.0
    }
}

impl Serialize for Constant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Owned::new(self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Constant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Owned::deserialize(deserializer)?.get())
            .ok_or_else(|| serde::de::Error::custom("a literal is damaged"))
    }
}
