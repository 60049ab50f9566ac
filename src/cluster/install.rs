//! Finds the user's Spark and JDK, and compiles the bridge against them once.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::lang::ScriptError;

const SOURCES: [(&str, &str); 5] = [
    ("Driver.java", include_str!("bridge/Driver.java")),
    ("Link.java", include_str!("bridge/Link.java")),
    ("Plugin.java", include_str!("bridge/Plugin.java")),
    ("Sets.java", include_str!("bridge/Sets.java")),
    ("StageRdd.java", include_str!("bridge/StageRdd.java")),
];
const GET_SPARK: &str = "install Spark 4, for example with `pip install pyspark==4.3.0`, \
                         and put spark-submit on the PATH or set SPARK_HOME";
const GET_JDK: &str = "install a JDK of version 17 or later, and put it on the PATH or set JAVA_HOME";

/// An installation of Spark that the bridge can use.
pub struct Spark {
    pub home: PathBuf,
    version: String,
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// What the program prints, or else what it complains of.
fn run(command: &mut Command) -> Result<String, String> {
    let output = command.stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// A program of the JDK that Spark's scripts will choose.
fn jdk_tool(name: &str) -> Result<PathBuf, ScriptError> {
    let (found, place) = match variable("JAVA_HOME") {
        Some(home) => (which::which(home.join("bin").join(name)), format!("in JAVA_HOME, {}", home.display())),
        None => (which::which(name), "on the PATH".to_owned()),
    };
    let needed = if name == "java" { "Java" } else { "a JDK the first time" };
    found.map_err(|_| {
        ScriptError::new(format!("a cluster needs {needed}, and there is no `{name}` {place}")).help(GET_JDK)
    })
}

impl Spark {
    pub fn find() -> Result<Self, ScriptError> {
        let home = variable("SPARK_HOME").map_or_else(Self::home_on_path, Ok)?;
        let jars = fs::read_dir(home.join("jars")).into_iter().flatten().flatten();
        let version = jars.filter_map(|jar| jar.file_name().into_string().ok()).find_map(|name| {
            Some(name.strip_prefix("spark-core_")?.strip_suffix(".jar")?.split_once('-')?.1.to_owned())
        });
        let problem = match version {
            Some(version) if version.starts_with("4.") => return jdk_tool("java").map(|_| Self { home, version }),
            Some(version) => format!("a cluster needs Spark 4, and {} holds Spark {version}", home.display()),
            None => format!("{} holds no Spark: it has no jars/spark-core_*.jar", home.display()),
        };
        Err(ScriptError::new(problem).help(GET_SPARK))
    }

    /// pip keeps Spark apart from its commands, and installs one that says where.
    fn home_on_path() -> Result<PathBuf, ScriptError> {
        let failed = |problem: String| ScriptError::new(problem).help(GET_SPARK);
        let submit = which::which("spark-submit").ok().and_then(|path| path.canonicalize().ok()).ok_or_else(|| {
            failed("a cluster needs Spark, but SPARK_HOME is not set and there is no `spark-submit` on the PATH".into())
        })?;
        let finder = submit.with_file_name("find_spark_home.py");
        if !finder.exists() {
            return Ok(submit.ancestors().nth(2).unwrap_or(&submit).to_owned());
        }
        let home = run(&mut Command::new(&finder));
        home.map(PathBuf::from).map_err(|cause| failed(format!("{} did not find Spark: {cause}", finder.display())))
    }

    /// The bridge's jar, from the user's cache folder.
    pub fn bridge(&self) -> Result<PathBuf, ScriptError> {
        let no_cache =
            || ScriptError::new("there is no cache folder for the bridge to Spark").help("set XDG_CACHE_HOME");
        let folder = dirs::cache_dir().ok_or_else(no_cache)?.join("ferro-shell");
        let checksum = crc32fast::hash(SOURCES.map(|(_, source)| source).concat().as_bytes());
        let jar = folder.join(format!("bridge-{}-{checksum:08x}.jar", self.version));
        if !jar.exists() {
            self.compile(&folder, &jar)?;
        }
        Ok(jar)
    }

    fn compile(&self, folder: &Path, jar: &Path) -> Result<(), ScriptError> {
        let (javac, packer) = (jdk_tool("javac")?, jdk_tool("jar")?);
        let unwritable = |error| {
            ScriptError::new(format!("cannot write the bridge to Spark in {}: {error}", folder.display()))
                .help("set XDG_CACHE_HOME to a writable folder")
        };
        let failed = |output: String| {
            let output = output.lines().take(8).collect::<Vec<_>>().join("\n");
            ScriptError::new(format!("cannot compile the bridge against Spark {}: {output}", self.version))
                .help("it needs a JDK of version 17 or later, and is tested with Spark 4.3.0")
        };
        let work = fs::create_dir_all(folder).and_then(|()| tempfile::tempdir_in(folder)).map_err(unwritable)?;
        SOURCES.iter().try_for_each(|(name, source)| fs::write(work.path().join(name), source)).map_err(unwritable)?;
        let jars = std::path::absolute(self.home.join("jars/*")).map_err(unwritable)?;
        let mut compile = Command::new(javac);
        compile.args(["--release", "17", "-proc:none", "-nowarn", "-d", "classes", "-cp"]).arg(jars);
        run(compile.args(SOURCES.map(|(name, _)| name)).current_dir(&work)).map_err(failed)?;
        run(Command::new(packer).args(["cf", "bridge.jar", "-C", "classes", "."]).current_dir(&work))
            .map_err(failed)?;
        fs::rename(work.path().join("bridge.jar"), jar).map_err(unwritable)
    }
}
