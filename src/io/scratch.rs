//! Where data goes that memory should not hold.

use std::path::{Path, PathBuf};

/// A folder for temporary files that is on a disk. `/tmp` is memory on many systems, and `/var/tmp` is not.
pub fn scratch_folder() -> PathBuf {
    let (usual, lasting) = (std::env::temp_dir(), Path::new("/var/tmp"));
    let is_chosen = std::env::var_os("TMPDIR").is_some_and(|folder| !folder.is_empty()) && !is_in_memory(&usual);
    if is_chosen || rustix::fs::access(lasting, rustix::fs::Access::WRITE_OK).is_err() { usual } else { lasting.into() }
}

#[cfg(target_os = "linux")]
fn is_in_memory(folder: &Path) -> bool {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;
    rustix::fs::statfs(folder).is_ok_and(|found| matches!(found.f_type as u32, TMPFS | RAMFS))
}

#[cfg(not(target_os = "linux"))]
fn is_in_memory(_: &Path) -> bool {
    false
}
