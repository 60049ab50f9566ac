//! The process beside each Spark executor. It runs that executor's tasks, and keeps their caches and compiled code.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::link::{self, Kind, Message};
use super::payload::{Assignment, ContextId, Holdings, Order, Report};
use super::pieces;
use crate::executor::{Output, Stage, TaskFailure, TaskMetrics, TaskOutput, Worker};
use crate::lang::closure::Runtime;
use crate::lang::{Broadcast, Console, Interrupt, STACK_BYTES, ScriptError, Stream};
use crate::rdd::{RddId, ShuffleId};
use crate::storage::{Budget, Fetched, LostOutput, ShuffleSource, Store};
use crate::value::wire;

/// How many decoded task sets are kept for their further tasks.
const KEPT_SETS: usize = 8;
/// How many blocks may wait between a task's link and the task.
const READ_AHEAD: usize = 16;

struct Server {
    memory: u64,
    folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    contexts: HashMap<ContextId, Arc<Context>>,
    sets: VecDeque<(i64, Arc<Context>, Arc<Stage>)>,
    next_order: u64,
}

struct Context {
    id: ContextId,
    worker: Worker,
    broadcasts: Mutex<HashMap<u64, Broadcast>>,
    /// The RDDs that may have partitions in the cache.
    persisted: Mutex<BTreeSet<RddId>>,
}

/// One task's link to its Spark task.
struct Line {
    link: UnixStream,
    incoming: Receiver<Message>,
    /// Set when the link closes.
    cancel: Interrupt,
}

/// Serves tasks until standard input closes, as it does when the executor ends. `folder` takes spill files.
pub fn serve(memory: u64, folder: PathBuf) -> io::Result<()> {
    let private = super::launch::PrivateFolder::new()?;
    let socket = private.path().join("worker");
    let listener = UnixListener::bind(&socket)?;
    let server = Arc::new(Server { memory, folder, state: Mutex::default() });
    std::thread::Builder::new().spawn(move || {
        for link in listener.incoming().flatten() {
            let server = Arc::clone(&server);
            // Without a thread the link closes, and Spark tries the task again.
            let _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
                if let Err(error) = server.attend(link) {
                    eprintln!("ferro-shell: a task ended early: {error}");
                }
            });
        }
    })?;
    println!("listening at {}", socket.display());
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

impl Server {
    fn attend(&self, link: UnixStream) -> io::Result<()> {
        let line = Line::open(link)?;
        let [set, partition, attempt] = line.next()?.numbers[..] else { return Err(io::ErrorKind::InvalidData.into()) };
        PRINTS.set(Some(line.link.try_clone()?));
        let (context, stage) = self.prepare(set, &line)?;
        let (result, metrics) = context.run(&stage, partition as usize, attempt as usize, &line);
        let next_order = self.state.lock().next_order;
        let mut report = Report { result, metrics, holdings: context.holdings(&stage, next_order) };
        let cause = match wire::to_bytes(&report) {
            Ok(bytes) if bytes.len() <= link::MAX_BYTES => return line.send(Kind::Report, &[], &bytes),
            Ok(_) => "it is larger than 2 GiB".to_owned(),
            Err(error) => error.to_string(),
        };
        report.result = Err(TaskFailure::Error(ScriptError::new(format!("cannot send a task's result: {cause}"))));
        line.send(Kind::Report, &[], &wire::to_bytes(&report).map_err(io::Error::other)?)
    }

    /// The lock is held throughout, so that a plan or a broadcast is asked for only once.
    fn prepare(&self, set: i64, line: &Line) -> io::Result<(Arc<Context>, Arc<Stage>)> {
        let mut state = self.state.lock();
        if let Some((_, context, stage)) = state.sets.iter().find(|(id, ..)| *id == set) {
            return Ok((Arc::clone(context), Arc::clone(stage)));
        }
        let assignment: Assignment = line.need(-1)?;
        assignment.orders.iter().for_each(|(number, order)| state.obey(*number, *order));
        let context = match state.contexts.get(&assignment.context) {
            Some(context) => Arc::clone(context),
            None => Arc::new(self.context(&assignment)?),
        };
        state.contexts.insert(context.id, Arc::clone(&context));
        let mut broadcasts = context.broadcasts.lock();
        for id in &assignment.broadcasts {
            if !broadcasts.contains_key(id) {
                broadcasts.insert(*id, Broadcast::new(*id, line.need(context.id.qualify(*id))?));
            }
        }
        let (tasks, _) = Broadcast::by_id(broadcasts.clone(), || wire::from_bytes(&assignment.tasks));
        drop(broadcasts);
        let stage = Arc::new(Stage::new(tasks.map_err(io::Error::other)?));
        state.sets.truncate(KEPT_SETS - 1);
        state.sets.push_front((set, Arc::clone(&context), Arc::clone(&stage)));
        Ok((context, stage))
    }

    fn context(&self, assignment: &Assignment) -> io::Result<Context> {
        let budget = Budget::new(Some(self.memory), assignment.threads);
        let store = Store::new(budget, Some(self.folder.clone())).map_err(io::Error::other)?;
        let worker = Worker {
            runtime: Arc::new(Runtime::new(assignment.compile)),
            store,
            console: Arc::new(Relay),
            stack_bytes: STACK_BYTES,
        };
        Ok(Context { id: assignment.context, worker, broadcasts: Mutex::default(), persisted: Mutex::default() })
    }
}

impl State {
    fn obey(&mut self, number: u64, order: Order) {
        if number < self.next_order {
            return;
        }
        self.next_order = number + 1;
        let cache = |id| self.contexts.get(&id).into_iter().map(|context| context.worker.store.cache());
        match order {
            Order::DropCache(id, rdd, partition) => cache(id).for_each(|cache| cache.remove(rdd, partition)),
            Order::ReleaseCache(id, rdd) => cache(id).for_each(|cache| cache.release(rdd)),
            Order::DropBroadcast(id, broadcast) => {
                self.contexts.get(&id).and_then(|context| context.broadcasts.lock().remove(&broadcast));
            }
            Order::Close(id) => {
                self.contexts.remove(&id);
                self.sets.retain(|(_, context, _)| context.id != id);
            }
        }
    }
}

impl Context {
    fn run(
        &self,
        stage: &Stage,
        partition: usize,
        attempt: usize,
        line: &Line,
    ) -> (Result<TaskOutput, TaskFailure>, TaskMetrics) {
        let waited = line.wait(stage.tasks.delay.of(partition));
        let source = Remote { context: self, line, last: RefCell::default(), failure: RefCell::default() };
        let (result, mut metrics) = self.worker.run(stage, partition, attempt, &source, &line.cancel);
        metrics.duration += waited;
        let result = source.failure.take().map_or(result, |error| Err(TaskFailure::Error(error)));
        drop(source);
        let result = result.and_then(|finished| {
            if let (Output::Shuffle(shuffle), Some(written)) = (&stage.tasks.plan.output, finished.written) {
                let send = |reducer, bytes: &[u8]| line.send(Kind::Block, &[reducer as i64], bytes);
                let reducers = shuffle.partitioner.partitions().max(1);
                pieces::cut(written, partition, reducers, send).map_err(TaskFailure::Error)?;
            }
            Ok(finished.output)
        });
        (result, metrics)
    }

    fn holdings(&self, stage: &Stage, next_order: u64) -> Holdings {
        let mut persisted = self.persisted.lock();
        persisted.extend(stage.tasks.plan.nodes.iter().filter(|node| node.storage.keeps()).map(|node| node.rdd));
        let mut cached: Vec<_> =
            persisted.iter().map(|rdd| (*rdd, self.worker.store.cache().partitions(*rdd))).collect();
        cached.retain(|(_, partitions)| !partitions.is_empty());
        *persisted = cached.iter().map(|(rdd, _)| *rdd).collect();
        Holdings { at: SystemTime::now(), next_order, cached }
    }
}

impl Line {
    fn open(link: UnixStream) -> io::Result<Self> {
        let (sender, incoming) = sync_channel(READ_AHEAD);
        let cancel = Interrupt::default();
        let (messages, closed) = (link::messages(link.try_clone()?), Arc::clone(&cancel));
        std::thread::Builder::new().spawn(move || {
            // Only the end of the task stops the sending, and then nobody wants the rest.
            messages.map(|message| sender.send(message)).find(Result::is_err);
            closed.store(true, Ordering::Relaxed);
        })?;
        Ok(Self { link, incoming, cancel })
    }

    fn send(&self, kind: Kind, numbers: &[i64], bytes: &[u8]) -> io::Result<()> {
        link::send(&self.link, kind, numbers, bytes)
    }

    fn next(&self) -> io::Result<Message> {
        self.incoming.recv().map_err(|_| io::ErrorKind::UnexpectedEof.into())
    }

    fn need<T: serde::de::DeserializeOwned>(&self, id: i64) -> io::Result<T> {
        self.send(Kind::Need, &[id], &[])?;
        wire::from_bytes(&self.next()?.bytes).map_err(io::Error::other)
    }

    /// Nothing arrives unasked, so this ends early only if the link closes.
    fn wait(&self, delay: Duration) -> Duration {
        let start = Instant::now();
        self.incoming.recv_timeout(delay).ok();
        start.elapsed()
    }
}

/// Without this, a task that ends early would leave its Spark task waiting.
impl Drop for Line {
    fn drop(&mut self) {
        self.link.shutdown(std::net::Shutdown::Both).ok();
    }
}

/// Shuffle input that Spark fetches.
struct Remote<'t> {
    context: &'t Context,
    line: &'t Line,
    /// A task may look at its input before it reads it, which should not move it twice.
    last: RefCell<Option<((ShuffleId, usize), Fetched)>>,
    /// A failure that a rerun of the map task would not cure.
    failure: RefCell<Option<ScriptError>>,
}

impl ShuffleSource for Remote<'_> {
    fn fetch(&self, shuffle: ShuffleId, maps: usize, reducer: usize) -> Result<Fetched, LostOutput> {
        let copy = |fetched: &Fetched| Fetched { blocks: fetched.blocks.clone(), keys: fetched.keys.clone() };
        if let Some((_, fetched)) = self.last.borrow().as_ref().filter(|(what, _)| *what == (shuffle, reducer)) {
            return Ok(copy(fetched));
        }
        self.last.take();
        let lost = LostOutput { shuffle, map: 0 };
        let what = [self.context.id.qualify(shuffle as u64), reducer as i64];
        self.line.send(Kind::Fetch, &what, &[]).map_err(|_| lost)?;
        // If the link closes midway, the task is cancelled before it reads a record.
        let data = self.line.incoming.iter().take_while(|message| message.kind == Kind::Data);
        let memory = self.context.worker.store.memory();
        let fetched = pieces::join(data.map(|message| message.bytes), shuffle, maps, &memory).map_err(|error| {
            self.failure.replace(Some(error.into()));
            lost
        })??;
        self.last.replace(Some(((shuffle, reducer), copy(&fetched))));
        Ok(fetched)
    }
}

thread_local! {
    /// The link of the task on this thread.
    static PRINTS: RefCell<Option<UnixStream>> = const { RefCell::new(None) };
}

/// Sends a task's prints to the shell.
struct Relay;

impl Console for Relay {
    fn print(&self, stream: Stream, line: &str) -> io::Result<()> {
        let bytes = wire::to_bytes(&(stream, line)).map_err(io::Error::other)?;
        PRINTS.with_borrow(|link| link.as_ref().map_or(Ok(()), |link| link::send(link, Kind::Print, &[], &bytes)))
    }
}
