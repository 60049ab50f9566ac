//! The types among a shuffle's keys, which tell a join that its sides can never match.

use serde::{Deserialize, Serialize};

use crate::value::{Owned, Tag, Value};

/// The items of an array key that are looked at.
const ITEMS: usize = 4;

const MISSING: u16 = 1 << Tag::Unit as u16;
const DATES: u16 = 1 << Tag::Date as u16;
const TIMESTAMPS: u16 = 1 << Tag::Timestamp as u16;
const FAMILIES: [(&str, u16); 4] = [
    ("text", 1 << Tag::Str as u16),
    ("number", 1 << Tag::Int as u16 | 1 << Tag::Float as u16),
    ("date", DATES),
    ("timestamp", TIMESTAMPS),
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KeyKinds {
    /// A bit for each tag: among the keys, and then among their first items, their second, and so on.
    tags: [u16; 1 + ITEMS],
    example: Option<Owned>,
}

impl KeyKinds {
    #[inline]
    pub fn note(&mut self, key: Value) {
        if self.tags[0] & !MISSING == 0 && !key.is_unit() {
            self.example = Some(Owned::new(key));
        }
        self.tags[0] |= 1 << key.tag() as u16;
        let items = key.as_array().unwrap_or_default();
        self.tags[1..].iter_mut().zip(items).for_each(|(tags, item)| *tags |= 1 << item.tag() as u16);
    }

    pub fn absorb(&mut self, other: &Self) {
        self.tags.iter_mut().zip(other.tags).for_each(|(tags, more)| *tags |= more);
        self.example = self.example.take().or_else(|| other.example.clone());
    }

    /// Whether there are keys, and no two could fail to be ordered.
    pub fn are_sortable(&self) -> bool {
        self.tags[0] != 0 && FAMILIES.iter().any(|(_, all)| self.tags[0] & !all == 0)
    }

    /// If these keys and the others are of types that never match: the name of each side's type, with a key.
    pub fn mismatch<'k>(&'k self, other: &'k Self) -> Option<[(&'static str, Value<'k>); 2]> {
        let family = |tags: u16| FAMILIES.iter().position(|(_, all)| tags & all != 0 && tags & !(all | MISSING) == 0);
        let unlike = |(place, (ours, theirs)): (usize, (u16, u16))| {
            // A time looks like its text, so that slip is caught wherever it is made.
            let matters = (ours | theirs) & (DATES | TIMESTAMPS) != 0 || (place == 0 && (ours | theirs) & MISSING == 0);
            family(ours).zip(family(theirs)).filter(|(a, b)| a != b && matters)
        };
        let (ours, theirs) = self.tags.into_iter().zip(other.tags).enumerate().find_map(unlike)?;
        let mut sides = [(ours, self.example.as_ref()?), (theirs, other.example.as_ref()?)];
        sides.sort_by_key(|(family, _)| *family);
        Some(sides.map(|(family, key)| (FAMILIES[family].0, key.get())))
    }
}
