//! From what a user types to files: lists, URLs, globs and folders.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::error::shown;
use super::{Format, IoError};

/// The most patterns that braces around folders, as in `{a/x,b/y}`, may stand for.
const MAX_ALTERNATIVES: usize = 10_000;

/// The files that `typed` names, as absolute paths. A folder's or a glob's come in name order.
pub(super) fn files(typed: &str, format: Format) -> Result<Vec<PathBuf>, IoError> {
    let is_literal = local(typed).is_ok_and(|path| path.exists());
    let mut files = Vec::new();
    for piece in if is_literal { vec![typed] } else { split_at_commas(typed) } {
        let path = local(piece)?;
        let found = match fs::metadata(&path) {
            Ok(_) => vec![absolute(&path)?],
            Err(_) if piece.contains(['*', '?', '[', '{']) => glob(&path.to_string_lossy())?,
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(IoError::system("read", &path, &error)),
        };
        if found.is_empty() {
            let here = std::env::current_dir().unwrap_or_default();
            return Err(IoError::new(format!("input path does not exist: no file or folder matches {piece:?}"))
                .help(format!("check the name; a relative path starts from {}", here.display())));
        }
        for path in found {
            if path.is_dir() {
                files.extend(folder_files(&path, format)?);
            } else {
                files.push(path);
            }
        }
    }
    Ok(files)
}

/// The path that a plain path, a `~/` path or a `file:` URL stands for.
pub(super) fn local(typed: &str) -> Result<PathBuf, IoError> {
    if typed.is_empty() {
        return Err(IoError::new("the path is empty").help("name a file or a folder"));
    }
    if let (Some(rest), Some(home)) = (typed.strip_prefix("~/"), std::env::home_dir()) {
        return Ok(home.join(rest));
    }
    if let Some(rest) = typed.strip_prefix("file:") {
        // Hadoop does not decode `%20` and lets `?` be a wildcard, while other programs' URLs need decoding.
        let plain = Path::new(rest.strip_prefix("//").unwrap_or(rest));
        let is_plain = plain.is_absolute() && (!typed.contains('%') || plain.exists());
        let decoded = || url::Url::parse(typed).ok()?.to_file_path().ok();
        return is_plain.then(|| plain.to_owned()).or_else(decoded).ok_or_else(|| {
            IoError::new(format!("{typed:?} is not the URL of a local file"))
                .help("write file:///full/path, with three slashes, or just the path")
        });
    }
    match typed.split_once("://") {
        Some((scheme, _)) if !scheme.contains(['/', ',']) => {
            Err(IoError::new(format!("{typed:?} is not local: {scheme}:// paths are not supported"))
                .help("use a path on this machine, or mount the storage as a folder"))
        }
        _ => Ok(typed.into()),
    }
}

pub(super) fn absolute(path: &Path) -> Result<PathBuf, IoError> {
    std::path::absolute(path).map_err(|error| IoError::system("find", path, &error))
}

/// Splits at the commas that are outside braces.
fn split_at_commas(list: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    list.split(|c| {
        depth = match c {
            '{' => depth + 1,
            '}' => depth.saturating_sub(1),
            _ => depth,
        };
        c == ',' && depth == 0
    })
    .collect()
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_encoded_bytes().first(), Some(b'_' | b'.')))
}

/// A folder's entries in name order.
pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>, IoError> {
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>();
    let mut entries = list().map_err(|error| IoError::system("list", folder, &error))?;
    entries.sort();
    Ok(entries)
}

fn folder_files(folder: &Path, format: Format) -> Result<Vec<PathBuf>, IoError> {
    let mut files = entries(folder)?;
    // Spark's `wholeTextFiles` passes over inner folders, where its other readers fail.
    files.retain(|path| !(is_hidden(path) || format == Format::WholeText && path.is_dir()));
    match files.iter().find(|path| path.is_dir()) {
        None => Ok(files),
        Some(inner) => Err(IoError::new(format!("{} is a folder inside the input folder", shown(inner)))
            .help(format!(r#"folders are not read recursively; use a glob such as "{}/*""#, shown(folder)))),
    }
}

/// What a pattern matches, one component at a time, so that only matching folders are listed.
fn glob(pattern: &str) -> Result<Vec<PathBuf>, IoError> {
    let mut all = Vec::new();
    for pattern in alternatives(pattern)? {
        let mut found = vec![absolute(Path::new(if pattern.starts_with('/') { "/" } else { "." }))?];
        for name in pattern.split('/').filter(|name| !matches!(*name, "" | ".")) {
            found.retain(|path| path.is_dir());
            found = found.iter().map(|folder| matches_in(folder, name)).collect::<Result<Vec<_>, _>>()?.concat();
        }
        all.extend(found);
    }
    all.sort();
    all.dedup();
    Ok(all)
}

fn matches_in(folder: &Path, name: &str) -> Result<Vec<PathBuf>, IoError> {
    let literal = folder.join(name);
    if literal.exists() {
        return Ok(vec![literal]);
    }
    let glob = GlobBuilder::new(name).empty_alternates(true).build().map_err(|error| {
        IoError::new(format!("{name:?} is neither a file nor a valid glob: {}", error.kind()))
            .help("globs have *, ?, [abc] and {a,b}")
    })?;
    let matcher = glob.compile_matcher();
    let mut found = entries(folder)?;
    found.retain(|path| !is_hidden(path) && path.file_name().is_some_and(|name| matcher.is_match(name)));
    Ok(found)
}

/// Spells out the braces that hold a `/`, which no single component could match.
fn alternatives(pattern: &str) -> Result<Vec<String>, IoError> {
    let (mut open, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(next) = open.pop() {
        match braces_with_slash(&next) {
            Some((start, end)) => open.extend(
                split_at_commas(&next[start + 1..end])
                    .into_iter()
                    .map(|choice| [&next[..start], choice, &next[end + 1..]].concat()),
            ),
            None => done.push(next),
        }
        if open.len() + done.len() > MAX_ALTERNATIVES {
            return Err(IoError::new(format!("the glob stands for more than {MAX_ALTERNATIVES} patterns"))
                .help("use * in place of some of the braces"));
        }
    }
    Ok(done)
}

/// Where the first such pair of braces opens and closes.
fn braces_with_slash(pattern: &str) -> Option<(usize, usize)> {
    let mut starts = Vec::new();
    pattern.match_indices(['{', '}']).find_map(|(at, brace)| {
        if brace == "{" {
            starts.push(at);
            return None;
        }
        starts.pop().filter(|start| pattern[*start..at].contains('/')).map(|start| (start, at))
    })
}
