//! Working folders that the next process clears away if their own was killed.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Made in a folder once it is locked. No folder without one is ever removed.
const MARK: &str = ".ferro-lock";

/// Marks `folder` as in use for as long as the result lives. The system lets go however the process ends.
pub fn occupy(folder: &Path) -> io::Result<File> {
    let lock = File::open(folder)?;
    // Where locks do not work, nobody else gets this one either.
    let _ = lock.lock();
    File::create(folder.join(MARK))?;
    Ok(lock)
}

/// Removes the folders in `parent` that start with `prefix` and were occupied, but no longer are.
pub fn remove_abandoned(parent: &Path, prefix: &str, is_precious: impl Fn(&Path) -> bool) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())) {
        let folder = entry.path();
        if folder.join(MARK).exists()
            && !is_precious(&folder)
            && File::open(&folder).is_ok_and(|f| f.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_marked_folders_that_nobody_holds_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let folders = ["w-held", "w-left", "w-precious", "w-unmarked", "other"].map(|name| parent.path().join(name));
        folders.iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let _held = occupy(&folders[0]).unwrap();
        // Another test's child process would share a real lock for a moment.
        [1, 2, 4].into_iter().for_each(|left| drop(File::create(folders[left].join(MARK)).unwrap()));
        remove_abandoned(parent.path(), "w-", |folder| folder.ends_with("w-precious"));
        assert_eq!(folders.map(|folder| folder.exists()), [true, false, true, true, true]);
    }
}
