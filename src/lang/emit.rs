//! From a tree back to Rhai text for the interpreter, with a table from positions there to sites in the source.
//!
//! Rhai's AST holds private hashes, so only its parser can build one.

use std::fmt::Write;
use std::sync::Arc;

use rhai::Position;

use super::access::{self, Link};
use super::functions::Functions;
use super::tree::{Access, Arm, Call, Expr, Function, Key, Kind, LogicOp, Pattern, Style, UnaryOp};
use super::{Site, compare, library};
use crate::value::{Value, View};

/// Rhai counts lines and columns in 16 bits each.
const LINE_WIDTH: usize = 2048;
const LAST_LINE: usize = 60_000;

/// Where all the text given to one engine came from. Each piece starts where the last one ended, so that a
/// position alone tells which piece an error is in.
#[derive(Default)]
pub(super) struct Positions {
    /// The line and column, from 0, at which each marked token starts.
    marks: Vec<((u16, u16), Site)>,
    line: usize,
    column: usize,
}

/// How far [`Positions`] had come.
pub(super) struct Checkpoint(usize, usize, usize);

impl Positions {
    /// The site of the token at `position`, unless it is in the library's own code.
    pub fn site(&self, position: Position) -> Option<Site> {
        let place = (position.line()? as u16 - 1, position.position().unwrap_or(1) as u16 - 1);
        let (_, site) = self.marks.get(self.marks.partition_point(|(mark, _)| *mark <= place).checked_sub(1)?)?;
        site.is_in_source().then_some(*site)
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.marks.len(), self.line, self.column)
    }

    /// Forgets text that cannot run again.
    pub fn rewind(&mut self, Checkpoint(marks, line, column): Checkpoint) {
        if marks <= self.marks.len() {
            self.marks.truncate(marks);
            (self.line, self.column) = (line, column);
        }
    }
}

/// Text for Rhai's parser. Each closure in it starts with a statement that is its position in `closures`.
pub(super) struct Emitted {
    pub text: String,
    pub closures: Vec<Arc<Function>>,
}

pub(super) struct Emitter<'e> {
    out: Emitted,
    positions: &'e mut Positions,
    functions: &'e Functions,
    temporaries: usize,
}

/// A literal for a constant, in ASCII, so that bytes are columns.
fn literal(value: Value) -> String {
    let escaped = |c: char| match c {
        ' '..='~' if !matches!(c, '"' | '\'' | '\\') => c.to_string(),
        _ => format!("\\U{:08x}", c as u32),
    };
    match value.view() {
        View::Float(x) if x.is_infinite() => format!("{}1e999", if x < 0.0 { "-" } else { "" }),
        View::Char(c) => format!("'{}'", escaped(c)),
        View::Str(text) => format!("\"{}\"", text.chars().map(escaped).collect::<String>()),
        View::Array(items) => format!("[{}]", items.iter().map(|item| literal(*item)).collect::<Vec<_>>().join(",")),
        View::Map(fields) => {
            format!(
                "#{{{}}}",
                fields.iter().map(|(k, v)| format!("{}:{}", literal(k), literal(v))).collect::<Vec<_>>().join(",")
            )
        }
        _ => format!("{value:?}"),
    }
}

/// Whether it makes no difference when this is evaluated, or how often.
fn is_inert(expr: &Expr) -> bool {
    matches!(expr.kind, Kind::Const(_) | Kind::Var(_))
}

/// The links of a place, each with the text that gives its key.
type Keys<'t> = Vec<(&'t Access, Site, String)>;

impl<'e> Emitter<'e> {
    pub fn new(positions: &'e mut Positions, functions: &'e Functions) -> Self {
        if positions.line > LAST_LINE {
            *positions = Positions::default();
        }
        let text = "\n".repeat(positions.line) + " ".repeat(positions.column).as_str();
        Self { out: Emitted { text, closures: Vec::new() }, positions, functions, temporaries: 0 }
    }

    pub fn finish(self) -> Emitted {
        self.out
    }

    fn put(&mut self, text: &str) {
        self.out.text.push_str(text);
        self.positions.column += text.len();
    }

    /// Writes a token that errors may point to.
    fn mark(&mut self, site: Site, token: &str) {
        if self.positions.column > LINE_WIDTH {
            self.out.text.push('\n');
            (self.positions.line, self.positions.column) = (self.positions.line + 1, 0);
        }
        self.positions.marks.push(((self.positions.line as u16, self.positions.column as u16), site));
        self.put(token);
    }

    fn list<T>(&mut self, open: &str, items: impl IntoIterator<Item = T>, close: &str, write: impl Fn(&mut Self, T)) {
        self.put(open);
        for (i, item) in items.into_iter().enumerate() {
            self.put(if i == 0 { "" } else { "," });
            write(self, item);
        }
        self.put(close);
    }

    /// Writes `let NAME = ...;` and gives the name.
    fn temporary(&mut self, value: impl FnOnce(&mut Self)) -> String {
        self.temporaries += 1;
        let name = format!("__t{}", self.temporaries);
        self.put(&format!("let {name}="));
        value(self);
        self.put(";");
        name
    }

    /// Evaluates `expr` now, and gives text that stands for its value.
    fn hold(&mut self, expr: &Expr) -> String {
        match &expr.kind {
            Kind::Const(value) => literal(value.get()),
            _ => self.temporary(|this| this.expr(expr)),
        }
    }

    pub fn function(&mut self, function: &Function) {
        let this_type = function.this_type.as_ref().map(|name| literal(Value::str(name)) + ".").unwrap_or_default();
        let name = function.name.as_deref().unwrap_or_default();
        self.mark(function.site, &format!("fn {this_type}{name}({})", function.params.join(",")));
        self.block(&function.body);
    }

    fn block(&mut self, expr: &Expr) {
        self.mark(expr.site, "{");
        match &expr.kind {
            Kind::Block(statements) => statements.iter().for_each(|statement| self.statement(statement)),
            _ => self.statement(expr),
        }
        self.put("}");
    }

    pub fn statement(&mut self, expr: &Expr) {
        match &expr.kind {
            Kind::Let { name, value, is_const } => {
                self.mark(expr.site, &format!("{} {name}=", if *is_const { "const" } else { "let" }));
                self.expr(value);
            }
            Kind::Assign { target, op, value } => {
                let operator = format!("{}= ", op.map_or("", |op| op.symbol()));
                if let Kind::Var(name) = &target.kind {
                    self.mark(target.site, &format!("{name} "));
                    self.mark(expr.site, &operator);
                    self.expr(value);
                } else {
                    self.assign_within(target, op.is_some(), (&operator, expr.site), value);
                }
            }
            Kind::Break(value) => self.keyword("break ", expr.site, value),
            Kind::Return(value) => self.keyword("return ", expr.site, value),
            Kind::Throw(value) => self.keyword("throw ", expr.site, value),
            Kind::Continue => self.put("continue"),
            Kind::Import { path, alias } => {
                self.keyword("import ", expr.site, path);
                self.put(&if alias.is_empty() { String::new() } else { format!(" as {alias}") });
            }
            _ => self.expr(expr),
        }
        self.put(";");
    }

    fn keyword(&mut self, keyword: &str, site: Site, operand: &Expr) {
        self.mark(site, keyword);
        self.expr(operand);
    }

    /// A condition. Anything but a bool is our error, which shows the value.
    fn test(&mut self, test: &Expr) {
        match &test.kind {
            Kind::Binary(op, ..) if op.is_comparison() => self.expr(test),
            Kind::Logic(LogicOp::And | LogicOp::Or, ..) | Kind::Unary(UnaryOp::Not, _) => self.expr(test),
            Kind::Const(value) if value.get().as_bool().is_some() => self.expr(test),
            _ => self.apply(library::CONDITION, test.site, [test]),
        }
    }

    fn apply<'t>(&mut self, name: &str, site: Site, args: impl IntoIterator<Item = &'t Expr>) {
        self.mark(site, name);
        self.list("(", args, ")", Self::expr);
    }

    pub fn expr(&mut self, expr: &Expr) {
        let site = expr.site;
        match &expr.kind {
            Kind::Var(name) => return self.mark(site, name),
            Kind::Binary(op, left, right) if op.is_comparison() => {
                // Rhai reads a variable that is a call's first argument last, so one that may change is copied first.
                let copy = may_change(right, left).then(|| Expr { kind: Kind::Block(vec![(**left).clone()]), site });
                return self.apply(compare::function_name(*op), site, [copy.as_ref().unwrap_or(left), right]);
            }
            _ => self.put("("),
        }
        match &expr.kind {
            Kind::Const(value) => self.mark(site, &literal(value.get())),
            Kind::Array(items) => self.list("[", items, "]", Self::expr),
            Kind::Map(fields) => self.list("#{", fields, "}", |this, (name, value)| {
                this.put(&(literal(Value::str(name)) + ":"));
                this.expr(value);
            }),
            Kind::Template(parts) => {
                self.put("`");
                for part in parts {
                    self.put("${");
                    self.statement(part);
                    self.put("}");
                }
                self.put("`");
            }
            Kind::Lambda(function) => {
                self.mark(site, &format!("|{}|{{{};", function.params.join(","), self.out.closures.len()));
                self.out.closures.push(function.clone());
                self.block(&function.body);
                self.put("}");
            }
            Kind::Unary(op, operand) => {
                // The block keeps the parser from folding a literal, which it does without our errors.
                self.mark(site, op.symbol());
                self.block(operand);
            }
            Kind::Binary(op, left, right) => {
                self.expr(left);
                self.put(" ");
                self.keyword(&format!("{} ", op.symbol()), site, right);
            }
            Kind::Logic(LogicOp::Coalesce, left, right) => {
                self.expr(left);
                self.keyword(" ?? ", site, right);
            }
            Kind::Logic(op, left, right) => {
                self.test(left);
                self.put(if *op == LogicOp::And { " && " } else { " || " });
                self.test(right);
            }
            Kind::Access(_) => self.read(expr),
            Kind::Call(call) if call.is_method() => self.method(call, site),
            Kind::Call(call) => {
                let bang = if call.style == Style::InCallersScope { "!" } else { "" };
                let name = library::renamed(&call.name, call.args.len()).unwrap_or(&call.name);
                self.apply(&format!("{name}{bang}"), site, &call.args);
            }
            _ => self.control(expr),
        }
        self.put(")");
    }

    fn control(&mut self, expr: &Expr) {
        match &expr.kind {
            Kind::If { test, then, otherwise } => {
                self.put("if ");
                self.test(test);
                self.block(then);
                self.put("else");
                self.block(otherwise);
            }
            Kind::Switch { subject, arms } => {
                self.keyword("switch ", expr.site, subject);
                self.list("{", arms, "}", Self::arm);
            }
            Kind::While { test, body } => {
                self.mark(expr.site, "while ");
                self.test(test);
                self.block(body);
            }
            Kind::DoWhile { body, test } => {
                self.mark(expr.site, "do");
                self.block(body);
                self.put("while ");
                self.test(test);
            }
            Kind::For { item, counter, over, body } => {
                self.mark(
                    expr.site,
                    &match counter {
                        Some(counter) => format!("for ({item},{counter}) in ("),
                        None => format!("for {item} in ("),
                    },
                );
                self.block(over);
                self.put(")");
                self.block(body);
            }
            Kind::Try { body, error, handler } => {
                self.put("{");
                let result = self.temporary(|this| this.put("()"));
                self.put(&format!("try{{{result}="));
                self.block(body);
                self.put(&match error {
                    Some(error) => format!("}}catch({error}){{{error}={}({error});{result}=", library::CAUGHT),
                    None => format!("}}catch{{{result}="),
                });
                self.block(handler);
                self.put(&format!("}} {result}}}"));
            }
            _ => self.block(expr),
        }
    }

    fn arm(&mut self, arm: &Arm) {
        let patterns = arm.patterns.iter().map(|pattern| match pattern {
            Pattern::Equals(value) => literal(value.get()),
            Pattern::Between { start, end, inclusive } => {
                format!("{start} ..{} {end}", if *inclusive { "=" } else { "" })
            }
        });
        self.put(&if arm.patterns.is_empty() { "_".to_owned() } else { patterns.collect::<Vec<_>>().join(" | ") });
        if let Some(guard) = &arm.guard {
            self.put(" if ");
            self.test(guard);
        }
        self.put("=>");
        self.block(&arm.body);
    }

    /// Evaluates the indexes of a path, and gives its root and its links.
    fn keys<'t>(&mut self, path: &'t Expr) -> (String, Keys<'t>) {
        let (root, links) = path.path();
        let root = match &root.kind {
            Kind::Var(name) => name.to_string(),
            _ => self.temporary(|this| this.expr(root)),
        };
        let key = |(access, site): (&'t Access, Site)| match &access.key {
            Key::Field(name) => (access, site, literal(Value::str(name))),
            Key::Index(Expr { kind: Kind::Var(name), .. }) => (access, site, name.to_string()),
            Key::Index(index) => (access, site, self.hold(index)),
        };
        (root, links.into_iter().map(key).collect())
    }

    /// Calls one of the functions that follow a path from a variable without copying what they pass through.
    fn follow(&mut self, function: &str, path: &Expr, root: &str, keys: &Keys) {
        self.mark(path.path().0.site, &format!("{root}."));
        self.mark(path.site, function);
        self.list("([", keys, "])", |this, (access, site, key)| {
            this.mark(*site, &format!("{key},{}", Link::of(access, *site).encode()));
        });
    }

    /// The path as Rhai's own chain, which can be changed.
    fn place(&mut self, root: &str, keys: &Keys) {
        let mut text = root.to_owned();
        for (access, _, key) in keys {
            let _ = match &access.key {
                Key::Field(name) => write!(text, ".{name}"),
                Key::Index(_) => write!(text, "[{key}]"),
            };
        }
        self.put(&text);
    }

    fn read(&mut self, path: &Expr) {
        self.put("{");
        let (root, keys) = self.keys(path);
        self.follow(access::READ, path, &root, &keys);
        self.put("}");
    }

    fn assign_within(&mut self, target: &Expr, must_exist: bool, (operator, site): (&str, Site), value: &Expr) {
        self.put("{");
        let value = self.hold(value);
        let (root, keys) = self.keys(target);
        self.follow(if must_exist { access::CHECK } else { access::CHECK_NEW }, target, &root, &keys);
        self.put(";");
        self.mark(target.site, "");
        self.place(&root, &keys);
        self.put(" ");
        self.mark(site, operator);
        self.put(&format!("{value}}}"));
    }

    /// Rhai evaluates every argument of a chain before its first call, which would misnumber RDDs.
    /// So each call gets a chain of its own.
    fn method(&mut self, call: &Call, site: Site) {
        let Some((receiver, args)) = call.args.split_first() else { return };
        self.put("{");
        match &receiver.kind {
            Kind::Access(_) if receiver.place_root().is_some() => {
                let (root, keys) = self.keys(receiver);
                let computed = self.temporary(|this| this.follow(access::PROBE, receiver, &root, &keys));
                let mut held = Vec::new();
                for arg in args {
                    let name = if is_inert(arg) { None } else { Some(self.hold(arg)) };
                    held.push(name.map_or_else(|| arg.clone(), |name| Expr { kind: Kind::Var(name.into()), site }));
                }
                self.put(&format!("if {computed}==(){{"));
                self.place(&root, &keys);
                self.invoke(call, site, &held);
                self.put(&format!("}}else{{{computed}[0]"));
                self.invoke(call, site, &held);
                self.put("}");
            }
            Kind::Var(_) => {
                self.expr(receiver);
                self.invoke(call, site, args);
            }
            _ => {
                let value = self.temporary(|this| this.expr(receiver));
                self.put(&value);
                self.invoke(call, site, args);
            }
        }
        self.put("}");
    }

    fn invoke(&mut self, call: &Call, site: Site, args: &[Expr]) {
        self.put(if call.style == Style::OptionalMethod { "?." } else { "." });
        if self.functions.would_wrongly_hide(call) {
            self.mark(site, library::METHOD);
            self.list(&format!("({},[", literal(Value::str(&call.name))), args, "])", Self::expr);
        } else {
            self.apply(&call.name, site, args);
        }
    }
}

/// Whether `operand` is a variable that running `code` might change.
fn may_change(code: &Expr, operand: &Expr) -> bool {
    let Kind::Var(name) = &operand.kind else { return false };
    code.any(|expr| match &expr.kind {
        Kind::Assign { target, .. } => target.place_root() == Some(name),
        Kind::Call(call) => call.args.first().and_then(Expr::place_root) == Some(name),
        _ => false,
    })
}
