//! The one Spark application of this process. Contexts share it, since a second would find the cluster's cores taken.

use std::io::IsTerminal;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::executors::Executors;
use super::launch::{ClusterConfig, POLL, Process};
use super::link::{self, Kind, Message};
use super::payload::ContextId;
use crate::lang::{Console, Interrupt, ScriptError, Stream};
use crate::value::wire;

static CURRENT: Mutex<Weak<Mutex<Application>>> = Mutex::new(Weak::new());

pub struct Application {
    pub id: String,
    pub executors: Arc<Mutex<Executors>>,
    /// Why no more tasks can run, once that is so.
    pub failure: Option<ScriptError>,
    config: ClusterConfig,
    contexts: i64,
    link: UnixStream,
    news: Receiver<News>,
    process: Process,
}

pub enum News {
    Message(Message, Instant),
    /// A line that a task of this set printed could not be written.
    PrintFailed(i64, ScriptError),
}

impl Application {
    /// The running application, or else a new one as soon as it has executors.
    pub fn join(
        config: ClusterConfig,
        console: Arc<dyn Console>,
        interrupt: &Interrupt,
    ) -> Result<(Arc<Mutex<Self>>, ContextId), ScriptError> {
        let mut current = CURRENT.lock();
        let running = current.upgrade().filter(|shared| {
            let application = shared.lock();
            application.config == config && application.failure.is_none()
        });
        let shared = match running {
            Some(shared) => shared,
            None => Arc::new(Mutex::new(Self::start(config, console, interrupt)?)),
        };
        *current = Arc::downgrade(&shared);
        let mut application = shared.lock();
        application.contexts += 1;
        let context = ContextId(application.contexts);
        drop(application);
        Ok((shared, context))
    }

    fn start(config: ClusterConfig, console: Arc<dyn Console>, interrupt: &Interrupt) -> Result<Self, ScriptError> {
        if std::io::stderr().is_terminal() {
            console.print(Stream::Err, &format!("Starting Spark on {} ...", config.master.escape_debug())).ok();
        }
        let (process, link) = Process::start(&config, interrupt)?;
        let (sender, news) = channel();
        let executors = Arc::default();
        let mut application =
            Self { id: String::new(), executors, failure: None, config, contexts: 0, link, news, process };
        let listener = Listener { console, executors: Arc::clone(&application.executors), news: sender };
        let listen = |link| std::thread::Builder::new().name("bridge".to_owned()).spawn(move || listener.listen(link));
        let listening = application.link.try_clone().and_then(listen);
        listening.map_err(|error| ScriptError::new(format!("cannot listen to Spark: {error}")))?;
        while !interrupt.load(Ordering::Relaxed) {
            if let Some(News::Message(message, _)) = application.next(POLL) {
                application.id = message.text();
                return Ok(application);
            }
            application.failure.take().map_or(Ok(()), Err)?;
        }
        Err(ScriptError::interrupted())
    }

    /// A link that has closed shows in [`Application::next`].
    pub fn send(&self, kind: Kind, numbers: &[i64], bytes: &[u8]) {
        link::send(&self.link, kind, numbers, bytes).ok();
    }

    /// `None` after `timeout`, or at once when there is a `failure`.
    pub fn next(&mut self, timeout: Duration) -> Option<News> {
        if self.failure.is_some() {
            return None;
        }
        let mut error = match self.news.recv_timeout(timeout) {
            Ok(News::Message(message, _)) if message.kind == Kind::Failed => {
                let text = message.text();
                let (problem, help) = text.split_once('\0').unwrap_or((&text, ""));
                if help.is_empty() { ScriptError::new(problem) } else { ScriptError::new(problem).help(help) }
            }
            Ok(news) => return Some(news),
            Err(RecvTimeoutError::Timeout) => return None,
            Err(RecvTimeoutError::Disconnected) => ScriptError::new("Spark's driver has ended"),
        };
        if !self.id.is_empty() {
            error = error.note("`:reset` starts a new application");
        }
        self.link.shutdown(Shutdown::Both).ok();
        self.failure = Some(self.process.explain(error));
        None
    }
}

impl Drop for Application {
    fn drop(&mut self) {
        self.link.shutdown(Shutdown::Both).ok();
    }
}

/// Deals with what cannot wait for a job to ask: prints, and executors that come and go.
struct Listener {
    console: Arc<dyn Console>,
    executors: Arc<Mutex<Executors>>,
    news: Sender<News>,
}

impl Listener {
    fn listen(self, link: UnixStream) {
        for message in link::messages(link) {
            if let Some(news) = self.hear(message) {
                // Nobody listens once the application is dropped, which also closes the link.
                self.news.send(news).ok();
            }
        }
    }

    fn hear(&self, message: Message) -> Option<News> {
        match (message.kind, &message.numbers[..]) {
            (Kind::Print, [set]) => {
                let (stream, line): (Stream, String) = wire::from_bytes(&message.bytes).ok()?;
                return Some(News::PrintFailed(*set, ScriptError::of_print(&self.console.print(stream, &line).err()?)));
            }
            (Kind::ExecutorAdded, [id, cores]) => self.executors.lock().add(*id, message.text(), *cores as usize),
            (Kind::ExecutorLost, [id]) => {
                let mut executors = self.executors.lock();
                let name = executors.remove(*id)?;
                let waiting = if executors.cores().next().is_none() { "; jobs will wait for a new one" } else { "" };
                drop(executors);
                let reason = message.text();
                let reason =
                    reason.split(char::is_control).next().and_then(|line| line.split(". ").next()).unwrap_or("");
                self.console.print(Stream::Err, &format!("warning: lost {name} ({reason}){waiting}")).ok();
            }
            _ => return Some(News::Message(message, Instant::now())),
        }
        None
    }
}
