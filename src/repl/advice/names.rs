//! The right name for a wrong one.

use crate::repl::catalog::{self, CONTEXT, Function, Names, RDD, closest, family};
use crate::repl::commands;

/// What other languages call a function that is here under another name: theirs, then ours.
/// Where several of ours follow, the first that the receiver has is meant.
#[rustfmt::skip]
const RENAMED: &[(&[&str], &[&str])] = &[
    (&["toUpperCase", "upper", "upcase", "to_uppercase"], &["to_upper"]),
    (&["toLowerCase", "lower", "downcase", "to_lowercase"], &["to_lower"]),
    (&["strip", "lstrip", "rstrip", "trimStart", "trimEnd"], &["trim"]),
    (&["length", "size", "len", "count"], &["len", "count"]),
    (&["includes", "containsKey", "has", "hasOwnProperty", "matches", "test"], &["contains"]),
    (&["substring", "substr", "slice"], &["sub_string", "extract"]),
    (&["replaceAll", "sub"], &["replace"]),
    (&["find", "index"], &["index_of"]),
    (&["findall", "findAllIn", "matchAll"], &["find_all"]),
    (&["mkString"], &["join"]),
    (&["toInt", "toLong", "int", "parseInt", "to_int"], &["parse_int", "to_int"]),
    (&["toDouble", "toFloat", "float", "parseFloat", "Number", "to_float"], &["parse_float", "to_float"]),
    (&["str", "String"], &["to_string"]),
    (&["typeof", "type", "getClass", "isinstance"], &["type_of"]),
    (&["add", "append"], &["push"]),
    (&["extend", "concat"], &["append", "union"]),
    (&["sorted", "orderBy", "sortWith", "sort"], &["sortBy", "sort"]),
    (&["sortBy"], &["sort_by_key"]),
    (&["reversed"], &["reverse"]),
    (&["exists", "any"], &["some"]),
    (&["forall", "every"], &["all"]),
    (&["foldLeft", "fold"], &["fold", "reduce"]),
    (&["items", "entries"], &["pairs"]),
    (&["toMap", "dict"], &["to_dict", "collectAsMap"]),
    (&["toArray", "toList", "toSeq", "list", "tolist"], &["collect"]),
    (&["head"], &["first"]),
    (&["limit"], &["take"]),
    (&["where"], &["filter"]),
    (&["select"], &["map"]),
    (&["unique", "dropDuplicates", "distinct", "toSet", "set"], &["distinct", "dedup"]),
    (&["avg", "average"], &["mean"]),
    (&["std", "stddev"], &["stdev"]),
    (&["describe", "summary"], &["stats"]),
    (&["value_counts"], &["countByValue"]),
    (&["ceil"], &["ceiling"]),
    (&["random"], &["rand"]),
    (&["printf", "puts", "echo"], &["println"]),
    (&["csv", "read_csv"], &["csvFile"]),
    (&["json", "read_json"], &["jsonFile"]),
    (&["text", "read", "open", "readLines"], &["textFile"]),
];

/// Names that have no one counterpart, and what to write.
#[rustfmt::skip]
const IDIOMS: &[(&[&str], &str)] = &[
    (&["True", "TRUE"], "write `true`"),
    (&["False", "FALSE"], "write `false`"),
    (&["None", "NULL", "undefined"], "no value is written `()`, and `x ?? 0` supplies a default"),
    (&["Some", "Option"], "`Some(x)` is just `x`, and `None` is `()`"),
    (&["getOrElse", "orElse"], "`x ?? 0` gives `x`, or 0 if `x` is `()` or a missing field"),
    (&["isDefined"], "write `x != ()`"),
    (&["nonEmpty"], "write `!x.is_empty()`"),
    (&["List", "Seq", "Array", "Vector", "Set", "Nil"], "an array is written `[1, 2, 3]`"),
    (&["Map", "HashMap"], "a map is written `#{a: 1, b: 2}`"),
    (&["head", "first"], "the first item is `xs[0]`"),
    (&["last"], "the last item is `xs[-1]`"),
    (&["tail", "drop"], "`xs.extract(1)` is an array without its first item"),
    (&["charAt"], "write `text[i]`"),
    (&["equals"], "`==` compares by content"),
    (&["pow"], "write `x ** y`"),
    (&["format"], "text in backticks takes values: `total: ${n}`; `to_fixed(x, 2)` rounds one"),
    (&["enumerate", "zipWithIndex"], "`for (x, i) in xs` and `xs.map(|x, i| ...)` give each item with its index"),
    (&["columns", "schema", "printSchema", "dtypes"], "`rdd.first.keys()` names the fields, and `rdd.show()` shows them"),
    (&["swap"], "write `|k, v| [v, k]`"),
    (&["re", "RegExp", "r"], "`regex(#\"\\d+\"#)` makes a pattern for `contains`, `split`, `replace`, `find_all` and `captures`"),
    (&["spark", "sqlContext", "toDF", "sql", "pd"], "there are RDDs but no DataFrames: start from `sc.csvFile`, `sc.jsonFile` or `sc.textFile`"),
    (&["quit", "exit", "q", "stop"], "`:quit` or Ctrl-D leaves"),
    (&["ls", "pwd", "cat", "dir"], "`:sh COMMAND` runs a command of the system's shell, as in `:sh ls`"),
    (&["clear", "cls"], "Ctrl-L clears the screen"),
];

/// Our name for what another language calls `name`.
pub fn other_name(name: &str) -> Option<&'static str> {
    ours(name).next()
}

fn ours(name: &str) -> impl Iterator<Item = &'static str> {
    let rows = RENAMED.iter().filter(move |(theirs, _)| theirs.contains(&name));
    rows.flat_map(|(_, ours)| ours.iter().copied()).filter(move |ours| *ours != name)
}

fn idiom(name: &str) -> Option<String> {
    IDIOMS.iter().find(|(theirs, _)| theirs.contains(&name)).map(|(_, help)| (*help).to_owned())
}

fn did_you_mean(name: &str) -> String {
    format!("did you mean `{name}`?")
}

/// Help for the unknown variable `name`, which stands at `offset` of `line`.
pub fn variable(name: &str, line: &str, offset: usize, names: &Names) -> Option<String> {
    let after = line.get(offset + name.len()..).unwrap_or("").trim_start();
    if after.starts_with('=') && !after.starts_with("==") {
        return Some(format!("a new variable needs `let`: `let {name} = ...`"));
    }
    if line.trim() == name && commands::all().any(|command| command.name() == name) {
        return Some(format!("commands start with a colon: `:{name}`"));
    }
    if catalog::named(name).any(|function| function.kind.is_none()) && after.starts_with(')') {
        return Some(format!("to pass a built-in function, wrap it in a closure: `|x| {name}(x)`"));
    }
    if names.variables.contains_key(name) {
        return Some(format!(
            "a `fn` sees its parameters, `sc` and constants: pass `{name}` in, or declare it with `const`"
        ));
    }
    // A closure's parameters are not among the session's names.
    let in_line = line[..offset].split(|c: char| !c.is_alphanumeric() && c != '_');
    let known = names.variables.keys().map(String::as_str).chain(in_line);
    closest(name, known).map(did_you_mean).filter(|_| name.len() > 4 || idiom(name).is_none()).or_else(|| idiom(name))
}

/// Says whether a call failed for its name or for its arguments.
pub fn call_message(name: &str, arguments: &[String], is_method: bool, names: &Names) -> Option<String> {
    let receiver = arguments.first().map_or("", String::as_str);
    let is_own = names.functions.iter().any(|(own, _)| own == name);
    let exists = is_own || catalog::named(name).any(|f| f.applies_to(receiver) || (!is_method && f.is_plain()));
    let given = arguments.get(usize::from(is_method)..)?.join(", ");
    Some(match (exists, is_method) {
        _ if !rhai::is_valid_identifier(name) => return None,
        (true, _) if given.is_empty() => format!("`{name}` cannot be called without arguments"),
        (true, _) => format!("`{name}` does not take ({given})"),
        (false, true) if given.is_empty() => format!("{receiver} has no method `{name}`"),
        (false, true) => format!("{receiver} has no method `{name}({given})`"),
        (false, false) => format!("there is no function `{name}({given})`"),
    })
}

/// Help for a call that no function takes.
pub fn function(name: &str, arguments: &[String], is_method: bool, names: &Names) -> Option<String> {
    if let Some((_, parameters)) = names.functions.iter().find(|(own, _)| own == name) {
        return Some(format!("it is defined as `fn {name}({})`", parameters.join(", ")));
    }
    let receiver = arguments.first().map_or("", String::as_str);
    if arguments.iter().any(|argument| argument == "()") && catalog::named(name).next().is_some() {
        // The name is right, and the error already says what to do about a missing value.
        return None;
    }
    if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        return operator(name, arguments);
    }
    if !is_method && matches!(names.variables.get(name).map(String::as_str), Some("array" | "string" | "map")) {
        return Some(format!("an index takes square brackets: `{name}[0]`"));
    }
    let callable = |function: &&Function| function.applies_to(receiver) || function.receiver.is_empty();
    let as_written = |function: &Function| -> Vec<String> {
        if is_method {
            function.signatures.iter().map(ToString::to_string).collect()
        } else {
            function.plain_signatures().collect()
        }
    };
    let signatures: Vec<String> =
        catalog::named(name).filter(callable).flat_map(as_written).map(|signature| format!("`{signature}`")).collect();
    if !signatures.is_empty() {
        return Some(format!("it is called as {}; `:help {name}` has an example", signatures.join(" or ")));
    }
    let own = names.functions.iter().map(|(name, _)| name.as_str());
    member(name, receiver, is_method).or_else(|| closest(name, own).map(did_you_mean)).or_else(|| {
        let listed = if is_method { family(receiver) } else { "functions" };
        (!is_method || catalog::methods_of(receiver).next().is_some())
            .then(|| format!("`:help {listed}` lists what there is"))
    })
}

/// Help for a name after a dot, without brackets.
pub fn property(name: &str, owner: &str, fields: &[String]) -> Option<String> {
    if let Some(field) = closest(name, fields.iter().map(String::as_str)) {
        let spelled = if rhai::is_valid_identifier(field) { field.to_owned() } else { format!("[{field:?}]") };
        return Some(format!(
            "{} Where a field may be missing, `?? 0` after it gives a default",
            did_you_mean(&spelled)
        ));
    }
    if let Some(method) = catalog::methods_of(owner).find(|method| method.name == name) {
        return Some(format!("it is a method, so call it: `{}`", method.signatures.join("` or `")));
    }
    if owner == "map" && ours(name).next().is_none() {
        return None;
    }
    let of_records = || format!("a field of each record is `map(|r| r.{name})`; `:help RDD` lists the methods");
    member(name, owner, true).or_else(|| (owner == RDD).then(of_records))
}

/// What `name` could mean for a value of the type `receiver`.
fn member(name: &str, receiver: &str, is_method: bool) -> Option<String> {
    let usable = || {
        let is_spark = matches!(receiver, RDD | CONTEXT);
        catalog::functions()
            .iter()
            .filter(move |f| f.applies_to(receiver) || (f.receiver.is_empty() && !(is_spark && is_method)))
    };
    let spell = |right: &str| {
        let function = usable().find(|function| function.name == right)?;
        let call = function.signatures.first()?;
        Some(match function.receiver {
            _ if is_method => did_you_mean(call),
            _ if function.is_plain() => did_you_mean(&function.plain_signatures().next()?),
            _ => format!("did you mean `x.{call}`?"),
        })
    };
    let same_letters = |other: &&Function| catalog::letters(other.name) == catalog::letters(name);
    let renamed = || {
        // A number is converted, and text is parsed.
        let fitting = ours(name).filter(|ours| family(receiver) != "number" || !ours.starts_with("parse_"));
        fitting.into_iter().find_map(spell)
    };
    usable()
        .filter(|other| other.name != name)
        .find(same_letters)
        .and_then(|other| spell(other.name))
        .or_else(renamed)
        .or_else(|| idiom(name))
        .or_else(|| elsewhere(name, receiver, is_method))
        .or_else(|| spell(closest(name, usable().map(|function| function.name))?))
}

/// Says whose method `name` is, if it is somebody else's.
fn elsewhere(name: &str, receiver: &str, is_method: bool) -> Option<String> {
    let owner = catalog::named(name).chain(ours(name).flat_map(catalog::named)).find(|f| !f.receiver.is_empty())?;
    let name = owner.name;
    Some(match (owner.receiver, family(receiver)) {
        (CONTEXT, _) => format!("`{name}` is a method of the context: `sc.{name}(...)`"),
        (RDD | "array", "dictionary" | "map") => {
            "`pairs()` gives its entries as an array, as in `d.pairs().sort_by_key(|pair| -pair[1]).take(3)`".to_owned()
        }
        ("array", RDD) if name == "reverse" => "`sortBy(f, false)` and `sortByKey(false)` sort downwards".to_owned(),
        (RDD, "array" | "range") if is_method => {
            format!("`{name}` is a method of RDDs: `sc.parallelize(items)` makes one")
        }
        (RDD, _) => format!("`{name}` is a method of RDDs: `rdd.{name}(...)`"),
        (owner, RDD) => format!(
            "`{name}` is a method of {owner} values: apply it to each record with `map(|x| x.{name}(...))`, or `collect()` first"
        ),

        (owner, _) => format!("`{name}` is a method of {owner} values"),
    })
}

fn operator(name: &str, arguments: &[String]) -> Option<String> {
    let has = |type_name: &str| arguments.iter().any(|argument| family(argument) == type_name);
    Some(match name {
        "+" if arguments.iter().all(|argument| argument == RDD) => "`a.union(b)` joins two RDDs".to_owned(),
        _ if has(RDD) => "an RDD's records are reached with `map`, `filter`, `first` or `take(n)`".to_owned(),
        _ if has("()") => return None,
        "%" if has("string") => idiom("format")?,
        _ if has("string") => {
            "text is not a number until `parse_int(text)` or `parse_float(text)` makes it one".to_owned()
        }
        _ if has("array") => {
            "operators do not reach into an array: take an item with `x[1]`, or unpack a pair with `|[k, v]| ...`"
                .to_owned()
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_that_is_advised_exists() {
        for name in RENAMED.iter().flat_map(|(_, ours)| *ours) {
            assert!(catalog::named(name).next().is_some(), "{name}");
        }
    }
}
