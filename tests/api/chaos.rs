//! Random programs give their undisturbed answers under losses, failures, cancellations and tiny budgets.
//!
//! `CHAOS_CASES=10000 cargo test --release --test api chaos` runs more of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use ferro_shell::api::{Conf, SparkContext};
use ferro_shell::executor::*;
use ferro_shell::lang::closure::Runtime;
use ferro_shell::lang::{self, Console, ErrorKind, Interrupt, Outcome, ScriptError, Session, Sources, Stream};
use ferro_shell::rdd::{RddId, ShuffleId};
use ferro_shell::value::{Owned, Value};
use rand::rngs::Xoshiro256PlusPlus as Chance;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

const ATTEMPTS: usize = 3;
const INJECTED: &str = "an injected failure";

/// `N` stands for a number of partitions, and `OTHER` for an earlier RDD. Every RDD holds pairs of ints.
/// The closures are not commutative, so a change in the order of records changes the answer.
const TRANSFORMATIONS: &[&str] = &[
    "map(|k, v| [(k * 7 + v) % 211, v])",
    "filter(|k, v| v % 5 != 0)",
    "mapValues(|v| { if TaskContext.attemptNumber == 0 && v % 97 == 1 && FLAKY { throw \"flaky\" } v + 1 })",
    "sample(false, 0.8, 5)",
    "coalesce(N)",
    "repartition(N)",
    "partitionBy(N)",
    "distinct(N)",
    "sortByKey(false, N)",
    "reduceByKey(|a, b| (a * 3 + b) % 1009, N)",
    "groupByKey(N).mapValues(|vs| vs[0] + vs.len())",
    "zipWithIndex().map(|p, i| [p[0], (p[1] + i) % 1009])",
    "mapPartitions(|ps| { let n = 0; let kept = []; for p in ps { n = (n * 3 + p[1]) % 1009; kept.push([p[0], n]) } kept })",
    "union(OTHER)",
    "subtractByKey(OTHER.filter(|k, v| k % 3 == 0))",
    "leftOuterJoin(OTHER.reduceByKey(|a, b| a, N)).mapValues(|v| (v[0] + (v[1] ?? 1)) % 1009)",
    "cogroup(OTHER, N).mapValues(|v| v[0].len() * 2 + v[1].len())",
    "cache()",
    "persist(StorageLevel.MEMORY_ONLY)",
    "mapValues(|v| v).persist(StorageLevel.MEMORY_AND_DISK).mapValues(|v| v)",
];
const ACTIONS: &[&str] = &[
    "count()",
    "take(20)",
    "top(3)",
    "lookup(4).len()",
    "aggregate(0, |h, p| (h * 31 + p[0] * 7 + p[1]) % 1000003, |a, b| (a * 37 + b) % 1000003)",
];

/// Statements; those that are actions give a value.
fn program(chance: &mut Chance) -> Vec<String> {
    let (records, keys) = (*[0, 10, 300, 3000].choose(chance).unwrap(), chance.random_range(1..2000));
    let mut lines = vec![format!("let r0 = sc.range(0, {records}, 1, N).map(|x| [x * x % {keys}, x % 1009])")];
    let count = chance.random_range(2..8);
    for last in 1..=count {
        let transformation = TRANSFORMATIONS.choose(chance).unwrap();
        let other = format!("r{}", chance.random_range(0..last));
        lines.push(format!("let r{last} = r{}.{}", last - 1, transformation.replace("OTHER", &other)));
        if chance.random_bool(0.4) {
            lines.push(format!("r{}.{}", chance.random_range(0..=last), ACTIONS.choose(chance).unwrap()));
        }
    }
    lines.extend([4, 0, 4].map(|action| format!("r{count}.{}", ACTIONS[action])));
    lines.iter().map(|line| line.replace("N)", &format!("{})", chance.random_range(1..6)))).collect()
}

/// How often each kind of trouble happened.
#[derive(Default)]
struct Tally {
    fetch_failures: AtomicUsize,
    task_errors: AtomicUsize,
    spills: AtomicUsize,
    stopped_jobs: AtomicUsize,
}

/// The local backend, which loses blocks without telling the scheduler, and now and then stops a job.
struct Unreliable {
    local: LocalBackend,
    chance: Chance,
    /// How much more trouble it may make, so that every program ends.
    mischief: usize,
    shuffles: Vec<(ShuffleId, usize)>,
    cached: Vec<(RddId, usize)>,
    interrupt: Interrupt,
    tally: Arc<Tally>,
}

impl Unreliable {
    fn meddle(&mut self, event: &mut TaskEvent) {
        match (self.chance.random_range(0..8), event) {
            (0..4, _) if let Some((shuffle, map)) = self.shuffles.choose(&mut self.chance) => {
                self.local.drop_shuffle(*shuffle, Some(*map));
            }
            (4 | 5, _) if let Some((rdd, partition)) = self.cached.choose(&mut self.chance) => {
                self.local.drop_cache(*rdd, Some(*partition));
            }
            (6, _) => self.interrupt.store(true, Relaxed),
            (7, TaskEvent::Ended { task, result, .. }) => {
                task.attempt = ATTEMPTS - 1;
                *result = Err(TaskFailure::Error(ScriptError::new(INJECTED)));
            }
            _ => return,
        }
        self.mischief -= 1;
    }
}

impl Backend for Unreliable {
    fn slots(&self) -> usize {
        self.local.slots()
    }

    fn submit(&mut self, tasks: TaskSet) {
        for partition in &tasks.partitions {
            if let Output::Shuffle(shuffle) = &tasks.plan.output {
                self.shuffles.push((shuffle.id, *partition));
            }
            self.cached
                .extend(tasks.plan.nodes.iter().filter(|node| node.storage.keeps()).map(|node| (node.rdd, *partition)));
        }
        self.local.submit(tasks);
    }

    fn next_event(&mut self, timeout: Duration) -> Option<TaskEvent> {
        // Looking often lets trouble come between the tasks of one stage.
        let mut event = self.local.next_event(timeout.min(Duration::from_micros(500)))?;
        if let TaskEvent::Ended { result, metrics, .. } = &event {
            self.tally.fetch_failures.fetch_add(matches!(result, Err(TaskFailure::Fetch { .. })).into(), Relaxed);
            self.tally.task_errors.fetch_add(matches!(result, Err(TaskFailure::Error(_))).into(), Relaxed);
            self.tally.spills.fetch_add((metrics.spilled_bytes > 0).into(), Relaxed);
        }
        if self.mischief > 0 && self.chance.random_bool(0.1) {
            self.meddle(&mut event);
        }
        Some(event)
    }

    fn cancel(&mut self) {
        self.local.cancel();
    }

    fn cached(&self, rdd: RddId) -> Vec<CachedPartition> {
        self.local.cached(rdd)
    }

    fn drop_shuffle(&mut self, shuffle: ShuffleId, map: Option<usize>) {
        self.local.drop_shuffle(shuffle, map);
    }

    fn drop_cache(&mut self, rdd: RddId, partition: Option<usize>) {
        self.local.drop_cache(rdd, partition);
    }

    fn release_cache(&mut self, rdd: RddId) {
        self.local.release_cache(rdd);
    }
}

struct Silent;

impl Console for Silent {
    fn print(&self, _: Stream, _: &str) -> std::io::Result<()> {
        Ok(())
    }
}

/// The values of the program's actions. One that is stopped on purpose is entered again.
fn answers(lines: &[String], seed: u64, disturbed: bool, tally: &Arc<Tally>) -> Result<Vec<String>, ScriptError> {
    let mut chance = Chance::seed_from_u64(!seed);
    let (runtime, sources) = (Arc::new(Runtime::new(true)), Sources::default());
    let interrupt = Interrupt::default();
    let memory = disturbed.then(|| 1 << chance.random_range(16..21));
    let config =
        LocalConfig { threads: if disturbed { chance.random_range(1..5) } else { 1 }, memory, local_dir: None };
    let backend = Unreliable {
        local: LocalBackend::new(config, runtime.clone(), Arc::new(Silent))?,
        chance,
        mischief: if disturbed { 9 } else { 0 },
        shuffles: Vec::new(),
        cached: Vec::new(),
        interrupt: interrupt.clone(),
        tally: tally.clone(),
    };
    let conf = Conf::new([("spark.master".to_owned(), format!("local[1,{ATTEMPTS}]"))]).unwrap();
    let sc = SparkContext::with_backend(conf, Box::new(backend), runtime, interrupt.clone(), sources.clone());
    let mut session = Session::new(Arc::new(Silent), interrupt.clone(), 0, sources.clone(), true);
    ferro_shell::script::install(&mut session, &sc);
    session.set_global("FLAKY", Owned::new(Value::bool(disturbed)));
    let mut answers = Vec::new();
    for line in lines {
        let source = sources.add("chaos", 1, line);
        let outcome = loop {
            interrupt.store(false, Relaxed);
            match session.eval(source, 0..line.len()) {
                Err(error) if error.kind == ErrorKind::Interrupted || error.message == INJECTED => {
                    tally.stopped_jobs.fetch_add(1, Relaxed);
                }
                outcome => break outcome?,
            }
        };
        if let (Outcome::Value, value) = (outcome, session.result()) {
            answers.push(format!("{value:?}"));
        }
    }
    Ok(answers)
}

#[test]
fn disturbed_programs_give_the_undisturbed_answers() {
    let cases = std::env::var("CHAOS_CASES").map_or(60_u64, |count| count.parse().unwrap());
    let tally = Arc::new(Tally::default());
    let check = |seed| {
        let lines = program(&mut Chance::seed_from_u64(seed));
        let (wanted, got) = (answers(&lines, seed, false, &tally), answers(&lines, seed, true, &tally));
        (wanted.is_err() || got != wanted).then(|| format!("seed {seed}\n{}\n{wanted:?}\n{got:?}", lines.join("\n")))
    };
    let pool = rayon::ThreadPoolBuilder::new().stack_size(lang::STACK_BYTES).build().unwrap();
    let mut wrong: Vec<_> = pool.install(|| (0..cases).into_par_iter().filter_map(check).collect());
    wrong.sort_by_key(String::len);
    assert!(
        wrong.is_empty(),
        "{} cases went wrong, such as\n{}",
        wrong.len(),
        wrong[..wrong.len().min(3)].join("\n\n")
    );
    let seen = [&tally.fetch_failures, &tally.task_errors, &tally.spills, &tally.stopped_jobs].map(|n| n.load(Relaxed));
    println!("fetch failures, task errors, tasks that spilled, stopped jobs: {seen:?}");
    assert!(!seen.contains(&0), "some kind of trouble never happened: {seen:?}");
}
