//! Starts the bridge with `spark-submit`, and sees to it that it ends.

use std::fs::{self, File, Permissions};
use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use tempfile::TempDir;

use super::install::Spark;
use crate::lang::{Interrupt, ScriptError};

pub const POLL: Duration = Duration::from_millis(20);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the bridge has to give back its executors before it is killed.
const STOP_TIMEOUT: Duration = Duration::from_secs(6);

/// Which cluster to use, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterConfig {
    pub master: String,
    /// Every `spark.*` setting.
    pub settings: Vec<(String, String)>,
}

impl ClusterConfig {
    /// Whether `master` has the form of a master that Spark knows, other than a local one.
    pub fn is_master(master: &str) -> bool {
        addresses(master).is_some() || local_cores(master).is_some() || master == "yarn" || master.starts_with("k8s://")
    }
}

/// The masters in `spark://HOST:PORT,HOST:PORT`.
fn addresses(master: &str) -> Option<Vec<&str>> {
    let has_port = |address: &&str| {
        address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
    };
    Some(master.strip_prefix("spark://")?.split(',').collect::<Vec<_>>()).filter(|all| all.iter().all(has_port))
}

/// All the cores of `local-cluster[N,C,MB]`.
fn local_cores(master: &str) -> Option<u32> {
    let inside = master.strip_prefix("local-cluster[")?.strip_suffix(']')?;
    let numbers: Option<Vec<u32>> = inside.split(',').map(|n| n.trim().parse().ok().filter(|n| *n > 0)).collect();
    let [workers, cores, _] = numbers?[..] else { return None };
    workers.checked_mul(cores).filter(|all| i32::try_from(*all).is_ok())
}

/// Spark itself would try for a minute, and not say why it failed.
fn check_reachable(master: &str) -> Result<(), ScriptError> {
    let mut cause = None;
    for address in addresses(master).unwrap_or_default() {
        for address in address.to_socket_addrs().map_err(|error| cause = Some(error)).into_iter().flatten() {
            match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
                Ok(_) => return Ok(()),
                Err(error) => cause = Some(error),
            }
        }
    }
    cause.map_or(Ok(()), |cause| {
        Err(ScriptError::new(format!("cannot reach the master {master}: {cause}"))
            .help("check that it runs, and use the spark:// address at the top of its web page or log"))
    })
}

/// A folder that only this user can enter, and so a safe place for a socket.
pub struct PrivateFolder {
    folder: TempDir,
    _lock: File,
}

impl PrivateFolder {
    pub fn new() -> io::Result<Self> {
        const PREFIX: &str = "ferro-shell-";
        crate::io::remove_abandoned(&std::env::temp_dir(), PREFIX, |_| false);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()?;
        Ok(Self { _lock: crate::io::occupy(folder.path())?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// The running bridge.
pub struct Process {
    child: Child,
    folder: PrivateFolder,
}

impl Process {
    /// Gives the link too, as soon as the bridge has opened it. The bridge ends when that is closed.
    pub fn start(config: &ClusterConfig, interrupt: &Interrupt) -> Result<(Self, UnixStream), ScriptError> {
        let spark = Spark::find()?;
        check_reachable(&config.master)?;
        let jar = spark.bridge()?;
        let failed = |error: io::Error| ScriptError::new(format!("cannot start spark-submit: {error}"));
        let (process, listener) = Self::spawn(config, &spark, &jar).map_err(failed)?;
        loop {
            match listener.accept() {
                Ok((link, _)) => return link.set_nonblocking(false).map(|()| (process, link)).map_err(failed),
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(failed(error)),
                Err(_) if interrupt.load(Ordering::Relaxed) => {
                    process.kill();
                    return Err(ScriptError::interrupted());
                }
                Err(_) if process.has_ended() => return Err(process.explain(ScriptError::new("spark-submit failed"))),
                Err(_) => std::thread::sleep(POLL),
            }
        }
    }

    fn spawn(config: &ClusterConfig, spark: &Spark, jar: &Path) -> io::Result<(Self, UnixListener)> {
        let folder = PrivateFolder::new()?;
        let [socket, binary, settings, log] =
            ["shell", "ferro-shell-worker", "settings", "log"].map(|name| folder.path().join(name));
        let listener = UnixListener::bind(&socket)?;
        listener.set_nonblocking(true)?;
        // A copy, so that executors which start later get this build even if the file has been replaced.
        fs::copy(std::env::current_exe()?, &binary)?;
        // In a file, since anybody can read a command line and settings may hold secrets.
        let properties = config.settings.iter().cloned().collect();
        java_properties::write(File::create(&settings)?, &properties).map_err(io::Error::other)?;
        let log = File::create(log)?;
        let mut command = Command::new(spark.home.join("bin/spark-submit"));
        command.args(["--master", &config.master, "--deploy-mode", "client", "--class", "ferro.Driver"]);
        command.args(["--load-spark-defaults", "--properties-file"]).args([&settings, jar, &socket, &binary]);
        command.arg(local_cores(&config.master).unwrap_or(0).to_string()).env("SPARK_HOME", &spark.home);
        // A group of its own keeps the terminal's Ctrl-C away from it.
        let child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0).spawn()?;
        Ok((Self { child, folder }, listener))
    }

    /// Adds the last complaints in Spark's log.
    pub fn explain(&self, error: ScriptError) -> ScriptError {
        let log = fs::read(self.folder.path().join("log")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let is_complaint = |line: &&str| {
            let is_routine = [" INFO ", " WARN ", "WARNING: ", "log4j profile"].iter().any(|mark| line.contains(mark));
            !is_routine && line.starts_with(|c: char| !c.is_whitespace())
        };
        let last: Vec<_> = log.lines().rev().filter(is_complaint).take(3).collect();
        last.iter().rev().fold(error, |error, line| error.note(format!("Spark said: {line}")))
    }

    /// Leaves the process unreaped, so that its id still names its group.
    fn has_ended(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(rustix::process::waitid(WaitId::Pid(Pid::from_child(&self.child)), options), Ok(None))
    }

    /// The group also holds the executors and workers of a `local-cluster`.
    fn kill(&self) {
        rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL).ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let deadline = Instant::now() + STOP_TIMEOUT;
        while !self.has_ended() && Instant::now() < deadline {
            std::thread::sleep(POLL);
        }
        self.kill();
        self.child.wait().ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_sparks_masters() {
        for master in ["spark://a:7077", "spark://a:1,b:2", "spark://[::1]:7", "local-cluster[2, 1, 1024]", "yarn"] {
            assert!(ClusterConfig::is_master(master), "{master}");
        }
        for master in
            ["spark://a", "spark://:1", "spark://a:1,", "local-cluster[2,1]", "local-cluster[0,1,1024]", "a:1"]
        {
            assert!(!ClusterConfig::is_master(master), "{master}");
        }
    }
}
