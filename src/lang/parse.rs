//! From text to a tree: Rhai's parser does the work, and its AST is copied into our plainer form.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use rhai::{
    AST, ASTFlags, Dynamic, Engine, FnCallExpr, FnPtr, Position, RangeCase, ScriptFuncDef, ScriptFuncPayload, Stmt,
};

use super::tree::{Access, Arm, BinaryOp, Call, Expr, Function, Key, Kind, LogicOp, Name, Pattern, Style, UnaryOp};
use super::{ErrorKind, ScriptError, Site, SourceId, lines};
use crate::value::{Owned, Value};

/// How deeply code may nest, in the parser's levels: a bracket or block takes two to four.
pub const MAX_NESTING: usize = 2000;

static PARSER: LazyLock<Engine> = LazyLock::new(|| {
    let mut engine = Engine::new_raw();
    engine.set_optimization_level(rhai::OptimizationLevel::None).set_max_strings_interned(0);
    engine.set_max_expr_depths(MAX_NESTING, MAX_NESTING);
    engine
});

/// The statements and the `fn`s of a piece of text, not yet rewritten.
pub(super) struct Parsed {
    pub statements: Vec<Expr>,
    pub functions: Vec<Function>,
}

pub(super) fn parse(source: SourceId, text: &str, span: Range<usize>) -> Result<Parsed, ScriptError> {
    let prepared = lines::prepare(text.get(span.clone()).unwrap_or_default());
    let breaks = memchr::memchr_iter(b'\n', prepared.as_bytes()).map(|at| at + 1);
    let line_starts = std::iter::once(0).chain(breaks).collect();
    let places = Places { source, start: span.start, is_ascii: prepared.is_ascii(), text: &prepared, line_starts };
    let ast = PARSER.compile(&prepared).map_err(|error| {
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
    })
}

/// Turns Rhai's lines and columns into sites.
struct Places<'t> {
    source: SourceId,
    start: usize,
    text: &'t str,
    is_ascii: bool,
    line_starts: Vec<usize>,
}

impl Places<'_> {
    fn site(&self, position: Position) -> Site {
        let line_start = self.line_starts.get(position.line().unwrap_or(1) - 1).copied().unwrap_or(self.text.len());
        let (line, column) = (&self.text[line_start..], position.position().unwrap_or(1) - 1);
        let within = if self.is_ascii {
            column.min(line.len())
        } else {
            line.char_indices().nth(column).map_or(line.len(), |(at, _)| at)
        };
        Site { source: self.source, offset: (self.start + line_start + within) as u32 }
    }
}

type Lowered<T = Expr> = Result<T, ScriptError>;

struct Lowering<'t> {
    places: Places<'t>,
    ast: &'t AST,
}

fn constant(value: Value) -> Kind {
    Kind::Const(Owned::new(value))
}

fn qualified(namespace: &rhai::Namespace, name: &str) -> Name {
    // Top-level constants are visible in a `fn` by their plain names.
    if namespace.is_empty() || namespace.root() == "global" {
        name.into()
    } else {
        format!("{namespace}::{name}").into()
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
            id: 0,
            name: closure.is_none().then(|| def.name.as_str().into()),
            this_type: def.this_type.as_deref().map(Name::from),
            params: def.params.iter().skip(captures).map(|param| param.as_str().into()).collect(),
            body: self.block(body)?,
            site: self.places.site(position),
        })
    }

    fn statements(&self, statements: &[Stmt]) -> Lowered<Vec<Expr>> {
        let is_needed = |statement: &&Stmt| !matches!(statement, Stmt::Noop(_) | Stmt::Share(_) | Stmt::Export(..));
        statements.iter().filter(is_needed).map(|statement| self.statement(statement)).collect()
    }

    fn block(&self, block: &rhai::StmtBlock) -> Lowered {
        let mut statements = self.statements(block.statements())?;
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
                item: parts.0.as_str().into(),
                counter: parts.1.as_ref().map(|counter| counter.as_str().into()),
                over: self.boxed(&parts.2.expr)?,
                body: block(&parts.2.body)?,
            },
            Stmt::Var(parts, flags, _) => Kind::Let {
                name: parts.0.as_str().into(),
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
                    Some(error.1.as_str().into())
                } else {
                    None
                },
                handler: block(&flow.branch)?,
            },
            Stmt::BreakLoop(result, flags, _) if flags.contains(ASTFlags::BREAK) => Kind::Break(value(result)?),
            Stmt::BreakLoop(..) => Kind::Continue,
            Stmt::Return(result, flags, _) if flags.contains(ASTFlags::BREAK) => Kind::Throw(value(result)?),
            Stmt::Return(result, ..) => Kind::Return(value(result)?),
            Stmt::Import(parts, _) => Kind::Import { path: self.boxed(&parts.0)?, alias: parts.1.as_str().into() },
            _ => return Err(self.unsupported(position)),
        };
        Ok(self.node(kind, position))
    }

    /// Rhai tries the arms with an equal value, then those with a range, then `_`.
    fn arms(&self, switch: &rhai::SwitchCasesCollection) -> Lowered<Vec<Arm>> {
        let mut patterns: Vec<Vec<Pattern>> = vec![Vec::new(); switch.expressions.len()];
        let is_range = |value: &Dynamic| value.is::<Range<i64>>() || value.is::<std::ops::RangeInclusive<i64>>();
        for case in switch.cases.values().filter(|case| !is_range(&case.value)) {
            for arm in &case.blocks {
                patterns[*arm].push(Pattern::Equals(Owned::import(&case.value)?));
            }
        }
        for range in &switch.ranges {
            patterns[range.index()].push(match range {
                RangeCase::ExclusiveInt(r, _) => Pattern::Between { start: r.start, end: r.end, inclusive: false },
                RangeCase::InclusiveInt(r, _) => Pattern::Between { start: *r.start(), end: *r.end(), inclusive: true },
            });
        }
        let arms = switch.expressions.iter().zip(patterns).enumerate();
        arms.filter(|(index, (_, patterns))| !patterns.is_empty() || switch.def_case == Some(*index))
            .map(|(_, (arm, mut patterns))| {
                patterns.sort_by_key(|pattern| matches!(pattern, Pattern::Between { .. }));
                let is_guarded = !matches!(arm.lhs, rhai::Expr::BoolConstant(true, _));
                Ok(Arm {
                    patterns,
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
            Rhai::StringConstant(text, _) => constant(Value::str(text)),
            Rhai::Unit(_) => constant(Value::UNIT),
            Rhai::InterpolatedString(parts, _) => Kind::Template(self.all(parts)?),
            Rhai::Array(items, _) => Kind::Array(self.all(items)?),
            Rhai::Map(map, _) => {
                // The parser has already put the constant fields into a template.
                let (computed, template) = &**map;
                let fixed =
                    template.iter().filter(|(name, _)| !computed.iter().any(|(key, _)| key.as_str() == name.as_str()));
                let fixed = fixed.map(|(name, value)| Ok((name.as_str().into(), self.literal(value, position)?)));
                let computed = computed.iter().map(|(name, value)| Ok((name.as_str().into(), self.expr(value)?)));
                Kind::Map(fixed.chain(computed).collect::<Lowered<_>>()?)
            }
            Rhai::Variable(variable, ..) => Kind::Var(qualified(&variable.2, &variable.1)),
            Rhai::ThisPtr(_) => Kind::Var("this".into()),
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
        let range = |op, start, end| {
            let bound = |n| Box::new(self.node(constant(Value::int(n)), position));
            Kind::Binary(op, bound(start), bound(end))
        };
        let kind = if let Some(pointer) = value.read_lock::<FnPtr>() {
            return self.pointer(&pointer, 0, position);
        } else if let Ok(items) = value.as_array_ref() {
            Kind::Array(items.iter().map(|item| self.literal(item, position)).collect::<Lowered<_>>()?)
        } else if let Ok(map) = value.as_map_ref() {
            let fields = map.iter().map(|(name, value)| Ok((name.as_str().into(), self.literal(value, position)?)));
            Kind::Map(fields.collect::<Lowered<_>>()?)
        } else if let Some(r) = value.read_lock::<Range<i64>>() {
            range(BinaryOp::Range, r.start, r.end)
        } else if let Some(r) = value.read_lock::<std::ops::RangeInclusive<i64>>() {
            range(BinaryOp::RangeInclusive, *r.start(), *r.end())
        } else {
            Kind::Const(Owned::import(value)?)
        };
        Ok(self.node(kind, position))
    }

    fn pointer(&self, pointer: &FnPtr, captures: usize, position: Position) -> Lowered {
        let def = self.ast.iter_fn_def().find(|def| pointer.is_anonymous() && def.name == pointer.fn_name());
        let kind = match def {
            Some(def) => Kind::Lambda(Arc::new(self.function(def, Some((position, captures)))?)),
            None => {
                let args = vec![self.node(constant(Value::str(pointer.fn_name())), position)];
                Kind::Call(Box::new(Call { name: "Fn".into(), args, style: Style::Function }))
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
                Kind::Call(Box::new(Call { name: qualified(&call.namespace, name), args: self.all(args)?, style }))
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
        let kind = match member {
            _ if is_index => access(base, Key::Index(self.expr(member)?)),
            Rhai::Property(property, _) => access(base, Key::Field(property.2.as_str().into())),
            Rhai::MethodCall(call, _) => {
                let args = std::iter::once(base).chain(self.all(&call.args)?).collect();
                let style = if optional { Style::OptionalMethod } else { Style::Method };
                Kind::Call(Box::new(Call { name: call.name.as_str().into(), args, style }))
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
