//! The commands that look inside jobs, for the prompt to list, complete and run.

mod actions;
mod request;
mod views;

use request::Request;

use super::{Ui, lessons};
use crate::lang::ScriptError;
use crate::rdd::Rdd;
use crate::value::Value;

/// What a command needs of the prompt.
pub trait Host {
    /// The value of an expression, without an echo.
    fn eval(&mut self, expression: &str) -> Result<Value<'_>, ScriptError>;

    /// The variables that hold RDDs.
    fn rdds(&self) -> Vec<(String, Rdd)>;
}

/// What the prompt should do after a command.
pub enum Reply {
    /// Print this on stdout.
    Text(String),
    /// Step through this script in a session of its own.
    Lesson { name: String, text: &'static str },
}

impl From<Vec<String>> for Reply {
    fn from(lines: Vec<String>) -> Self {
        Self::Text(lines.join("\n"))
    }
}

pub struct Command {
    pub name: &'static str,
    pub usage: &'static str,
    pub summary: &'static str,
    /// More about it, with examples.
    pub help: &'static str,
    /// What its arguments complete to, besides variables.
    pub words: fn() -> Vec<&'static str>,
    action: fn(&mut Request, &str) -> Result<Reply, ScriptError>,
}

impl Command {
    pub fn run(&self, ui: &mut Ui, args: &str, host: &mut dyn Host) -> Result<Reply, ScriptError> {
        (self.action)(&mut Request { ui, host, usage: self.usage }, args.trim().trim_end_matches(';').trim_end())
    }
}

pub fn commands() -> &'static [Command] {
    &[
        Command {
            name: "explain",
            usage: ":explain RDD",
            summary: "Forecast an action's stages and skips, without running it",
            help: "Asks the scheduler which stages an action on all of the RDD's partitions would run or skip, and why. \
                   It also says which closures are compiled, or which line prevents that.\n\n  :explain counts",
            words: Vec::new,
            action: views::explain,
        },
        Command {
            name: "dag",
            usage: ":dag RDD|job [N] [> FILE]",
            summary: "Draw the stage graph, or save it as .svg or .dot",
            help: "Draws RDDs inside their stages: for an RDD as the next action would find them, and for a job as they \
                   were. Long lineages fold, except in a .dot file.\n\n  :dag counts\n  :dag job 1\n  :dag job > last.svg",
            words: || vec!["job"],
            action: views::dag,
        },
        Command {
            name: "jobs",
            usage: ":jobs [COUNT]",
            summary: "List the last jobs",
            help: "Lists the last 20 jobs, or as many as asked. sc.jobs() gives them as data.\n\n  :jobs\n  :jobs 100",
            words: Vec::new,
            action: views::jobs,
        },
        Command {
            name: "stages",
            usage: ":stages [JOB]",
            summary: "List stages with their tasks, records, shuffle bytes and skew",
            help: "Lists the stages of one job, or of the last three.\n\n  :stages\n  :stages 0",
            words: Vec::new,
            action: views::stages,
        },
        Command {
            name: "storage",
            usage: ":storage",
            summary: "Show the shuffle-id-to-stage map and what is cached",
            help: "Shows what jobs have left behind for later ones: each shuffle with its stage and map outputs, and \
                   each persisted RDD with its cached partitions.",
            words: Vec::new,
            action: views::storage,
        },
        Command {
            name: "peek",
            usage: ":peek RDD",
            summary: "Show each partition's first records at every step",
            help: "Computes the first records of the first partitions after each transformation. It leaves no job, \
                   shuffle, cache, print or accumulator change behind.\n\n  :peek counts",
            words: Vec::new,
            action: views::peek,
        },
        Command {
            name: "timeline",
            usage: ":timeline [JOB]",
            summary: "Draw a job's tasks on the threads over time",
            help: "Draws the tasks of a job, or of the last one. For tiny jobs, use :slow first.\n\n  :timeline\n  :timeline 0",
            words: Vec::new,
            action: views::timeline,
        },
        Command {
            name: "lose",
            usage: ":lose shuffle S [MAP] | cache RDD [PART]",
            summary: "Drop map outputs or cached partitions, as a dead executor would",
            help: "The next job recomputes only what was lost. :storage lists what there is to lose. In scripts, use \
                   sc.loseShuffle(S [, MAP]) and rdd.loseCache([PART]).\n\n  :lose shuffle 0 1\n  :lose cache words",
            words: || vec!["shuffle", "cache"],
            action: actions::lose,
        },
        Command {
            name: "slow",
            usage: ":slow TIME|off",
            summary: "Delay each task, so that the bar can be watched",
            help: "Each task waits this long before it starts its work.\n\n  :slow 300ms\n  :slow off",
            words: || vec!["300ms", "1s", "off"],
            action: actions::slow,
        },
        Command {
            name: "ui",
            usage: ":ui [off]",
            summary: "Serve a live page of jobs, graphs, timelines and storage",
            help: "Serves a read-only page on 127.0.0.1, at port 4040 or the next free one. \
                   --conf spark.ui.port=N chooses another.\n\n  :ui\n  :ui off",
            words: || vec!["off"],
            action: actions::ui,
        },
        Command {
            name: "report",
            usage: ":report FILE.html",
            summary: "Save the page as one file",
            help: "Writes the last 100 jobs and the storage as a page that needs no other file.\n\n  :report class.html",
            words: Vec::new,
            action: actions::report,
        },
        Command {
            name: "lessons",
            usage: ":lessons [NAME]",
            summary: "List the lessons, or step through one",
            help: "A lesson runs in a session of its own. Enter runs its next step, and anything else that you type runs \
                   in between. Ctrl-D leaves it.\n\n  :lessons\n  :lessons skipping\n  :lessons 5",
            words: lessons::names,
            action: actions::lessons,
        },
    ]
}
