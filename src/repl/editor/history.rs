//! The history file. The editor merges each entry into it under a lock, so shells can share it.

use std::error::Error;
use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};

/// Each failure comes back as the text of a warning.
pub struct HistoryFile {
    /// `None` once the file has proved unusable: the history then lasts for this session.
    path: Option<PathBuf>,
}

impl HistoryFile {
    pub fn new() -> Self {
        Self {
            path: dirs::state_dir().or_else(dirs::data_local_dir).map(|dir| dir.join("ferro-shell").join("history")),
        }
    }

    pub fn load(&mut self, history: &mut FileHistory) -> Result<(), String> {
        self.with_file(|path| history.load(path))
    }

    pub fn add(&mut self, history: &mut FileHistory, entry: &str) -> Result<(), String> {
        history.add(entry).map_err(|error| error.to_string())?;
        self.with_file(|path| history.append(path))
    }

    fn with_file(&mut self, action: impl FnOnce(&Path) -> rustyline::Result<()>) -> Result<(), String> {
        let Some(path) = self.path.clone() else { return Ok(()) };
        let cause: Box<dyn Error> = match create(&path).map_err(ReadlineError::Io).and_then(|()| action(&path)) {
            Ok(()) => return Ok(()),
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                // The entries before the damage were read, and go into the new file with the next one.
                let aside = path.with_extension("damaged");
                match std::fs::rename(&path, &aside) {
                    Ok(()) => return Err(format!("the history file was damaged, and is now {}", aside.display())),
                    Err(error) => error.into(),
                }
            }
            Err(error) => error.into(),
        };
        self.path = None;
        Err(format!("history will not be saved: cannot use {}: {cause}", path.display()))
    }
}

/// Makes sure that the file exists. The editor would create it without its lock, over another shell's first entry.
fn create(path: &Path) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    OpenOptions::new().create(true).append(true).mode(0o600).open(path).map(drop)
}
