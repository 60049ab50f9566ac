//! What help and completion say of the library. A test checks that every example is true.

use std::sync::LazyLock;

/// One function, as documented.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub name: &'static str,
    /// `string`, `array`, `map`, `dictionary`, `number`, `any`, the name of another type, or empty for a function.
    pub receiver: &'static str,
    /// Without the receiver, as in `split([separator])`.
    pub signature: &'static str,
    pub summary: &'static str,
    /// An expression that is true.
    pub example: &'static str,
}

/// Whether the library has a function of this name that could be passed on its own, as in `map(parse_int)`.
/// Names such as `sum` and `len` are left out: used as a value, they are far more likely a misspelt variable.
pub fn is_passable(name: &str) -> bool {
    matches!(name, "println" | "eprintln" | "abs" | "sqrt" | "min" | "max")
        || (name.contains('_') && entries().iter().any(|entry| entry.name == name))
}

pub fn entries() -> &'static [Entry] {
    static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        let entry = |line: &'static str| {
            let mut cells = line.splitn(4, " | ");
            let [receiver, signature, summary, example] = [(); 4].map(|()| cells.next().unwrap_or_default());
            Entry { name: signature.split('(').next().unwrap_or_default(), receiver, signature, summary, example }
        };
        include_str!("reference.txt").lines().map(entry).collect()
    });
    &ENTRIES
}
