//! All-or-nothing saves. Output grows in a hidden folder beside its destination, and one rename publishes it.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::error::shown;
use super::{Format, IoError, WriteOptions, occupy, paths, remove_abandoned};

const PREFIX: &str = ".ferro-save-";
/// The folder of finished parts.
const PARTS: &str = "parts";
/// Where earlier output waits on a file system that cannot swap two names.
const EARLIER: &str = "earlier";
const SUCCESS: &str = "_SUCCESS";

/// Where and how the tasks of one save write.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub(super) staging: PathBuf,
    pub(super) destination: PathBuf,
    pub(super) options: WriteOptions,
}

impl Target {
    pub(super) fn part(&self, partition: usize) -> PathBuf {
        self.staging.join(PARTS).join(part_name(partition))
    }

    pub(super) fn failed(&self, error: &io::Error) -> IoError {
        cannot_save(&self.destination, error)
    }
}

pub(super) fn part_name(partition: usize) -> String {
    format!("part-{partition:05}")
}

/// A save under way. Dropping it removes all that was not committed.
pub struct Staging {
    target: Target,
    _lock: File,
}

impl Staging {
    /// Refuses a destination that may not be written, and makes room for the parts.
    pub fn begin(path: &str, options: WriteOptions) -> Result<Self, IoError> {
        let destination: PathBuf = paths::absolute(&paths::local(path)?)?.components().collect();
        is_replaced(&destination, &options)?;
        // Missing parents are made on commit, so that a failed save leaves none.
        let beside = destination.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(&destination);
        remove_abandoned(beside, PREFIX, |staging| staging.join(EARLIER).exists());
        let make = || {
            let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(beside)?;
            let lock = occupy(folder.path())?;
            fs::create_dir(folder.path().join(PARTS))?;
            Ok((folder.keep(), lock))
        };
        let (staging, _lock) = make().map_err(|error| cannot_save(&destination, &error))?;
        Ok(Self { target: Target { staging, destination, options }, _lock })
    }

    pub fn target(&self) -> Target {
        self.target.clone()
    }

    /// Publishes the parts of all `partitions`.
    pub fn commit(self, partitions: usize) -> Result<(), IoError> {
        let Target { destination, options, .. } = &self.target;
        if let Some(missing) = (0..partitions).find(|partition| !self.target.part(*partition).exists()) {
            return Err(IoError::new(format!("cannot save {}: part {missing} is missing", shown(destination)))
                .help("every task must write to a file system that the driver sees at the same path"));
        }
        let output = match options.format {
            Format::Csv if partitions == 0 => {
                super::PartWriter::create(&self.target, 0)?.finish()?;
                Ok(self.target.part(0))
            }
            Format::Csv => self.join_parts(partitions),
            _ => self.mark_parts(),
        };
        let output = output.map_err(|error| self.target.failed(&error))?;
        // The destination may have appeared or changed while the job ran.
        let published =
            if is_replaced(destination, options)? { self.replace(&output) } else { create(&output, destination) };
        published.map_err(|error| self.target.failed(&error))
    }

    fn mark_parts(&self) -> io::Result<PathBuf> {
        let parts = self.target.staging.join(PARTS);
        File::create(parts.join(SUCCESS))?;
        Ok(parts)
    }

    /// Appends every part to the first, which has the header.
    fn join_parts(&self, partitions: usize) -> io::Result<PathBuf> {
        let mut whole = File::options().write(true).open(self.target.part(0))?;
        whole.seek(io::SeekFrom::End(0))?;
        for part in (1..partitions).map(|partition| self.target.part(partition)) {
            io::copy(&mut File::open(&part)?, &mut whole)?;
            fs::remove_file(part)?;
        }
        Ok(self.target.part(0))
    }

    fn replace(&self, output: &Path) -> io::Result<()> {
        let destination = &self.target.destination;
        fs::set_permissions(output, fs::metadata(destination)?.permissions())?;
        // The only other copy is about to go, so this one must survive a power cut.
        for entry in walkdir::WalkDir::new(output) {
            File::open(entry?.path())?.sync_all()?;
        }
        if output.is_file() {
            return fs::rename(output, destination);
        }
        rename_with(output, destination, RenameFlags::EXCHANGE, || {
            let earlier = self.target.staging.join(EARLIER);
            fs::rename(destination, &earlier)?;
            if let Err(error) = fs::rename(output, destination) {
                return fs::rename(&earlier, destination).and(Err(error));
            }
            fs::rename(earlier, output)
        })
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let staging = &self.target.staging;
        if !staging.join(EARLIER).exists() {
            // A cancelled task may add a file meanwhile. What still stays goes with the next save here.
            let _ = (0..3).find(|_| fs::remove_dir_all(staging).is_ok());
        }
    }
}

fn create(output: &Path, destination: &Path) -> io::Result<()> {
    fs::create_dir_all(destination.parent().unwrap_or(destination))?;
    rename_with(output, destination, RenameFlags::NOREPLACE, || fs::rename(output, destination))
}

/// Network file systems lack the flags, and get `plain` instead.
fn rename_with(from: &Path, to: &Path, flags: RenameFlags, plain: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, flags) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => plain(),
        other => Ok(other?),
    }
}

/// Whether saving replaces something. It is an error if something is there that must stay.
fn is_replaced(destination: &Path, options: &WriteOptions) -> Result<bool, IoError> {
    let found = match fs::symlink_metadata(destination) {
        Ok(found) => found,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        Err(error) => return Err(cannot_save(destination, &error)),
    };
    let name = shown(destination);
    let reason = match (options.format, found.is_dir()) {
        _ if found.is_symlink() => Some("it is a link".to_owned()),
        (Format::Csv, _) if !found.is_file() => Some("a CSV is saved as one file, and this is not a file".to_owned()),
        (Format::Csv, _) => found.permissions().readonly().then(|| "it is read-only".to_owned()),
        (_, false) => Some("it is a file, not an earlier output folder".to_owned()),
        (_, true) => foreign_contents(destination)?,
    };
    match reason {
        None if options.overwrite => Ok(true),
        None => Err(IoError::new(format!("{name} already exists"))
            .help("choose a new name, or pass #{overwrite: true} to replace it")),
        Some(reason) => Err(IoError::new(format!("{name} already exists and will not be overwritten: {reason}"))
            .help("choose a new name, or move it away yourself")),
    }
}

/// Why a folder is not the output of a save, ours or Spark's.
fn foreign_contents(folder: &Path) -> Result<Option<String>, IoError> {
    let is_output = |path: &&PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc")).unwrap_or(&name);
        let is_number = |digits: &str| digits.len() >= 5 && digits.bytes().all(|byte| byte.is_ascii_digit());
        path.is_file() && (name == SUCCESS || name.strip_prefix("part-").is_some_and(is_number))
    };
    let entries = paths::entries(folder)?;
    Ok(match entries.iter().find(|path| !is_output(path)) {
        Some(other) => Some(format!("it holds {}, so it is not an earlier output folder", shown(other))),
        None if entries.is_empty() || folder.join(SUCCESS).exists() => None,
        None => Some(format!("it has no {SUCCESS}, so it is not an earlier output folder")),
    })
}

fn cannot_save(destination: &Path, error: &io::Error) -> IoError {
    let help = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some space, or save to another disk",
        _ => "save under a folder that you may write to",
    };
    IoError::system("save", destination, error).help(format!("nothing was saved; {help}"))
}
