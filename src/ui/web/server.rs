//! The live page's server. It listens on the loopback address only, and answers only reads.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use tiny_http::{Header, Method, Request, Response};

use super::{Scene, page};
use crate::lang::ScriptError;

const SCRIPT: &str = include_str!("../../../assets/web/live.js");
/// How many ports after the first are tried, as with Spark's `spark.port.maxRetries`.
const RETRIES: u16 = 16;
const HEADERS: [(&str, &str); 3] = [
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
    (
        "Content-Security-Policy",
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'",
    ),
];

/// Serves until it is dropped.
pub struct Server {
    http: Arc<tiny_http::Server>,
    port: u16,
    /// Emptied on drop, so that a slow reader cannot keep the context and its files alive.
    scene: Arc<Mutex<Option<Scene>>>,
}

impl Server {
    /// Starts on `first_port` or the next free one. Port 0 asks the system for any.
    pub fn start(first_port: u16, scene: Scene) -> Result<Self, ScriptError> {
        let last_port = first_port.saturating_add(RETRIES);
        let server = Self::listen(first_port, last_port).map_err(|error| {
            ScriptError::new(format!("cannot serve the page on any port from {first_port} to {last_port}: {error}"))
                .help("start with --conf spark.ui.port=0 for any free port, or use :report FILE.html")
        })?;
        server.show(scene);
        Ok(server)
    }

    fn listen(first_port: u16, last_port: u16) -> io::Result<Self> {
        let addresses: Vec<std::net::SocketAddr> =
            (first_port..=last_port).map(|port| (Ipv4Addr::LOCALHOST, port).into()).collect();
        let listener = TcpListener::bind(&addresses[..])?;
        let port = listener.local_addr()?.port();
        let http = Arc::new(tiny_http::Server::from_listener(listener, None).map_err(io::Error::other)?);
        let server = Self { http: http.clone(), port, scene: Arc::default() };
        let scene = server.scene.clone();
        std::thread::Builder::new().name("ui".to_owned()).spawn(move || {
            for request in http.incoming_requests() {
                let response = answer(&request, &scene);
                // A browser that has left needs no answer.
                let _ = request.respond(response);
            }
        })?;
        Ok(server)
    }

    pub fn address(&self) -> String {
        format!("http://{}:{}/", Ipv4Addr::LOCALHOST, self.port)
    }

    pub fn show(&self, scene: Scene) {
        scene.running.wanted.store(true, Ordering::Relaxed);
        *self.scene.lock() = Some(scene);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(scene) = self.scene.lock().take() {
            scene.running.wanted.store(false, Ordering::Relaxed);
        }
        self.http.unblock();
    }
}

fn answer(request: &Request, scene: &Mutex<Option<Scene>>) -> Response<io::Cursor<Vec<u8>>> {
    let view = |job: Option<usize>| {
        // Drawing takes a while, and the prompt must not wait for it.
        let scene = scene.lock().clone();
        scene.map(|scene| page::view(&scene, job)).unwrap_or_default()
    };
    let (status, kind, body) = match request.url() {
        _ if !is_local(request) => {
            (403, "text/plain", "This page is served only as 127.0.0.1 or localhost.\n".to_owned())
        }
        _ if !matches!(request.method(), Method::Get | Method::Head) => {
            (405, "text/plain", "This page is read-only.\n".to_owned())
        }
        "/" => (200, "text/html", page::live(&view(None))),
        "/live.js" => (200, "text/javascript", SCRIPT.to_owned()),
        url => match url.strip_prefix("/view/") {
            Some(job) => (200, "text/html", view(job.parse().ok())),
            None => (404, "text/plain", "There is only the page at /.\n".to_owned()),
        },
    };
    let kind = format!("{kind}; charset=utf-8");
    let headers = HEADERS.into_iter().chain([("Content-Type", kind.as_str())]);
    let headers = headers.filter_map(|(name, value)| Header::from_bytes(name, value).ok());
    headers.fold(Response::from_data(body).with_status_code(status), Response::with_header)
}

/// Another site can point its own name at 127.0.0.1, but the browser then sends that name as the host.
/// Any port is fine, so that the page works through an SSH tunnel.
fn is_local(request: &Request) -> bool {
    let mut hosts = request.headers().iter().filter(|header| header.field.equiv("Host"));
    let (Some(host), None) = (hosts.next(), hosts.next()) else { return false };
    let host = host.value.as_str();
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    name == "127.0.0.1" || name.eq_ignore_ascii_case("localhost")
}
