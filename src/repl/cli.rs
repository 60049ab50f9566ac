//! The command line.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser, ValueHint};

use crate::api::Conf;
use crate::lang::ScriptError;

const EXAMPLES: &str = "\
Examples:
  ferro-shell                                       open the prompt; :help lists its commands
  ferro-shell --master 'local[4]' job.rhai in.txt   run a script on four threads, with args == [\"in.txt\"]
  ferro-shell -e 'sc.textFile(\"app.log\").count'     print one value
  ferro-shell < session.txt                         as if typed: results echo
  ferro-shell --replay talk.rhai --step             present a script, one statement for each Enter

Exit status: 0 on success, 1 after an error in a script, 2 after a usage error, 130 after Ctrl-C.";

/// Apache Spark's spark-shell as one native binary, with Rhai as its language
#[derive(Debug, Parser)]
#[command(name = "ferro-shell", version, after_help = EXAMPLES, args_override_self = true)]
#[command(override_usage = "ferro-shell [OPTIONS] [FILE [ARG]...]
       ferro-shell [OPTIONS] -e CODE [ARG]...
       ferro-shell [OPTIONS] --replay FILE [--step] [ARG]...")]
pub struct Cli {
    /// A script to run, then what it finds in `args`. Flags go before it
    #[arg(value_name = "FILE", trailing_var_arg = true, value_hint = ValueHint::FilePath)]
    pub words: Vec<String>,

    /// Run CODE as a script, then print its final value
    #[arg(short, long, value_name = "CODE", allow_hyphen_values = true, conflicts_with = "replay")]
    #[arg(action = clap::ArgAction::Append)]
    pub eval: Vec<String>,

    /// Show each statement of FILE after the prompt, with its comments and its result
    #[arg(long, value_name = "FILE")]
    pub replay: Option<PathBuf>,

    /// With --replay: wait for Enter before each statement, and take other statements in between
    #[arg(long, requires = "replay")]
    pub step: bool,

    /// Run FILE first, in any mode (also -I; may be repeated)
    #[arg(short = 'i', short_alias = 'I', value_name = "FILE")]
    pub preload: Vec<PathBuf>,

    /// Where tasks run: local, local[N], local[*], local[N,F] to try each task F times, or on a Spark cluster,
    /// such as spark://HOST:PORT [default: local[*]]
    #[arg(long, value_name = "MASTER")]
    master: Option<String>,

    /// A setting, such as spark.default.parallelism=8 or ferro.seed=1 (may be repeated)
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = setting)]
    conf: Vec<(String, String)>,

    /// Read settings from a Java properties file; flags override them
    #[arg(long, value_name = "FILE")]
    properties_file: Option<PathBuf>,

    /// The application's name
    #[arg(long)]
    name: Option<String>,

    /// Memory for shuffles and caches, such as 512m or 4g; the rest goes to disk
    #[arg(long, value_name = "SIZE")]
    driver_memory: Option<String>,

    /// Leave out the job reports
    #[arg(short, long)]
    pub quiet: bool,

    /// Print a completion script for SHELL
    #[arg(long, value_name = "SHELL", exclusive = true)]
    completions: Option<clap_complete::Shell>,

    /// Print the manual page, as roff
    #[arg(long, exclusive = true)]
    man: bool,

    /// Run a Spark executor's tasks, with this many bytes of memory and this folder for spills
    #[arg(long, hide = true, exclusive = true, num_args = 2, value_names = ["BYTES", "FOLDER"])]
    cluster_worker: Vec<String>,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.to_owned())),
        _ => Err("write KEY=VALUE, such as spark.default.parallelism=8"),
    }
}

impl Cli {
    /// The settings: flags override `--conf`, which overrides the properties file.
    pub fn conf(&self) -> Result<Conf, ScriptError> {
        let mut settings = self.properties_file.as_deref().map(properties).transpose()?.unwrap_or_default();
        settings.extend(self.conf.iter().cloned());
        let flags = [
            ("spark.master", &self.master),
            ("spark.app.name", &self.name),
            ("spark.driver.memory", &self.driver_memory),
        ];
        settings.extend(flags.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value.clone()?))));
        Conf::new(settings).map_err(|error| ScriptError::new(error.to_string()))
    }

    /// Serves as a cluster's worker, if that was asked for.
    pub fn serve_cluster(&self) -> Option<io::Result<()>> {
        let [memory, folder] = &self.cluster_worker[..] else { return None };
        Some(memory.parse().map_err(io::Error::other).and_then(|memory| crate::cluster::serve(memory, folder.into())))
    }

    /// Prints the completion script or the manual page, if one was asked for.
    pub fn print_document(&self) -> Option<io::Result<()>> {
        let mut document = Vec::new();
        let made = match self.completions {
            Some(shell) => {
                clap_complete::generate(shell, &mut Self::command(), "ferro-shell", &mut document);
                Ok(())
            }
            None if self.man => clap_mangen::Man::new(Self::command()).render(&mut document),
            None => return None,
        };
        Some(made.and_then(|()| io::stdout().write_all(&document)))
    }
}

fn properties(path: &Path) -> Result<Vec<(String, String)>, ScriptError> {
    let unreadable =
        |cause: &dyn std::fmt::Display| ScriptError::new(format!("cannot read {}: {cause}", path.display()));
    let file = BufReader::new(File::open(path).map_err(|error| unreadable(&error))?);
    let mut settings = Vec::new();
    java_properties::PropertiesIter::new_with_encoding(file, encoding_rs::UTF_8)
        .read_into(|key, value| settings.push((key, value.trim().to_owned())))
        .map_err(|error| unreadable(&error))?;
    Ok(settings)
}
