//! `import`. A module's `fn`s and constants join the session's under a prefix of its own, and again under the alias.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Completion, Statement};
use crate::lang::rules::{self, Namespace};
use crate::lang::runtime::{Caller, Functions, Module};
use crate::lang::syntax::tree::{Kind, Name, Usage};
use crate::lang::syntax::{Parsed, Sites, parse};
use crate::lang::{ScriptError, SourceId, Sources};
use crate::value::{Owned, Value};

/// The file that `import name` means at `caller`: the one beside the importing script, or in the working folder.
fn find(caller: &Caller, sources: &Sources, name: &str) -> Result<PathBuf, ScriptError> {
    let file = Path::new(name).with_extension("rhai");
    let script = sources.get(caller.site.source).and_then(|source| source.path.clone());
    let mut tried: Vec<_> =
        script.iter().filter_map(|script| Some(script.parent()?.join(&file))).chain([file.clone()]).collect();
    tried.dedup();
    let found: Vec<_> =
        tried.iter().filter_map(|path| Some((path.canonicalize().ok().filter(|real| real.is_file())?, path))).collect();
    match found.as_slice() {
        [(beside, a), (here, b)] if beside != here => {
            Err(ScriptError::new(format!("{name:?} could mean {} or {}", a.display(), b.display()))
                .help("rename one of the two files, or import it by its whole path"))
        }
        [(_, path), ..] => Ok((*path).clone()),
        [] => {
            let tried: Vec<_> = tried.iter().map(|path| path.display().to_string()).collect();
            Err(ScriptError::new(format!("Module not found: {name}"))
                .help(format!("there is no {}", tried.join(" and no "))))
        }
    }
}

pub fn import(caller: &Caller, name: Value, alias: Option<Name>) -> Result<(), ScriptError> {
    let program = caller.program;
    let Some(sources) = &program.sources else {
        return Err(ScriptError::new("a task cannot `import`")
            .help("import the file outside the closure; `lib::f` then works in tasks"));
    };
    let name = name
        .as_str()
        .ok_or_else(|| ScriptError::new(format!("import needs the name of a file, not {}", name.described())))?;
    let path = find(caller, sources, name)?;
    let cannot_read = |error| ScriptError::new(format!("cannot read {}: {error}", path.display()));
    let (real, bytes) = (path.canonicalize().map_err(cannot_read)?, std::fs::read(&path).map_err(cannot_read)?);
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    if is_damaged {
        return Err(ScriptError::new(format!("{} is not UTF-8 text", path.display())).help("save it as UTF-8"));
    }
    // A file runs again only if it has changed.
    let known = program.modules.borrow().iter().rposition(|module| module.path == real && module.text == text);
    let number = match known {
        Some(number) if program.modules.borrow()[number].is_running => {
            return Err(ScriptError::new(format!(
                "{} imports itself, directly or through other files",
                path.display()
            )));
        }
        Some(number) => number,
        None => {
            let source = sources.add_file(&path.display().to_string(), 1, &text, Some(path.clone()));
            let number = program.modules.borrow().len();
            program.modules.borrow_mut().push(Module {
                path: real,
                text: text.into_owned(),
                is_running: true,
                kept: Vec::new(),
            });
            let loaded = load(caller, sources, source, number);
            let module = &mut program.modules.borrow_mut()[number];
            module.is_running = false;
            loaded.inspect_err(|_| module.path.clear()).map_err(|error| error.called_from(caller.site))?;
            number
        }
    };
    alias.into_iter().for_each(|alias| publish(caller, &prefix(number), &format!("{}::", alias.text())));
    Ok(())
}

fn prefix(module: usize) -> String {
    format!("{module}#")
}

fn load(caller: &Caller, sources: &Sources, id: SourceId, number: usize) -> Result<(), ScriptError> {
    let Some(source) = sources.get(id) else { return Ok(()) };
    let Parsed { statements, functions, exports } = parse(Sites::In(id, &source), &source.text, 0..source.text.len())?;
    let mut namespace =
        Namespace { prefix: prefix(number), functions: Functions::default(), constants: Default::default() };
    for function in functions.iter().map(|written| Arc::new(rules::function(written.clone(), None))) {
        function.name.into_iter().for_each(|name| namespace.functions.define(name, function.clone()));
    }
    for statement in &statements {
        if let Kind::Let { pattern, is_const: true, .. } = &statement.kind {
            pattern.each_variable(&mut |name, _| _ = namespace.constants.insert(name));
        }
    }
    for function in functions.into_iter().map(|written| Arc::new(rules::function(written, Some(&namespace)))) {
        function
            .name
            .into_iter()
            .for_each(|name| caller.program.change_environment(|all| all.functions.define(name, function.clone())));
    }
    // The importer's collections do not know of these cells, so they get memory of their own.
    let keep = |name: Name, value: Value| {
        let cell = Owned::build(|arena| arena.fixed_cell(arena.copy(value)));
        caller.program.keep_global(namespace.qualified(&name), number, cell);
    };
    let (inner, mut scope) = (Caller { depth: caller.depth + 1, ..*caller }, Vec::new());
    for code in statements {
        let (declared, statement) = (
            scope.len(),
            Statement { code, usage: Usage::Dropped, namespace: Some(&namespace), is_failure_final: false },
        );
        if let Completion::Returned(_) = statement.run(inner, &mut scope, None)? {
            break;
        }
        scope[declared..]
            .iter()
            .filter(|variable| variable.is_const)
            .for_each(|constant| keep(constant.name, constant.get()));
    }
    for (name, alias) in exports {
        scope
            .iter()
            .rfind(|variable| variable.name == name)
            .into_iter()
            .for_each(|variable| keep(alias, variable.get()));
    }
    Ok(())
}

/// Makes all that a module offers known under `alias` too, in place of what that stood for.
fn publish(caller: &Caller, prefix: &str, alias: &str) {
    let renamed = |name: Name| Some(Name::new(&format!("{alias}{}", name.strip_prefix(prefix)?)));
    caller.program.change_environment(|all| {
        all.functions.forget(alias);
        all.globals.retain(|name, _| !name.starts_with(alias));
        let public = all.functions.iter().filter(|(_, function)| !function.is_private);
        let functions: Vec<_> =
            public.filter_map(|(name, function)| Some((renamed(name)?, function.clone()))).collect();
        functions.into_iter().for_each(|(name, function)| all.functions.define(name, function));
        let constants: Vec<_> = all.globals.iter().filter_map(|(name, cell)| Some((renamed(*name)?, *cell))).collect();
        all.globals.extend(constants);
    });
}
