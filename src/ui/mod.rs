//! Listeners and views: job reports, tables, charts, the stage graph, the web page and the lessons.

mod commands;
mod dag;
mod explain;
mod lessons;
mod log;
mod methods;
mod overview;
mod peek;
mod picture;
mod plot;
mod report;
mod show;
mod table;
mod terminal;
mod text;
mod timeline;
mod web;
mod words;

use std::sync::Arc;

pub use commands::{Command, Host, Reply, commands};
pub use methods::install;
pub use terminal::Terminal;
pub use text::{Look, Tone, count, cut, escape, listed, time};
use web::{RunningJob, Scene, Server};
use words::Names;

use crate::api::SparkContext;

/// The views of one context. It keeps the context alive.
pub struct Ui {
    sc: SparkContext,
    terminal: Terminal,
    running: Arc<RunningJob>,
    server: Option<Server>,
}

impl Ui {
    /// Puts the listeners on the context's bus. With `quiet`, jobs leave no report.
    pub fn attach(sc: &SparkContext, terminal: &Terminal, quiet: bool) -> Self {
        sc.add_listener(Box::new(log::InfoLog::new(terminal, sc.sources())));
        if !quiet && sc.conf().show_progress {
            sc.add_listener(Box::new(report::Reporter::new(terminal)));
        }
        let running = Arc::<RunningJob>::default();
        sc.add_listener(Box::new(running.clone()));
        Self { sc: sc.clone(), terminal: terminal.clone(), running, server: None }
    }

    /// Takes over the live page of `old`, if it has one, so that the browser follows to this context.
    pub fn adopt_page(&mut self, old: &mut Self) {
        self.server = old.server.take();
        if let Some(server) = &self.server {
            server.show(self.scene(Names::default()));
        }
    }

    /// Tells the live page, if there is one, what the last statement did to variables and storage.
    pub fn refresh(&self, host: &dyn Host) {
        if let Some(server) = &self.server {
            server.show(self.scene(Names::new(&host.rdds())));
        }
    }

    fn scene(&self, names: Names) -> Scene {
        Scene::new(&self.sc, &self.running, names)
    }
}
