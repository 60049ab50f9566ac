//! Random scripts. Most expressions have the type that their place wants, and a few have not.

use std::collections::VecDeque;
use std::convert::Infallible;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng, TryRng};

const TYPES: [char; 7] = ['i', 'f', 'b', 's', 'a', 'g', 'm'];

/// Takes one byte for each choice while there are some, so that a fuzzer can steer, and then random numbers.
struct Choices(VecDeque<u8>, Xoshiro256PlusPlus);

impl TryRng for Choices {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|bits| (bits >> 32) as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0.pop_front().map_or_else(|| self.1.try_next_u64(), |byte| Ok(u64::from_le_bytes([byte; 8])))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.1.try_fill_bytes(bytes)
    }
}

pub struct Generator {
    chance: Choices,
    /// Each variable in sight, with its type and whether it may be changed.
    variables: Vec<(String, char, bool)>,
    seed: u64,
    /// It keeps to what stock Rhai has the same rules for.
    is_stock: bool,
}

impl Generator {
    pub fn new(seed: u64, choices: &[u8]) -> Self {
        let chance = Choices(choices.to_vec().into(), Xoshiro256PlusPlus::seed_from_u64(seed));
        Self { chance, variables: Vec::new(), seed, is_stock: false }
    }

    /// The lines of one section of `forms.txt`.
    fn section(&self, title: &str) -> Vec<&'static str> {
        let lines =
            include_str!("forms.txt").lines().skip_while(|line| line.strip_prefix("## ") != Some(title)).skip(1);
        let usable = lines.take_while(|line| !line.is_empty()).filter(|line| !(self.is_stock && line.starts_with('~')));
        usable.map(|line| line.trim_start_matches('~')).collect()
    }

    fn one_of(&mut self, section: &str, kind: char) -> &'static str {
        self.pick(&self.section(&format!("{section} {kind}")))
    }

    fn prelude(&self) -> String {
        self.section("prelude").join("\n") + "\n"
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.chance).unwrap()
    }

    fn variable(&mut self, kind: char, must_change: bool) -> Option<String> {
        let latest =
            |name: &String| self.variables.iter().rev().find(|(other, ..)| other == name).map(|(_, kind, _)| *kind);
        let fitting: Vec<_> = self
            .variables
            .iter()
            .filter(|(name, _, changes)| latest(name) == Some(kind) && (*changes || !must_change))
            .collect();
        fitting.choose(&mut self.chance).map(|(name, ..)| name.clone())
    }

    fn expr(&mut self, kind: char, depth: u32) -> String {
        let is_any = kind == 'x' || (!self.is_stock && self.chance.random_ratio(1, 150));
        // Stock Rhai prints a map's fields in another order.
        let kinds = &['i', 'f', 'b', 's', 'a', 'g', 'x', 'm'][..8 - usize::from(self.is_stock)];
        let kind = if is_any { self.pick(kinds) } else { kind };
        if depth == 0 || kind == 'x' || self.chance.random_ratio(1, 4) {
            let variable = self.variable(kind, false).filter(|_| self.chance.random_ratio(2, 3));
            return variable.unwrap_or_else(|| format!("({})", self.one_of("leaves", kind)));
        }
        let form = if self.chance.random_ratio(1, 7) { self.one_of("forms", 't') } else { self.one_of("forms", kind) };
        self.fill(&form.replace("%t", &format!("%{kind}")), depth - 1)
    }

    fn fill(&mut self, form: &str, depth: u32) -> String {
        let (mut out, mut letters, outer) = (String::new(), form.chars(), self.variables.len());
        while let Some(letter) = letters.next() {
            let Some(code) = (letter == '%').then(|| letters.next().unwrap()) else {
                out.push(letter);
                continue;
            };
            match code {
                '%' => out.push('%'),
                '<' => self.variables.push(("v".to_owned(), letters.next().unwrap(), false)),
                '=' => self.variables.push(("w".to_owned(), 'i', false)),
                '>' => self.variables.truncate(outer),
                '_' => {
                    let statement = if depth == 0 { "%I += 1;" } else { self.one_of("forms", '_') };
                    out += self.fill(statement, depth.saturating_sub(1)).as_str();
                }
                _ if code.is_uppercase() => out += self.variable(code.to_ascii_lowercase(), true).unwrap().as_str(),
                _ => out += self.expr(code, depth).as_str(),
            }
        }
        out
    }

    /// Declares a variable of each type.
    fn declarations(&mut self) -> String {
        let declare = |kind| {
            let value = self.expr(kind, 0);
            self.variables.push((format!("{kind}1"), kind, true));
            format!("let {kind}1 = {value}; ")
        };
        TYPES.map(declare).concat()
    }

    /// A closure with a variable of each type, some statements, and then `result`.
    fn closure(&mut self, params: &[(&str, char)], result: &str) -> String {
        self.variables = params.iter().map(|(name, kind)| ((*name).to_owned(), *kind, true)).collect();
        let body = self.declarations();
        let depth = self.chance.random_range(1..=3);
        let statements = "\n  %_".repeat(self.chance.random_range(0..3));
        let names: Vec<_> = params.iter().map(|(name, _)| *name).collect();
        format!(
            "capture(|{}| {{ {body}{} }});\n",
            names.join(", "),
            self.fill(&format!("{statements}\n  ; {result}"), depth)
        )
    }

    fn records(&mut self, kinds: &[char]) -> String {
        self.variables.clear();
        let mut record = || {
            let parts: Vec<_> = kinds
                .iter()
                .map(|kind| {
                    let is_odd = self.chance.random_ratio(1, 10);
                    self.expr(if is_odd { 'x' } else { *kind }, 0)
                })
                .collect();
            if let [only] = parts.as_slice() { only.clone() } else { format!("[{}]", parts.join(", ")) }
        };
        format!("[{}]", [(); 6].map(|()| record()).join(", "))
    }

    /// A `map`, and then a closure for the step that the seed chooses: `filter`, `flatMap`, `keyBy` or `mapValues`.
    pub fn steps(&mut self) -> String {
        let [first, second, middle] = [(); 3].map(|()| self.pick(&TYPES));
        let params = &[("x", first), ("y", second)][..self.chance.random_range(1..=2)];
        let map =
            self.closure(params, &if self.seed % 4 == 3 { format!("[%x, %{middle}]") } else { format!("%{middle}") });
        let next = self
            .closure(&[("x", middle)], ["%b", "%a", "%x", "[%x, i1, f1, b1, s1, a1, g1, m1]"][self.seed as usize % 4]);
        [
            self.prelude(),
            format!("{map}{next}{}", self.records(&params.iter().map(|(_, kind)| *kind).collect::<Vec<_>>())),
        ]
        .concat()
    }

    /// A closure `f` and its `records`. It draws no random numbers, since tasks have streams of their own.
    pub fn function(&mut self) -> String {
        let kind = self.pick(&TYPES);
        let f = self.closure(&[("x", kind)], "[%x, i1, f1, b1, s1, a1, g1, m1]").replacen("capture(", "let f = (", 1);
        [
            self.prelude(),
            format!("{}let records = {}; capture(f); records", f.replace("rand()", "0.5"), self.records(&[kind])),
        ]
        .concat()
    }

    /// Top-level statements, most of them in loops.
    pub fn program(&mut self) -> String {
        let declarations = self.declarations();
        let statement = |_| {
            let (form, depth) = (
                self.pick(&["%_", "for turn in 0..3 { %_ %_ }", "for (v, i) in %a { %<iif i > 3 { break; } %_%> }"]),
                self.chance.random_range(1..=3),
            );
            self.fill(form, depth) + "\n"
        };
        let statements: String = (0..3).map(statement).collect();
        [self.prelude(), format!("{declarations}\n{statements}")].concat()
    }

    /// A program that ends by printing its variables.
    pub fn stock_program(&mut self) -> String {
        self.is_stock = true;
        self.program() + "; print([i1, f1, b1, s1, a1, g1, m1.len(), m1.get(\"a\")]);"
    }

    /// A closure that goes through a partition in the ways that need it only in pieces.
    pub fn partition(&mut self) -> String {
        let kind = self.pick(&TYPES);
        let each = self.closure(&[("x", kind)], "%x").replacen("capture(", "let each = (", 1);
        let body = self.pick(&[
            "rows.map(each)",
            "[rows.len(), rows.len, rows.is_empty(), rows[0], rows.find(|x| each.call(x) == ())]",
            "rows.reduce(|all, x| [all, each.call(x)])",
            "let all = []; for (x, i) in rows { if i == 1 { continue } all.push(each.call(x)); if i > 3 { break } } all",
            "let last; for x in rows { for y in rows { try { last = [x, each.call(y)] } catch { } } } last",
        ]);
        [self.prelude(), format!("capture(|rows| {{ {each} {body} }});\n{}", self.records(&[kind]))].concat()
    }

    pub fn fold(&mut self) -> String {
        let kind = self.pick(&['i', 'f', 's', 'a', 'g', 'm']);
        let result = self
            .pick(&[
                "x",
                "x + y",
                "if %b { x } else { y }",
                "%t",
                "x + %t",
                "[x[0] + y[0], y[-1]]",
                "#{a: y.a, b: [x.a]}",
            ])
            .replace("%t", &format!("%{kind}"));
        [self.prelude(), format!("{}{}", self.closure(&[("x", kind), ("y", kind)], &result), self.records(&[kind]))]
            .concat()
    }
}
