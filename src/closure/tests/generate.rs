//! Random scripts. Most expressions have the type that their place wants, and a few have not.

use std::collections::VecDeque;
use std::convert::Infallible;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng, TryRng};

/// A form is Rhai in which `%i`, `%f`, `%b`, `%s`, `%a`, `%m` and `%x` stand for an expression that is an int, a float,
/// a bool, text, an array of ints, a map, or anything. The capitals stand for a variable of that type that may be
/// changed, and `%_` for a statement. `%<t` declares `v` as a `t` until `%>`, and `%=` declares `w` as an int.
type Forms = &'static [&'static str];

const TYPES: [char; 6] = ['i', 'f', 'b', 's', 'a', 'm'];

fn leaves(kind: char) -> Forms {
    match kind {
        'i' => &[
            "0",
            "1",
            "2",
            "3",
            "-1",
            "7",
            "10",
            "-4",
            "64",
            "1",
            "2",
            "5",
            "LIMIT",
            "k",
            "3037000500",
            "9223372036854775807",
        ],
        'f' => &["0.0", "1.5", "-2.25", "1e-17", "1e300", "0.1", "2.0", "rate"],
        'b' => &["true", "false"],
        's' => &[
            r#""""#,
            r#""a""#,
            r#""a,b,,c""#,
            r#"" größe ""#,
            r#""日本 語""#,
            r#""12""#,
            r#""a rather longer text""#,
            "word",
        ],
        'a' => &["[]", "[1]", "[3, 1, 2]", "[5, 5, -1, 8]", "table"],
        'm' => &["#{a: 1, b: 2}", "#{a: 4}", "#{b: 0, a: -1, c: 9}", "row"],
        _ => &["()", "'c'", "'é'", r#"[1, "a"]"#, "[[1, 2], [3, 4]]", "dict", "(1..3)"],
    }
}

fn forms(kind: char) -> Forms {
    match kind {
        'i' => &[
            "(%i + %i)",
            "(%i - %i)",
            "(%i * %i)",
            "(%i / %i)",
            "(%i %% %i)",
            "(%i %% 3)",
            "(%i / 2)",
            "(%i ** 2)",
            "(%i << %i)",
            "(%i >> 1)",
            "(%i & %i)",
            "(%i | %i)",
            "(%i ^ %i)",
            "(-%i)",
            "abs(%i)",
            "min(%i, %i)",
            "%i.max(%i)",
            "%s.len()",
            "%s.len",
            "%a.len()",
            "%a[0]",
            "%a[-1]",
            "%a[%i]",
            "[%i, %i][1]",
            "%m.a",
            r#"%m["a"]"#,
            "(%m.z ?? %i)",
            "(%m[%s] ?? 0)",
            "(%m.get(%s) ?? 1)",
            "(%a.get(%i) ?? 2)",
            "#{p: %i, q: %x}.p",
            "%f.to_int()",
            "%a.sum()",
            "%a.max()",
            "(try_parse_int(%s) ?? 0)",
            "parse_int(%i.to_string())",
            "%s.index_of(%s)",
            "%a.index_of(%i)",
            "twice(%i)",
            "fact(%i %% 6)",
            "%i.plus(%i)",
            "shift.call(%i)",
            "(dict[%i] ?? -1)",
            "%a.reduce(%<i|v, w| %=%i%>, %i)",
            "(%a.reduce(|p, q| p - q) ?? 0)",
            "(%a.find(%<i|v| %b%>) ?? 3)",
            "%a.index_of(%<i|v| %b%>)",
            "(%A.pop() ?? 0)",
            "(%A.shift() ?? 0)",
            "%m.len()",
            "({ let f = %<i|v| %i%>; f.call(%i) })",
            "[%<i|v| %i%>, %<i|v| %i%>, shift][(%i %% 4).to_int()].call(%i)",
            "#{a: %<i|v| %i%>, b: shift}[if %b { \"a\" } else if %b { \"b\" } else { %s }].call(%i)",
            "[[%x, %<i|v| %i%>], [%i, shift]].map(|rule| [rule[0], %a.map(rule[1])]).len()",
            "({ let n = 0; for rule in [#{by: %i, f: shift}, #{by: 2, f: %<i|v| %i%>}] { n += rule.f.call(rule.by) } n })",
            "(%s.get(0) ?? 'x').to_int()",
            "(%m?.a ?? 0)",
            "(switch %x { 1 | 2 => %i, \"a\" => 1, () => 2, 3..8 if %b => 3, 'c' => 4, _ => %i })",
            "(loop { break %i })",
            "(1 to %i %% 5).map(%<i|v| %i%>).len()",
        ],
        'f' => &[
            "(%f + %f)",
            "(%f - %i)",
            "(%i * %f)",
            "(%f / %f)",
            "(%f %% %f)",
            "(%f ** 2)",
            "(-%f)",
            "%i.to_float()",
            "sqrt(%f)",
            "%f.abs()",
            "%f.floor()",
            "%f.round()",
            "round(%f, 1)",
            "max(%f, %i)",
            "min(%f, %f)",
            "ln(%f)",
            "%a.mean()",
            "rand()",
        ],
        'b' => &[
            "(%i < %i)",
            "(%i == %i)",
            "(%f >= %f)",
            "(%i != %f)",
            "(%f <= %i)",
            "(%s == %s)",
            "(%s < %s)",
            "(%a == %a)",
            "(%m != %m)",
            "(%x == ())",
            "(%b && %b)",
            "(%b || %b)",
            "(!%b)",
            "(%b == %b)",
            "(%i in %a)",
            "(%s in %m)",
            "(%i in 0..5)",
            "(%i !in dict)",
            "%s.contains(%s)",
            "%s.starts_with(%s)",
            "%s.contains(digits)",
            "%a.is_empty()",
            "%i.is_even()",
            "%a.some(%<i|v| %b%>)",
            "%a.all(%<i|v| %b%>)",
            "(%s[0] == 'a')",
        ],
        's' => &[
            "(%s + %s)",
            "(%s + %x + %i)",
            "(%f + %s)",
            "`${%x}-${%s}`",
            "%s.to_upper()",
            "%s.to_lower()",
            "%s.trim()",
            "%s.replace(%s, %s)",
            "%s.sub_string(%i, %i)",
            "%s.sub_string(1..%i)",
            "%s[0..%i]",
            "%s.split(\",\")[0]",
            "%s.split()[-1]",
            "%a.join(%s)",
            "%x.to_string()",
            "type_of(%x)",
            "%m.keys().join()",
            "%s.pad(3, '.')",
            "%m.to_json()",
            "%s.chars().filter(|c| c != 'a').join()",
            "%s.replace(regex(\"[a-c]\"), \"<$0>\")",
            "to_fixed(%f, 2)",
            "%i.to_binary()",
            "({ try { `${%x}` } catch (e) { `${e}` } })",
        ],
        'a' => &[
            "[%i, %i]",
            "[%i]",
            "(%a + %a)",
            "%a.map(%<i|v| %i%>)",
            "%a.map(|p, i| p + i)",
            "%a.filter(%<i|v| %b%>)",
            "%a.map(twice)",
            "%a.flat_map(%<i|v| %a%>)",
            "%a.sort()",
            "%a.sort(|p, q| q - p)",
            "%a.sort_by_key(%<i|v| %i%>)",
            "%a.reverse()",
            "%a.dedup()",
            "%a.take(%i)",
            "%a.extract(%i, %i)",
            "%m.values()",
            "%a.zip(%a, |p, q| p * q)",
            "[%a, %a][%i %% 2]",
            "%s.split(' ').map(|p| p.len())",
            "%a.order()",
            "%A.retain(%<i|v| %b%>)",
            "%a.map(|| this + 1)",
        ],
        _ => &[
            "#{a: %i, b: %i}",
            "#{b: %i, a: %i, c: 0}",
            "(%m + %m)",
            "%m.filter(|key, v| v > 0)",
            "%m.map(|key, v| v + 1)",
        ],
    }
}

/// Forms for any type, which `%t` stands for.
const GENERAL: Forms = &[
    "(if %b { %t } else { %t })",
    "({ %_ %t })",
    "({ try { %t } catch { %t } })",
    "({ print(%x); %t })",
    "[%t, %x][0]",
    "(%t ?? %t)",
];

const STATEMENTS: Forms = &[
    "%I = %i;",
    "%I += %i;",
    "%I *= %i;",
    "%I = %x;",
    "%F += %i;",
    "%F = %f;",
    "%B = %b;",
    "%B &= %b;",
    "%S += %x;",
    "%S = %s;",
    "%S.trim();",
    "%S.make_upper();",
    "%S.pop();",
    "%S[0] = 'z';",
    "%A.push(%i);",
    "%A = %a;",
    "%A += %a;",
    "%A += %i;",
    "%A.append(%a);",
    "%A[0] = %i;",
    "%A[%i] += %i;",
    "%A.insert(%i, %i);",
    "%A.remove(%i);",
    "%A.sort();",
    "%A.reverse();",
    "%A.clear();",
    "%A.truncate(%i);",
    "%A.grow(%i);",
    "push(%A, %i);",
    "%M.a = %i;",
    "%M[%s] = %i;",
    "%M.a += %i;",
    "%M.remove(%s);",
    "%M += %m;",
    "%M = %m;",
    "%M.set(%s, %i);",
    "if %b { %_ } else { %_ }",
    "if %b { %_ %_ }",
    "if %b { return %x; }",
    "if %b && %b { throw %x; }",
    "print(%x);",
    "try { %_ %_ } catch { %_ }",
    "for v in %a { %<i%_%> }",
    "for (v, i) in 0..(%i %% 4) { %<i%_ if %b { continue; } %_%> }",
    "for v in range(5, %i %% 7, -2) { %<i%_%> }",
    "for c in %s { %S += c; }",
    "{ let n = 0; while n < 3 { n += 1; %_ if %b { break; } } }",
    "{ let n = 0; do { n += 1; %_ } until n > 1; }",
    "%a.foreach(%<i|v| { %I += %i }%>);",
    "{ let grid = [%a, %a]; let first = grid[0]; grid[0].push(%i); let copy = grid; grid[0][0] = %i; print([grid, first, copy]); %A = grid[0]; }",
    "{ let by = #{}; for v in %a { let key = `k${v %% 2}`; if key in by { by[key].push(v) } else { by[key] = [v] } print(by.get(key)) } %x; print(by); }",
    "{ let old = %A; old.push(%i); let kept = [old, old]; old[0] = 9; print([kept, old]); }",
];

const PRELUDE: &str = r#"const LIMIT = 4; let k = 3; let rate = 0.5; let word = "ab 7"; let table = [4, 0, 6]; let row = #{a: 7, ab: 1};
let dict = [[1, 10], [2, 20]].to_dict(); let digits = regex("[0-9]"); let shift = |n| n + k;
fn twice(n) { n * 2 } fn fact(n) { if n <= 1 { return 1 } n * fact(n - 1) } fn plus(n) { this + n + LIMIT } fn grow(n) { this.push(n) }
"#;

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
}

impl Generator {
    pub fn new(seed: u64, choices: &[u8]) -> Self {
        let chance = Choices(choices.to_vec().into(), Xoshiro256PlusPlus::seed_from_u64(seed));
        Self { chance, variables: Vec::new(), seed }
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
        let is_any = kind == 'x' || self.chance.random_ratio(1, 150);
        let kind = if is_any { self.pick(&['i', 'f', 'b', 's', 'a', 'm', 'x']) } else { kind };
        if depth == 0 || kind == 'x' || self.chance.random_ratio(1, 4) {
            let variable = self.variable(kind, false).filter(|_| self.chance.random_ratio(2, 3));
            return variable.unwrap_or_else(|| format!("({})", self.pick(leaves(kind))));
        }
        let form = if self.chance.random_ratio(1, 7) { self.pick(GENERAL) } else { self.pick(forms(kind)) };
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
                    let statement = if depth == 0 { "%I += 1;" } else { self.pick(STATEMENTS) };
                    out += self.fill(statement, depth.saturating_sub(1)).as_str();
                }
                _ if code.is_uppercase() => out += self.variable(code.to_ascii_lowercase(), true).unwrap().as_str(),
                _ => out += self.expr(code, depth).as_str(),
            }
        }
        out
    }

    /// A closure with a variable of each type, some statements, and then `result`.
    fn closure(&mut self, params: &[(&str, char)], result: &str) -> String {
        self.variables = params.iter().map(|(name, kind)| ((*name).to_owned(), *kind, true)).collect();
        let mut body = String::new();
        for kind in TYPES {
            body += format!("let {kind}1 = {}; ", self.expr(kind, 0)).as_str();
            self.variables.push((format!("{kind}1"), kind, true));
        }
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
        let next =
            self.closure(&[("x", middle)], ["%b", "%a", "%x", "[%x, i1, f1, b1, s1, a1, m1]"][self.seed as usize % 4]);
        format!("{PRELUDE}{map}{next}{}", self.records(&params.iter().map(|(_, kind)| *kind).collect::<Vec<_>>()))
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
        format!("{PRELUDE}capture(|rows| {{ {each} {body} }});\n{}", self.records(&[kind]))
    }

    pub fn fold(&mut self) -> String {
        let kind = self.pick(&['i', 'f', 's', 'a', 'm']);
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
        format!("{PRELUDE}{}{}", self.closure(&[("x", kind), ("y", kind)], &result), self.records(&[kind]))
    }
}
