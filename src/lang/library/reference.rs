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
