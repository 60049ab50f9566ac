//! Builds stages by hand and runs them on a local backend, with no scheduler in between.

use std::sync::Arc;
use std::time::Duration;

use ferro_shell::executor::*;
use ferro_shell::lang::closure::{Origin, Runtime, Step, StepKind};
use ferro_shell::lang::{
    Caller, Closure, Console, Host, Interrupt, STACK_BYTES, ScriptError, Session, Sources, Stream, split,
};
use ferro_shell::rdd::{Action, Op, Partitioner, Shuffle, StorageLevel};
use ferro_shell::value::{Owned, Rows, Value};
use parking_lot::Mutex;

/// Small enough that a few thousand records spill.
pub const TINY: Option<u64> = Some(64 << 10);

/// Keeps what is printed.
#[derive(Default)]
pub struct Printed(pub Mutex<Vec<String>>);

impl Console for Printed {
    fn print(&self, _: Stream, line: &str) -> std::io::Result<()> {
        self.0.lock().push(line.to_owned());
        Ok(())
    }
}

#[derive(Clone, Default)]
struct Capture(Arc<Mutex<Option<Arc<Closure>>>>);

impl Host for Capture {
    fn call<'a>(
        &self,
        caller: &Caller<'a>,
        _: &str,
        args: &[Value<'a>],
        _: bool,
    ) -> Option<Result<Value<'a>, ScriptError>> {
        *self.0.lock() = Some(Closure::capture(caller, args[0])?.unwrap());
        Some(Ok(Value::UNIT))
    }
}

/// The closure that `code` passes to `capture`. Its session is gone on return.
pub fn closure(code: &str) -> Arc<Closure> {
    let capture = || {
        let (sources, captured) = (Sources::default(), Capture::default());
        let mut session = Session::new(Arc::new(Printed::default()), Interrupt::default(), 0, sources.clone(), true);
        session.add_host(captured.clone());
        let source = sources.add("test", 1, code);
        for statement in split(code).spans {
            session.eval(source, statement).unwrap();
        }
        captured.0.lock().take().unwrap()
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, capture).unwrap().join().unwrap()
    })
}

pub fn origin() -> Origin {
    Origin { method: "method".into(), ..Origin::default() }
}

pub fn map(f: &str) -> Op {
    Op::Step(Step { kind: StepKind::Map(closure(&format!("capture({f})"))), origin: origin() })
}

pub fn ints(count: u64) -> Op {
    Op::Range { start: 0, step: 1, count }
}

pub fn array<'a>(values: impl IntoIterator<Item = Value<'a>>) -> Owned {
    Rows::from_iter(values).into_owned()
}

/// A stage's RDDs, all with the same number of partitions.
pub struct Plan {
    nodes: Vec<PlanNode>,
    partitions: usize,
}

impl Plan {
    pub fn new(partitions: usize) -> Self {
        Self { nodes: Vec::new(), partitions }
    }

    pub fn node(mut self, op: Op, inputs: Vec<Input>) -> Self {
        let (rdd, storage) = (self.nodes.len(), StorageLevel::default());
        self.nodes.push(PlanNode {
            rdd,
            op: Arc::new(op),
            inputs,
            partitions: self.partitions,
            storage,
            origin: origin(),
        });
        self
    }

    pub fn source(self, op: Op) -> Self {
        self.node(op, Vec::new())
    }

    /// Adds an RDD that reads the last one.
    pub fn then(self, op: Op) -> Self {
        let last = Input::Node(self.nodes.len() - 1);
        self.node(op, vec![last])
    }

    pub fn persisted(mut self, level: StorageLevel) -> Self {
        self.nodes.last_mut().unwrap().storage = level;
        self
    }

    pub fn action(self, action: Action) -> TaskSet {
        self.tasks(Output::Result(action, origin()))
    }

    /// Writes shuffle 0.
    pub fn shuffled(self, partitioner: Partitioner) -> TaskSet {
        self.tasks(Output::Shuffle(Arc::new(Shuffle {
            id: 0,
            partitioner,
            combiner: None,
            sections: None,
            origin: origin(),
        })))
    }

    fn tasks(self, output: Output) -> TaskSet {
        let (plan, partitions) = (Arc::new(StagePlan { nodes: self.nodes, output }), (0..self.partitions).collect());
        TaskSet { id: 0, stage: 0, plan, partitions, max_failures: 1, delay: Duration::ZERO.into(), traceless: false }
    }
}

pub struct Engine {
    pub backend: LocalBackend,
    pub printed: Arc<Printed>,
    pub folder: tempfile::TempDir,
}

/// A set's ended tasks, by partition and attempt.
pub struct Ended(pub Vec<(Result<TaskOutput, TaskFailure>, TaskMetrics)>);

impl Engine {
    pub fn new(threads: usize, memory: Option<u64>) -> Self {
        let (printed, folder) = (Arc::new(Printed::default()), tempfile::tempdir().unwrap());
        let config = LocalConfig { threads, memory, local_dir: Some(folder.path().to_owned()) };
        let backend = LocalBackend::new(config, Arc::new(Runtime::new(true)), printed.clone()).unwrap();
        Self { backend, printed, folder }
    }

    /// The events up to the end of the next set.
    pub fn events(&mut self) -> Vec<TaskEvent> {
        let events = std::iter::repeat_with(|| self.backend.next_event(Duration::from_secs(120)).expect("it hangs"));
        events.take_while(|event| !matches!(event, TaskEvent::SetEnded { .. })).collect()
    }

    pub fn run(&mut self, tasks: TaskSet) -> Ended {
        self.backend.submit(tasks);
        let mut ended = Vec::new();
        for event in self.events() {
            if let TaskEvent::Ended { task, result, metrics } = event {
                ended.push((task.partition, (result, metrics)));
            }
        }
        ended.sort_by_key(|(partition, _)| *partition);
        Ended(ended.into_iter().map(|(_, outcome)| outcome).collect())
    }
}

impl Ended {
    /// Each task's value, as text that tells `1` from `1.0`.
    pub fn values(&self) -> Vec<String> {
        self.0.iter().map(|(result, _)| format!("{:?}", result.as_ref().unwrap().value)).collect()
    }

    pub fn spilled(&self) -> u64 {
        self.0.iter().map(|(_, metrics)| metrics.spilled_bytes).sum()
    }

    pub fn failure(&self) -> &TaskFailure {
        self.0.iter().rev().find_map(|(result, _)| result.as_ref().err()).expect("no task failed")
    }

    pub fn error(&self) -> &str {
        match self.failure() {
            TaskFailure::Error(error) => &error.message,
            other => panic!("{other:?}"),
        }
    }
}
