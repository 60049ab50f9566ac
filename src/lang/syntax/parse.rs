//! From text to a tree: Rhai's parser does the work, and its AST is copied into our plainer form.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use rhai::{
    AST, ASTFlags, Dynamic, Engine, FnCallExpr, FnPtr, Position, RangeCase, ScriptFuncDef, ScriptFuncPayload, Stmt,
};

use super::disguise::Written;
use super::lines::Prepared;
use super::tree::{
    Access, Arm, BinaryOp, Call, Case, Expr, Function, Key, Kind, Location, LogicOp, Pattern, Style, UnaryOp, Var,
};
use super::{Constant, Name};
use crate::lang::runtime::stock::{as_range, as_scalar};
use crate::lang::{ErrorKind, ScriptError, Site, Source, SourceId};
use crate::value::{Arena, IntRange, Value};

/// How deeply code may nest, in the parser's levels: a bracket or block takes two to four.
pub const MAX_NESTING: usize = 2000;

static PARSER: LazyLock<Engine> = LazyLock::new(|| {
    let mut engine = Engine::new_raw();
    engine.set_optimization_level(rhai::OptimizationLevel::None).set_max_strings_interned(0);
    engine.set_max_expr_depths(MAX_NESTING, MAX_NESTING);
    engine
});

/// The statements and the `fn`s of a piece of text, before the rules are applied.
pub struct Parsed {
    pub statements: Vec<Expr>,
    pub functions: Vec<Function>,
    /// The variables that it exports, each with the name that importers use.
    pub exports: Vec<(Name, Name)>,
}

/// Where parsed code is said to stand.
#[derive(Clone, Copy)]
pub enum Sites<'s> {
    /// In this source, which is the text.
    In(SourceId, &'s Source),
    /// All at one site, as with `eval`.
    At(Site),
    /// Nowhere, so that errors are the caller's.
    Library,
}

pub fn parse(sites: Sites, text: &str, span: Range<usize>) -> Result<Parsed, ScriptError> {
    let prepared = Prepared::new(text.get(span.clone()).unwrap_or_default());
    let breaks = memchr::memchr_iter(b'\n', prepared.text.as_bytes()).map(|at| at + 1);
    let line_starts = std::iter::once(0).chain(breaks).collect();
    let places =
        Places { sites, start: span.start, is_ascii: prepared.text.is_ascii(), prepared: &prepared, line_starts };
    let ast = PARSER.compile(&prepared.text).map_err(|error| {
        let failure = ScriptError::of(ErrorKind::Syntax, error.0.to_string()).at(places.site(error.1));
        match *error.0 {
            rhai::ParseErrorType::ExprTooDeep => {
                failure.help("code nests at most about 500 deep; name its parts with `let`")
            }
            _ => failure,
        }
    })?;
    let lowering = Lowering { places, ast: &ast };
    let named = ast.iter_fn_def().filter(|def| rhai::is_valid_identifier(&def.name));
    Ok(Parsed {
        functions: named.map(|def| lowering.function(def, None)).collect::<Lowered<_>>()?,
        statements: lowering.statements(ast.statements())?,
        exports: ast.statements().iter().filter_map(export).collect(),
    })
}

fn export(statement: &Stmt) -> Option<(Name, Name)> {
    let (name, alias) = match statement {
        Stmt::Var(parts, flags, _) if flags.contains(ASTFlags::EXPORTED) => (&parts.0, &parts.0),
        Stmt::Export(names, _) => (&names.0, if names.1.as_str().is_empty() { &names.0 } else { &names.1 }),
        _ => return None,
    };
    Some((name.as_str().into(), alias.as_str().into()))
}

/// Turns Rhai's lines and columns into sites.
struct Places<'t> {
    sites: Sites<'t>,
    start: usize,
    prepared: &'t Prepared,
    is_ascii: bool,
    line_starts: Vec<usize>,
}

impl Places<'_> {
    /// The offset in the prepared text.
    fn offset(&self, position: Position) -> usize {
        let text = &self.prepared.text;
        let line_start = self.line_starts.get(position.line().unwrap_or(1) - 1).copied().unwrap_or(text.len());
        let (line, column) = (&text[line_start..], position.position().unwrap_or(1) - 1);
        line_start
            + if self.is_ascii {
                column.min(line.len())
            } else {
                line.char_indices().nth(column).map_or(line.len(), |(at, _)| at)
            }
    }

    fn site(&self, position: Position) -> Site {
        self.site_at(self.prepared.offset_in_source(self.offset(position)))
    }

    fn site_at(&self, offset: usize) -> Site {
        match self.sites {
            Sites::In(id, source) => source.site(id, self.start + offset),
            Sites::At(site) => site,
            Sites::Library => Site { offset: (self.start + offset) as u32, ..Site::default() },
        }
    }
}

type Lowered<T = Expr> = Result<T, ScriptError>;

struct Lowering<'t> {
    places: Places<'t>,
    ast: &'t AST,
}

fn constant(value: Value) -> Kind {
    Kind::Const(Constant::new(value).unwrap_or(Constant::UNIT))
}

/// The value of a literal whose items are all constants.
fn folded(kind: Kind) -> Kind {
    let value = |item: &Expr| if let Kind::Const(value) = item.kind { Some(value.get()) } else { None };
    let values = |items: &[Expr]| items.iter().map(value).collect::<Option<Vec<_>>>();
    let whole = match &kind {
        Kind::Array(items) => values(items).and_then(|items| Constant::new(Value::array(&items))),
        Kind::Map(keys, items) => values(items).and_then(|items| Constant::new(Arena::new().row(keys.0, &items))),
        _ => None,
    };
    whole.map_or(kind, Kind::Const)
}

/// `global::X` is just `X`, to be looked up among the constants.
fn qualified(namespace: &rhai::Namespace, name: &str) -> Name {
    if namespace.is_empty() || namespace.root() == "global" {
        name.into()
    } else {
        Name::new(&format!("{namespace}::{name}"))
    }
}

impl Lowering<'_> {
    fn node(&self, kind: Kind, position: Position) -> Expr {
        Expr { kind, site: self.places.site(position) }
    }

    fn unsupported(&self, position: Position) -> ScriptError {
        ScriptError::of(ErrorKind::Syntax, "this syntax is not supported").at(self.places.site(position))
    }

    /// `closure` holds a closure's position and the number of its parameters that are really captures.
    fn function(&self, def: &ScriptFuncDef, closure: Option<(Position, usize)>) -> Lowered<Function> {
        let ScriptFuncPayload::Statements(body) = &def.body else {
            return Err(self.unsupported(def.body.start_position()));
        };
        let (position, captures) = closure.unwrap_or((body.position(), 0));
        Ok(Function {
            name: closure.is_none().then(|| def.name.as_str().into()),
            this_type: def.this_type.as_deref().map(Name::from),
            is_private: def.access.is_private(),
            params: def.params.iter().skip(captures).map(|param| self.pattern(param)).collect(),
            body: self.block(body)?,
            site: self.places.site(position),
            ..Function::default()
        })
    }

    fn pattern(&self, name: &str) -> Pattern {
        fn lower(written: Written, places: &Places) -> Pattern {
            match written {
                Written::Name(name) => Pattern::Variable { name: Name::new(&name), slot: None },
                Written::Ignore => Pattern::Ignore,
                Written::Array(items, at) => {
                    Pattern::Array(items.into_iter().map(|item| lower(item, places)).collect(), places.site_at(at))
                }
            }
        }
        lower(self.places.prepared.disguises.pattern(name), &self.places)
    }

    /// A map literal. Its keys are still disguised, and so sort in the order written.
    fn map(&self, mut fields: Vec<(&str, Expr)>) -> Lowered<Kind> {
        fields.sort_by_key(|(key, _)| *key);
        let mut names = indexmap::IndexSet::new();
        for (key, _) in &fields {
            let (name, at) = self.places.prepared.disguises.key(key).unwrap_or((key, 0));
            if !names.insert(name.to_owned()) {
                let message = rhai::ParseErrorType::DuplicatedProperty(name.to_owned()).to_string();
                return Err(ScriptError::of(ErrorKind::Syntax, message).at(self.places.site_at(at)));
            }
        }
        Ok(folded(Kind::Map(Vec::from_iter(names).into(), fields.into_iter().map(|(_, value)| value).collect())))
    }

    fn statements(&self, statements: &[Stmt]) -> Lowered<Vec<Expr>> {
        let is_needed = |statement: &&Stmt| !matches!(statement, Stmt::Noop(_) | Stmt::Share(_) | Stmt::Export(..));
        statements.iter().filter(is_needed).map(|statement| self.statement(statement)).collect()
    }

    fn block(&self, block: &rhai::StmtBlock) -> Lowered {
        let mut statements = self.statements(block.statements())?;
        if let Some(Expr { kind: Kind::Call(last), .. }) = statements.last_mut() {
            let before_end = &self.places.prepared.text[..self.places.offset(block.end_position())];
            last.is_terminated |= before_end.trim_end().ends_with(';');
        }
        Ok(match statements.as_slice() {
            [only] if !matches!(only.kind, Kind::Let { .. } | Kind::Import { .. }) => statements.remove(0),
            _ => self.node(Kind::Block(statements), block.position()),
        })
    }

    fn boxed(&self, expr: &rhai::Expr) -> Lowered<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    fn all<'e>(&self, exprs: impl IntoIterator<Item = &'e rhai::Expr>) -> Lowered<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn statement(&self, statement: &Stmt) -> Lowered {
        let position = statement.position();
        let block = |block| self.block(block).map(Box::new);
        let value = |value: &Option<Box<rhai::Expr>>| match value {
            Some(value) => self.boxed(value),
            None => Ok(Box::new(Expr::unit(self.places.site(position)))),
        };
        let kind = match statement {
            Stmt::Expr(expr) => return self.expr(expr),
            Stmt::FnCall(call, _) => return self.call(call, position),
            Stmt::Block(inner) => return self.block(inner),
            Stmt::If(flow, _) => {
                Kind::If { test: self.boxed(&flow.expr)?, then: block(&flow.body)?, otherwise: block(&flow.branch)? }
            }
            Stmt::Switch(switch, _) => Kind::Switch { subject: self.boxed(&switch.0)?, arms: self.arms(&switch.1)? },
            Stmt::While(flow, _) => Kind::While { test: self.boxed(&flow.expr)?, body: block(&flow.body)? },
            Stmt::Do(flow, flags, _) => {
                let mut test = self.boxed(&flow.expr)?;
                if flags.contains(ASTFlags::NEGATED) {
                    test = Box::new(Expr { site: test.site, kind: Kind::Unary(UnaryOp::Not, test) });
                }
                Kind::DoWhile { body: block(&flow.body)?, test }
            }
            Stmt::For(parts, _) => Kind::For {
                item: Box::new(self.pattern(parts.0.as_str())),
                counter: Box::new(parts.1.as_ref().map_or(Pattern::Ignore, |counter| self.pattern(counter.as_str()))),
                over: self.boxed(&parts.2.expr)?,
                body: block(&parts.2.body)?,
            },
            Stmt::Var(parts, flags, _) => Kind::Let {
                pattern: self.pattern(parts.0.as_str()),
                value: self.boxed(&parts.1)?,
                is_const: flags.contains(ASTFlags::CONSTANT),
            },
            Stmt::Assignment(parts) => {
                let symbol = parts.0.get_op_assignment_info().map(|info| info.5);
                let op = BinaryOp::ALL.into_iter().find(|op| Some(op.symbol()) == symbol);
                Kind::Assign { target: self.boxed(&parts.1.lhs)?, op, value: self.boxed(&parts.1.rhs)? }
            }
            Stmt::TryCatch(flow, _) => Kind::Try {
                body: block(&flow.body)?,
                error: if let rhai::Expr::Variable(error, ..) = &flow.expr {
                    self.pattern(&error.1)
                } else {
                    Pattern::Ignore
                },
                handler: block(&flow.branch)?,
            },
            Stmt::BreakLoop(result, flags, _) if flags.contains(ASTFlags::BREAK) => Kind::Break(value(result)?),
            Stmt::BreakLoop(..) => Kind::Continue,
            Stmt::Return(result, flags, _) if flags.contains(ASTFlags::BREAK) => Kind::Throw(value(result)?),
            Stmt::Return(result, ..) => Kind::Return(value(result)?),
            Stmt::Import(parts, _) => Kind::Import {
                path: self.boxed(&parts.0)?,
                alias: Some(parts.1.as_str()).filter(|alias| !alias.is_empty()).map(Name::new),
            },
            _ => return Err(self.unsupported(position)),
        };
        Ok(self.node(kind, position))
    }

    /// Rhai tries the arms with an equal value, then those with a range, then `_`.
    fn arms(&self, switch: &rhai::SwitchCasesCollection) -> Lowered<Vec<Arm>> {
        let mut cases: Vec<Vec<Case>> = vec![Vec::new(); switch.expressions.len()];
        for case in switch.cases.values().filter(|case| as_range(&case.value).is_none()) {
            let position = case.blocks.first().map_or(Position::NONE, |arm| switch.expressions[*arm].rhs.position());
            let Kind::Const(value) = self.literal(&case.value, position)?.kind else {
                return Err(self.unsupported(position));
            };
            case.blocks.iter().for_each(|arm| cases[*arm].push(Case::Equals(value)));
        }
        for range in &switch.ranges {
            cases[range.index()].push(Case::Within(match range {
                RangeCase::ExclusiveInt(r, _) => IntRange::new(r.start, r.end, false),
                RangeCase::InclusiveInt(r, _) => IntRange::new(*r.start(), *r.end(), true),
            }));
        }
        let arms = switch.expressions.iter().zip(cases).enumerate();
        arms.filter(|(index, (_, cases))| !cases.is_empty() || switch.def_case == Some(*index))
            .map(|(_, (arm, cases))| {
                let is_guarded = !matches!(arm.lhs, rhai::Expr::BoolConstant(true, _));
                Ok(Arm {
                    cases,
                    guard: is_guarded.then(|| self.expr(&arm.lhs)).transpose()?,
                    body: self.expr(&arm.rhs)?,
                })
            })
            .collect()
    }

    fn expr(&self, expr: &rhai::Expr) -> Lowered {
        use rhai::Expr as Rhai;
        let position = expr.position();
        let kind = match expr {
            Rhai::DynamicConstant(value, _) => return self.literal(value, position),
            Rhai::BoolConstant(yes, _) => constant(Value::bool(*yes)),
            Rhai::IntegerConstant(n, _) => constant(Value::int(*n)),
            Rhai::FloatConstant(x, _) => constant(Value::float(**x)),
            Rhai::CharConstant(c, _) => constant(Value::char(*c)),
            Rhai::StringConstant(text, _) => Kind::Const(Constant::text(text)),
            Rhai::Unit(_) => constant(Value::UNIT),
            Rhai::InterpolatedString(parts, _) => {
                let mut parts = self.all(parts)?;
                parts.retain(|part| !matches!(part.kind, Kind::Const(text) if text.get().as_str() == Some("")));
                Kind::Template(parts)
            }
            Rhai::Array(items, _) => folded(Kind::Array(self.all(items)?)),
            Rhai::Map(map, _) => {
                // The parser has already put the constant fields into a template.
                let (computed, template) = &**map;
                let is_computed: hashbrown::HashSet<_> = computed.iter().map(|(key, _)| key.as_str()).collect();
                let fixed = template.iter().filter(|(name, _)| !is_computed.contains(name.as_str()));
                let fixed = fixed.map(|(name, value)| Ok((name.as_str(), self.literal(value, position)?)));
                let computed = computed.iter().map(|(name, value)| Ok((name.as_str(), self.expr(value)?)));
                self.map(fixed.chain(computed).collect::<Lowered<_>>()?)?
            }
            Rhai::Variable(variable, ..) => {
                let location = if variable.2.is_empty() { Location::Named } else { Location::Global };
                Kind::Var(Var::new(qualified(&variable.2, &variable.1), location))
            }
            Rhai::ThisPtr(_) => Kind::Var(Var::new("this".into(), Location::This)),
            Rhai::Stmt(block) => return self.block(block),
            Rhai::FnCall(call, _) => return self.call(call, position),
            Rhai::Dot(link, ..) | Rhai::Index(link, ..) => return self.chain(self.expr(&link.lhs)?, expr, false),
            Rhai::And(operands, _) => return self.logic(LogicOp::And, operands, position),
            Rhai::Or(operands, _) => return self.logic(LogicOp::Or, operands, position),
            Rhai::Coalesce(operands, _) => return self.logic(LogicOp::Coalesce, operands, position),
            _ => return Err(self.unsupported(position)),
        };
        Ok(self.node(kind, position))
    }

    fn logic(&self, op: LogicOp, operands: &[rhai::Expr], position: Position) -> Lowered {
        let join = |right, left| self.node(Kind::Logic(op, Box::new(left), Box::new(right)), position);
        self.all(operands)?.into_iter().rev().reduce(join).ok_or_else(|| self.unsupported(position))
    }

    /// A value that the parser worked out, as the literal that gives it.
    fn literal(&self, value: &Dynamic, position: Position) -> Lowered {
        let kind = if let Some(pointer) = value.read_lock::<FnPtr>() {
            return self.pointer(&pointer, 0, position);
        } else if let Ok(items) = value.as_array_ref() {
            folded(Kind::Array(items.iter().map(|item| self.literal(item, position)).collect::<Lowered<_>>()?))
        } else if let Ok(map) = value.as_map_ref() {
            let fields = map.iter().map(|(name, value)| Ok((name.as_str(), self.literal(value, position)?)));
            self.map(fields.collect::<Lowered<_>>()?)?
        } else if let Some(range) = as_range(value) {
            let op = if value.is::<Range<i64>>() { BinaryOp::Range } else { BinaryOp::RangeInclusive };
            let [start, end] = [range.start, range.end].map(|n| Box::new(self.node(constant(Value::int(n)), position)));
            Kind::Binary(op, start, end)
        } else if let Ok(text) = value.as_immutable_string_ref() {
            Kind::Const(Constant::text(&text))
        } else {
            constant(as_scalar(value).unwrap_or(Value::UNIT))
        };
        Ok(self.node(kind, position))
    }

    fn pointer(&self, pointer: &FnPtr, captures: usize, position: Position) -> Lowered {
        let def = self.ast.iter_fn_def().find(|def| pointer.is_anonymous() && def.name == pointer.fn_name());
        let kind = match def {
            Some(def) => Kind::Lambda(Arc::new(self.function(def, Some((position, captures)))?)),
            None => {
                let args = vec![self.node(Kind::Const(Constant::text(pointer.fn_name())), position)];
                Kind::Call(Box::new(Call::new("Fn".into(), args, Style::Function)))
            }
        };
        Ok(self.node(kind, position))
    }

    fn call(&self, call: &FnCallExpr, position: Position) -> Lowered {
        let name = call.name.as_str();
        let binary = BinaryOp::ALL.into_iter().find(|op| op.symbol() == name);
        let unary = UnaryOp::ALL.into_iter().find(|op| op.symbol() == name);
        // The parser spells a closure's captures as a `curry` that stands where the closure does.
        if let ("curry", [rhai::Expr::DynamicConstant(value, at), captures @ ..]) = (name, call.args.as_slice())
            && let Some(pointer) = value.read_lock::<FnPtr>().filter(|_| *at == position)
        {
            return self.pointer(&pointer, captures.len(), position);
        }
        let kind = match (call.args.as_slice(), unary, binary) {
            ([operand], Some(op), _) => Kind::Unary(op, self.boxed(operand)?),
            ([left, right], _, Some(op)) => Kind::Binary(op, self.boxed(left)?, self.boxed(right)?),
            (args, ..) => {
                let style = if call.capture_parent_scope { Style::InCallersScope } else { Style::Function };
                Kind::Call(Box::new(Call::new(qualified(&call.namespace, name), self.all(args)?, style)))
            }
        };
        Ok(self.node(kind, position))
    }

    /// Rhai nests `a.b[c].d()` to the right; ours nests to the left. After a `?.`, the rest is optional too.
    fn chain(&self, base: Expr, node: &rhai::Expr, optional: bool) -> Lowered {
        use rhai::Expr as Rhai;
        let (Rhai::Dot(link, flags, _) | Rhai::Index(link, flags, _)) = node else { return Ok(base) };
        let is_index = matches!(node, Rhai::Index(..));
        let optional = optional || flags.contains(ASTFlags::NEGATED);
        let (member, rest) = match &link.rhs {
            Rhai::Dot(next, ..) | Rhai::Index(next, ..) if !(is_index && flags.contains(ASTFlags::BREAK)) => {
                (&next.lhs, Some(&link.rhs))
            }
            last => (last, None),
        };
        let access = |base, key| Kind::Access(Box::new(Access { base, key, optional, lenient: false }));
        let field = |name: &str| Name::new(self.places.prepared.disguises.field(name));
        let kind = match member {
            _ if is_index => access(base, Key::Index(self.expr(member)?)),
            Rhai::Property(property, _) => access(base, Key::Field(field(&property.2))),
            Rhai::MethodCall(call, _) => {
                let args = std::iter::once(base).chain(self.all(&call.args)?).collect();
                let style = if optional { Style::OptionalMethod } else { Style::Method };
                Kind::Call(Box::new(Call::new(field(&call.name), args, style)))
            }
            _ => return Err(self.unsupported(member.position())),
        };
        let linked = self.node(kind, member.start_position());
        match rest {
            Some(rest) => self.chain(linked, rest, optional),
            None => Ok(linked),
        }
    }
}
