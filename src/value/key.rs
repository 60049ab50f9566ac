//! Values as keys: equality by content, order, and the two hashes.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::FixedState;

use super::{Tag, Timestamp, Value, ValueError, View, deeper};

/// The int that `x` equals, if any.
#[inline]
pub fn exact_int(x: f64) -> Option<i64> {
    let n = x as i64;
    (n as f64 == x && n != i64::MAX).then_some(n)
}

/// Compares exactly, even past 2^53. `None` if `x` is NaN.
#[inline]
pub fn compare_int_float(n: i64, x: f64) -> Option<Ordering> {
    match (n as f64).partial_cmp(&x)? {
        Ordering::Equal => Some(i128::from(n).cmp(&(x as i128))),
        unequal => Some(unequal),
    }
}

/// `1` equals `1.0`, `0.0` equals `-0.0`, and NaN equals NaN.
impl PartialEq for Value<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        match (self.view(), other.view()) {
            (View::Int(a), View::Int(b)) => a == b,
            (View::Str(a), View::Str(b)) => super::strings::same_bytes(a.as_bytes(), b.as_bytes()),
            _ => equal(*self, *other),
        }
    }
}

impl Eq for Value<'_> {}

fn equal(a: Value, b: Value) -> bool {
    let inner = |a: &Value, b: &Value| if a.tag().is_container() { deeper(|| equal(*a, *b)) } else { a == b };
    match (a.view(), b.view()) {
        (View::Unit, View::Unit) => true,
        (View::Bool(a), View::Bool(b)) => a == b,
        (View::Char(a), View::Char(b)) => a == b,
        (View::Float(a), View::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
        (View::Int(n), View::Float(x)) | (View::Float(x), View::Int(n)) => exact_int(x) == Some(n),
        (View::Date(a), View::Date(b)) => a == b,
        (View::Timestamp(a), View::Timestamp(b)) => a == b,
        (View::Blob(a), View::Blob(b)) => a == b,
        (View::Range(a), View::Range(b)) => a == b,
        (View::Array(a), View::Array(b)) | (View::Closure(a), View::Closure(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| inner(a, b))
        }
        (View::Cell(a @ [_]), View::Cell(b)) => std::ptr::eq(a, b),
        (View::Map(a), View::Map(b)) | (View::Dict(a), View::Dict(b)) => {
            a.len() == b.len() && a.iter().all(|(key, value)| b.get(key).is_some_and(|other| inner(&value, &other)))
        }
        (View::Foreign(a), View::Foreign(b)) => a.equals(&**b),
        _ => false,
    }
}

impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.key_hash());
    }
}

/// A number that sorts as the float does.
#[inline]
pub fn float_word(x: f64) -> u64 {
    // Adding zero makes -0.0 into 0.0.
    let bits = (x + 0.0).to_bits();
    match x {
        _ if x.is_nan() => u64::MAX,
        _ if bits >> 63 == 1 => !bits,
        _ => bits | 1 << 63,
    }
}

#[inline]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x9e37_79b9_7f4a_7c15);
    product as u64 ^ (product >> 64) as u64
}

#[inline]
fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(bytes);
    hasher.finish()
}

impl Value<'_> {
    /// The first thing in it that a record cannot hold, if any: a handle, a closure or a range.
    pub fn first_not_plain(self) -> Option<Self> {
        let inner = |item: Self| {
            if item.tag().is_container() { deeper(|| item.first_not_plain()) } else { item.first_not_plain() }
        };
        match self.view() {
            View::Array(items) => items.iter().copied().find_map(inner),
            View::Map(fields) => fields.values().find_map(inner),
            View::Dict(fields) => fields.keys().chain(fields.values()).find_map(inner),
            View::Range(_) | View::Closure(_) | View::Cell(_) | View::Foreign(_) => Some(self),
            _ => None,
        }
    }

    /// Fails if it is nested too deeply to be a record.
    #[inline]
    pub fn check_depth(self) -> Result<(), ValueError> {
        fn fits(value: Value, levels: usize) -> bool {
            let inner = |item: &Value| !item.tag().is_container() || deeper(|| fits(*item, levels - 1));
            value.tag() == Tag::Closure || (levels > 0 && value.children().iter().all(inner))
        }
        if !self.tag().is_container() || fits(self, super::MAX_DEPTH) { Ok(()) } else { Err(ValueError::TooDeep) }
    }

    pub fn is_plain(self) -> bool {
        self.first_not_plain().is_none()
    }

    /// A timestamp, or the start of a date in UTC.
    #[inline]
    pub fn as_instant(self) -> Option<Timestamp> {
        match self.view() {
            View::Timestamp(time) => Some(time),
            View::Date(date) => Some(date.start()),
            _ => None,
        }
    }

    /// A well-mixed hash for tables. Equal keys have equal hashes.
    #[inline]
    pub fn key_hash(self) -> u64 {
        match (self.as_int(), self.as_str()) {
            (Some(n), _) => mix(n as u64, 0),
            (_, Some(text)) => hash_bytes(text.as_bytes()),
            _ => self.other_hash(),
        }
    }

    fn other_hash(self) -> u64 {
        let inner =
            |item: Value| if item.tag().is_container() { deeper(|| item.other_hash()) } else { item.key_hash() };
        match self.view() {
            View::Float(x) if x.is_nan() => mix(0, 3),
            View::Float(x) => exact_int(x).map_or_else(|| mix(x.to_bits(), 3), |n| Value::int(n).key_hash()),
            View::Blob(bytes) => hash_bytes(bytes),
            View::Array(items) => items.iter().fold(items.len() as u64, |hash, item| mix(hash, inner(*item))),
            // A sum, because equal maps may store their entries in different orders.
            View::Map(fields) | View::Dict(fields) => {
                fields.iter().fold(0, |sum, (key, value)| sum.wrapping_add(mix(inner(key), inner(value))))
            }
            View::Range(_) | View::Closure(_) | View::Cell(_) | View::Foreign(_) => 0,
            _ => mix(self.words().1, self.words().0),
        }
    }

    /// The JVM's `hashCode` for the Scala value that this stands for, which decides a key's partition.
    #[inline]
    pub fn spark_hash(self) -> i32 {
        match self.view() {
            View::Int(n) => i32::try_from(n).unwrap_or_else(|_| fold_halves(n as u64)),
            View::Str(text) if text.is_ascii() => polynomial(text.bytes().map(i32::from)),
            _ => self.other_spark_hash(),
        }
    }

    fn other_spark_hash(self) -> i32 {
        match self.view() {
            View::Unit | View::Range(_) | View::Closure(_) | View::Cell(_) | View::Foreign(_) => 0,
            // As `java.sql.Date` and `java.sql.Timestamp` hash their milliseconds.
            View::Date(date) => fold_halves(date.start().millis() as u64),
            View::Timestamp(time) => fold_halves(time.millis() as u64),
            View::Bool(yes) => [1237, 1231][usize::from(yes)],
            View::Int(_) => self.spark_hash(),
            // Whole floats go where the equal int goes.
            View::Float(x) => match exact_int(x) {
                Some(n) => Value::int(n).spark_hash(),
                None => fold_halves(if x.is_nan() { f64::NAN } else { x }.to_bits()),
            },
            View::Char(c) => c as i32,
            View::Str(text) => polynomial(text.encode_utf16().map(i32::from)),
            View::Blob(bytes) => polynomial(bytes.iter().copied().map(i32::from)),
            View::Array(items) => deeper(|| tuple_hash(items)),
            View::Map(fields) | View::Dict(fields) => {
                deeper(|| fields.iter().fold(0, |sum, (key, value)| tuple_hash(&[key, value]).wrapping_add(sum)))
            }
        }
    }

    /// The order of sorting: arrays element by element, text by code point, ints with floats, NaN last,
    /// dates with timestamps.
    #[inline]
    pub fn compare(self, other: Value) -> Result<Ordering, ValueError> {
        match (self.view(), other.view()) {
            (View::Int(a), View::Int(b)) => Ok(a.cmp(&b)),
            (View::Str(a), View::Str(b)) => Ok(a.cmp(b)),
            _ => self.other_compare(other),
        }
    }

    fn other_compare(self, other: Value) -> Result<Ordering, ValueError> {
        Ok(match (self.view(), other.view()) {
            (View::Unit, View::Unit) => Ordering::Equal,
            (View::Bool(a), View::Bool(b)) => a.cmp(&b),
            (View::Char(a), View::Char(b)) => a.cmp(&b),
            (View::Blob(a), View::Blob(b)) => a.cmp(b),
            (View::Float(a), View::Float(b)) => a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan())),
            (View::Int(n), View::Float(x)) => compare_int_float(n, x).unwrap_or(Ordering::Less),
            (View::Float(x), View::Int(n)) => compare_int_float(n, x).unwrap_or(Ordering::Less).reverse(),
            (View::Array(a), View::Array(b)) => {
                for (a, b) in a.iter().zip(b) {
                    let order = if a.tag() == Tag::Array { deeper(|| a.other_compare(*b)) } else { a.compare(*b) }?;
                    if order.is_ne() {
                        return Ok(order);
                    }
                }
                a.len().cmp(&b.len())
            }
            _ if let Some((a, b)) = self.as_instant().zip(other.as_instant()) => a.cmp(&b),
            _ => return Err(ValueError::Unsortable(self.described(), other.described())),
        })
    }
}

fn fold_halves(bits: u64) -> i32 {
    (bits ^ (bits >> 32)) as i32
}

#[inline]
fn polynomial(units: impl Iterator<Item = i32>) -> i32 {
    units.fold(0, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit))
}

/// Scala hashes a tuple with MurmurHash3 over its class name and its elements' hashes.
fn tuple_hash(items: &[Value]) -> i32 {
    const SEED: u32 = 0xcafe_babe;
    let round = |hash: u32, word: i32| {
        let word = (word as u32).wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    };
    let name = polynomial("Tuple".bytes().chain(itoa::Buffer::new().format(items.len()).bytes()).map(i32::from));
    let mut hash = items.iter().fold(round(SEED, name), |hash, item| round(hash, item.spark_hash()));
    hash ^= items.len() as u32;
    hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    (hash ^ (hash >> 16)) as i32
}
