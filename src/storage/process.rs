//! How much memory the process may have, and how much it has.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// For a system that does not say how much memory it has.
const ASSUMED_MEMORY: u64 = 4 << 30;

/// The memory of the machine, or the limit of the container or of `ulimit` if that is lower.
pub fn available_memory() -> u64 {
    let machine = System::new().ok().map(|mut system| {
        system.refresh_memory();
        system.cgroup_limits().map_or(system.total_memory(), |container| container.total_memory)
    });
    // Stacks and the allocator reserve addresses that they never fill.
    let addresses = getrlimit(Resource::As).current.map(|bytes| bytes / 2);
    let limits = [machine, addresses, getrlimit(Resource::Data).current];
    limits.into_iter().flatten().filter(|bytes| *bytes > 0).min().unwrap_or(ASSUMED_MEMORY)
}

/// In bytes.
pub struct ProcessSize {
    pub resident: u64,
    pub addresses: u64,
}

pub fn process_size() -> Option<ProcessSize> {
    static SYSTEM: LazyLock<Option<Mutex<System>>> = LazyLock::new(|| System::new().ok().map(Mutex::new));
    let (mut system, pid) = (SYSTEM.as_ref()?.lock(), Pid::from_u32(std::process::id()));
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    system.process(pid).map(|process| ProcessSize { resident: process.memory(), addresses: process.virtual_memory() })
}
