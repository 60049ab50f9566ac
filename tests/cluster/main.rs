//! What the shell says when a cluster cannot be used. Spark and Java are stand-ins here; `.ci/cluster` uses real ones.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

const LOCAL_CLUSTER: &str = "local-cluster[2,1,1024]";

/// A machine with nothing on its PATH but what a test puts there.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(self, path: &str, script: &str) -> Self {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
        self
    }

    fn with_spark(self, version: &str, submit: &str) -> Self {
        self.with("bin/spark-submit", submit).with(&format!("jars/spark-core_2.13-{version}.jar"), "")
    }

    fn with_jdk(self, javac: &str) -> Self {
        self.with("bin/java", "").with("bin/javac", javac).with("bin/jar", ": > \"$2\"")
    }

    /// Nothing may run, on the cluster or here in its place.
    fn refuses(&self, options: &[&str], wanted: &str) -> String {
        let root = self.0.path().display();
        let run = common::shell(&[options, &["-e", "sc.parallelize([1]).count"]].concat())
            .env("PATH", format!("{root}/bin"))
            .env("XDG_CACHE_HOME", format!("{root}/cache"))
            .env("SPARK_HOME", "")
            .env("JAVA_HOME", "")
            .run();
        assert_eq!((run.status, run.stdout.as_str()), (Some(2), ""), "{}", run.stderr);
        assert!(run.stderr.contains(wanted), "{}", run.stderr);
        run.stderr
    }
}

#[test]
fn names_what_is_not_installed() {
    let spark = |version| Machine::new().with_spark(version, "");
    for (machine, wanted) in [
        (Machine::new(), "no `spark-submit` on the PATH"),
        (Machine::new().with("bin/spark-submit", ""), "holds no Spark"),
        (spark("3.5.1"), "holds Spark 3.5.1"),
        (spark("4.3.0"), "needs Java"),
        (spark("4.3.0").with("bin/java", ""), "no `javac` on the PATH"),
        (spark("4.3.0").with_jdk("echo release 17 not supported >&2; exit 2"), "release 17 not supported"),
    ] {
        machine.refuses(&["--master", LOCAL_CLUSTER], wanted);
    }
}

#[test]
fn names_a_master_that_does_not_answer() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let machine = Machine::new().with_spark("4.3.0", "").with_jdk("");
    machine.refuses(&["--master", &format!("spark://{closed}")], &format!("cannot reach the master spark://{closed}"));
    machine.refuses(&["--master", "spark://127.0.0.1"], "spark://HOST:PORT");
}

#[test]
fn passes_settings_in_a_file_and_repeats_sparks_complaint() {
    let submit = r#"echo "arguments: $*"
        while [ "$1" != --properties-file ]; do shift; done
        while read -r line; do case $line in *.secret*|ferro*) echo "file: $line";; esac; done < "$2"
        exit 1"#;
    let machine = Machine::new().with_spark("4.3.0", submit).with_jdk("");
    let options = ["--master", "yarn", "--conf", "spark.authenticate.secret=sesame", "--conf", "ferro.seed=1"];
    let said = machine.refuses(&options, "Spark said: file: spark.authenticate.secret=sesame");
    assert!(said.contains("arguments: --master yarn") && !said.contains("ferro.seed"), "{said}");
    assert_eq!(said.matches("sesame").count(), 1, "{said}");
}
