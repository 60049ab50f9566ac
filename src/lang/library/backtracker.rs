//! A quicker way to a regex's groups. The `regex` crate finds a match fast but its groups slowly, so on ASCII text
//! PCRE2's machine code is tried first, with a limit on how long it may backtrack.

use std::fmt::Write;

use pcre2::bytes::{CaptureLocations, Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// Enough for any sane pattern on a line; past it, the `regex` crate's linear time is the better bet.
const MAX_STEPS: usize = 20_000;

pub struct Backtracker {
    regex: Regex,
    groups: CaptureLocations,
}

impl Backtracker {
    /// `None` if the two engines might not agree on this pattern. `groups` counts the whole match too.
    pub fn new(pattern: &str, groups: usize) -> Option<Self> {
        let parsed = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build().parse(pattern).ok()?;
        let mut spelled = format!("(*LIMIT_MATCH={MAX_STEPS})");
        spell(&parsed, &mut spelled)?;
        let regex =
            RegexBuilder::new().jit(true).build(&spelled).ok().filter(|regex| regex.captures_len() == groups)?;
        Some(Self { groups: regex.capture_locations(), regex })
    }

    /// Whether there is a match, or `None` if finding out took too long.
    pub fn search(&mut self, text: &str) -> Option<bool> {
        self.regex.captures_read(&mut self.groups, text.as_bytes()).ok().map(|found| found.is_some())
    }

    /// Where the last match had this group.
    pub fn group(&self, number: usize) -> Option<(usize, usize)> {
        self.groups.get(number)
    }
}

/// Writes a parsed pattern with every byte and class spelled out, so that no difference in syntax can matter.
fn spell(hir: &Hir, out: &mut String) -> Option<()> {
    let mut group = |open: &str, parts: &[Hir], between: &str, close: &str| {
        out.push_str(open);
        for (i, part) in parts.iter().enumerate() {
            out.push_str(if i == 0 { "" } else { between });
            spell(part, out)?;
        }
        out.push_str(close);
        Some(())
    };
    match hir.kind() {
        HirKind::Empty => Some(()),
        HirKind::Concat(parts) => group("", parts, "", ""),
        HirKind::Alternation(parts) => group("(?:", parts, "|", ")"),
        HirKind::Capture(capture) => group("(", std::slice::from_ref(&capture.sub), "", ")"),
        // The engines differ on repeating something that can be empty.
        HirKind::Repetition(repetition) if repetition.sub.properties().minimum_len()? == 0 => None,
        HirKind::Repetition(repetition) => {
            let most = repetition.max.map(|most| most.to_string()).unwrap_or_default();
            let count = format!("{{{},{most}}}{}", repetition.min, if repetition.greedy { "" } else { "?" });
            let (open, close) =
                if matches!(repetition.sub.kind(), HirKind::Class(_)) { ("", "") } else { ("(?:", ")") };
            group(open, std::slice::from_ref(&repetition.sub), "", &format!("{close}{count}"))
        }
        HirKind::Literal(bytes) => bytes.0.iter().try_for_each(|byte| write!(out, "\\x{byte:02x}")).ok(),
        HirKind::Class(class) => {
            let bytes = match class {
                Class::Bytes(bytes) => bytes.clone(),
                Class::Unicode(chars) => chars.to_byte_class()?,
            };
            let ranges: String =
                bytes.iter().map(|range| format!("\\x{:02x}-\\x{:02x}", range.start(), range.end())).collect();
            write!(out, "[{}]", Some(ranges).filter(|ranges| !ranges.is_empty())?).ok()
        }
        HirKind::Look(Look::Start) => write!(out, "\\A").ok(),
        HirKind::Look(Look::End) => write!(out, "\\z").ok(),
        HirKind::Look(Look::WordAscii) => write!(out, "\\b").ok(),
        HirKind::Look(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn patterns() -> impl Strategy<Value = String> {
        let atom = prop::sample::select(vec![
            "a", "b", "ab", ".", r"\d", r"\w", r"\S", "[^a]", " ", "^", "$", r"\b", "(?i:A)",
        ]);
        atom.prop_map(str::to_owned).prop_recursive(4, 24, 3, |inner| {
            let form = prop::sample::select(vec![
                "XY",
                "XY",
                "(X)Y",
                "(X|Y)",
                "(?:X)*Y",
                "(X)+Y",
                "(X)?Y",
                "(X)+?Y",
                "(?:X){1,2}(Y)",
            ]);
            (form, inner.clone(), inner).prop_map(|(form, x, y)| form.replace('X', &x).replace('Y', &y))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn finds_the_groups_that_the_regex_crate_finds(pattern in patterns(), texts in prop::collection::vec("[abA1 \n]{0,12}", 8)) {
            let regex = regex::Regex::new(&pattern).unwrap();
            let Some(mut backtracker) = Backtracker::new(&pattern, regex.captures_len()) else { return Ok(()) };
            for text in &texts {
                let want = regex.captures(text).map(|groups| groups.iter().map(|group| group.map(|g| (g.start(), g.end()))).collect::<Vec<_>>());
                let Some(is_found) = backtracker.search(text) else { continue };
                prop_assert_eq!(is_found.then(|| (0..regex.captures_len()).map(|i| backtracker.group(i)).collect()), want, "{:?}", text);
            }
        }
    }

    #[test]
    fn gives_up_on_a_pattern_that_explodes() {
        assert_eq!(Backtracker::new("^(a+)+$", 2).unwrap().search(&format!("{}b", "a".repeat(60))), None);
    }
}
