//! A command's arguments as RDDs, jobs and files. What doesn't exist is refused with a list of what does.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Host, Reply};
use crate::lang::{ErrorKind, ScriptError, Stream, TokenKind, scan};
use crate::rdd::Rdd;
use crate::scheduler::JobRecord;
use crate::script::{Kind, methods};
use crate::ui::Ui;
use crate::ui::text::{Look, Tone, escape, ids, listed};
use crate::ui::words::Names;

const MOST_LISTED: usize = 20;

/// One use of a command.
pub struct Request<'a> {
    pub ui: &'a mut Ui,
    pub host: &'a mut dyn Host,
    pub usage: &'static str,
}

impl Request<'_> {
    pub fn look(&self) -> Look {
        self.ui.terminal.look(Stream::Out)
    }

    pub fn names(&self) -> Names {
        Names::new(&self.host.rdds())
    }

    /// A reply of one sentence or so.
    pub fn say(&self, text: &str) -> Reply {
        self.look().paragraph(Tone::Plain, 0, &escape(text)).into()
    }

    pub fn misuse(&self, problem: impl Into<String>) -> ScriptError {
        ScriptError::new(problem).help(format!("write {}", self.usage))
    }

    pub fn number(&self, what: &str, text: &str) -> Result<usize, ScriptError> {
        text.parse().map_err(|_| self.misuse(format!("{what} is a whole number from 0 up, not `{text}`")))
    }

    /// The RDD that an expression gives, or that has this id.
    pub fn rdd(&mut self, text: &str) -> Result<Rdd, ScriptError> {
        self.refuse_action(text)?;
        let found = match text.parse::<usize>() {
            _ if text.is_empty() => Err(ScriptError::new(format!("an RDD is missing: write {}", self.usage))),
            Ok(id) => self.rdd_by_id(id).ok_or_else(|| ScriptError::new(format!("no variable leads to an RDD {id}"))),
            Err(_) => match self.host.eval(text) {
                Ok(value) => {
                    value.as_object().cloned().ok_or_else(|| ScriptError::new(format!("`{text}` is not an RDD")))
                }
                Err(error) if matches!(&error.kind, ErrorKind::UnknownVariable(name) if name == text) => {
                    Err(ScriptError::new(format!("there is no RDD named `{text}`")))
                }
                Err(error) => return Err(error),
            },
        };
        found.map_err(|error| {
            let mut rdds = self.host.rdds();
            rdds.sort_by_key(|(_, rdd)| std::cmp::Reverse(rdd.id()));
            match listed(rdds.into_iter().map(|(name, _)| name), MOST_LISTED) {
                none if none.is_empty() => {
                    error.help("no variable holds an RDD yet; try let data = sc.parallelize(1 to 10)")
                }
                names => error.help(format!("these variables hold RDDs: {names}")),
            }
        })
    }

    /// Refuses `rdd.count()` and its kin before the job runs. Arrays have methods of the same names.
    fn refuse_action(&mut self, text: &str) -> Result<(), ScriptError> {
        let tokens = scan(text);
        let mut depth = 0;
        for (dot, next) in tokens.iter().zip(tokens.iter().skip(1)) {
            depth += i32::from(dot.kind == TokenKind::Open) - i32::from(dot.kind == TokenKind::Close);
            let (receiver, name) = (text[..dot.span.start].trim(), &text[next.span.clone()]);
            if depth == 0
                && &text[dot.span.clone()] == "."
                && methods().any(|method| method.name == name && method.kind == Kind::Action)
                && self.host.eval(receiver)?.as_object::<Rdd>().is_some()
            {
                return Err(ScriptError::new(format!("`{name}` is an action, which would run a job"))
                    .help(format!("leave it out, and give only the RDD: `{receiver}`")));
            }
        }
        Ok(())
    }

    fn rdd_by_id(&self, id: usize) -> Option<Rdd> {
        let roots = self.host.rdds().into_iter().map(|(_, rdd)| rdd).chain(self.ui.sc.persistent_rdds());
        roots.filter(|root| root.id() >= id).flat_map(|root| root.lineage()).find(|rdd| rdd.id() == id)
    }

    /// The job with this id, or without one the last job.
    pub fn job(&self, text: &str) -> Result<Arc<JobRecord>, ScriptError> {
        let jobs = self.ui.sc.history().jobs();
        let text = text.strip_prefix("job").unwrap_or(text).trim();
        let found = if text.is_empty() { jobs.last() } else { jobs.iter().find(|job| text.parse() == Ok(job.id)) };
        found.cloned().ok_or_else(|| match jobs.len() {
            0 => ScriptError::new("no job has run yet").help("an action such as count or collect starts one"),
            _ => ScriptError::new(format!("there is no job `{text}`"))
                .help(format!("the jobs are {}", ids(jobs.iter().map(|job| job.id)))),
        })
    }

    /// Writes a file whole or not at all, so that a failure leaves an earlier one as it was.
    pub fn save(&self, path: &Path, contents: &str) -> Result<Reply, ScriptError> {
        let write = || {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            let mut file =
                tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
            file.write_all(contents.as_bytes())?;
            file.persist(path).map_err(|failure| failure.error)
        };
        match write() {
            Ok(_) => Ok(Reply::Text(format!("Wrote {}", escape(&path.to_string_lossy())))),
            Err(error) => {
                let cause = match error.kind() {
                    io::ErrorKind::NotFound => "its folder does not exist".to_owned(),
                    kind => kind.to_string(),
                };
                Err(ScriptError::new(format!("cannot write {}: {cause}", path.display()))
                    .help("name a file in a folder that exists and that you may write to"))
            }
        }
    }
}

/// A path as typed, perhaps in quotes or under `~`, and its extension in lower case.
pub fn file(text: &str) -> (PathBuf, String) {
    let text = text.trim().trim_matches(['"', '\'']);
    let path =
        text.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest))).unwrap_or_else(|| text.into());
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    (path, extension)
}
