//! Signals leave no half-made save and no cut partition, and spills stay out of memory.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::common::BINARY;
use super::*;

/// Starts `code` after the shell commands `before`, and waits for it to say `ready` on stderr.
fn start(folder: &Folder, before: &str, code: &str) -> Child {
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"{before} exec "$@""#), "sh", BINARY, "-q", "--master", "local[1]", "-e", code]);
    command.current_dir(&folder.0).process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    assert!(BufReader::new(child.stderr.as_mut().unwrap()).lines().any(|line| line.unwrap() == "ready"));
    child
}

const WAITS: &str = r#"["sh", "-c", "echo 1; echo ready >&2; until [ -e go ]; do sleep 0.01; done; echo 2"]"#;

#[test]
fn a_hang_up_leaves_nothing_unless_it_is_ignored() {
    let (folder, code) = (Folder::new(), format!(r#"sc.range(0, 1).pipe({WAITS}).saveAsTextFile("out")"#));
    let mut child = start(&folder, "", &code);
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    assert_eq!((child.wait().unwrap().code(), folder.listing()), (Some(129), vec![]));

    let mut child = start(&folder, "trap '' HUP;", &code);
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    folder.put("go", "");
    assert!(child.wait().unwrap().success());
    assert_eq!(folder.text("out/part-00000"), "1\n2\n");
}

#[test]
fn ctrl_c_does_not_reach_a_piped_command_that_would_pass_for_finished() {
    let command = WAITS.replace("echo 1;", "trap ': > trapped; exit 0' INT; echo 1;");
    let folder = Folder::new();
    let mut child = start(&folder, "", &format!("sc.range(0, 1).pipe({command}).count()"));
    kill_process_group(Pid::from_child(&child), Signal::INT).unwrap();
    let mut printed = String::new();
    child.stdout.take().unwrap().read_to_string(&mut printed).unwrap();
    assert_eq!((child.wait().unwrap().code(), printed, folder.listing()), (Some(130), String::new(), vec![]));
}

#[cfg(target_os = "linux")]
#[test]
fn spills_go_to_a_disk() {
    let folder = Folder::new();
    let code = r#"sc.range(0, 9).persist(StorageLevel.DISK_ONLY).foreach(|n| { eprintln("ready"); loop {} })"#;
    for before in ["unset TMPDIR;", "export TMPDIR=/dev/shm;"] {
        let mut child = start(&folder, before, code);
        let open = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten();
        let spills = open.filter_map(|entry| entry.path().read_link().ok()).filter(|path| path.starts_with("/var/tmp"));
        let spills = spills.count();
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(spills, 1, "{before}");
    }
}
