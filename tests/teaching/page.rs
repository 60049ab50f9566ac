//! The live page's server and the saved report. `.ci/browser` checks them in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, ChildStdout, Stdio};

use crate::DIVISION;
use crate::common::shell;

/// A shell that serves its page, until its stdin is dropped.
struct Served {
    child: Child,
    stdout: BufReader<ChildStdout>,
    address: String,
}

impl Served {
    fn start(port: u16) -> Self {
        let mut command = shell(&["--quiet", "--conf", &format!("spark.ui.port={port}")]).into_command();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut served = Self { stdout: BufReader::new(child.stdout.take().unwrap()), child, address: String::new() };
        served.address = served.run(":ui").split("http://").nth(1).unwrap().split('/').next().unwrap().to_owned();
        served
    }

    /// What the lines print. Piped input is read one statement ahead, so two more follow them.
    fn run(&mut self, lines: &str) -> String {
        writeln!(self.child.stdin.as_mut().unwrap(), "{lines}\nprint(\"done\")\n()").unwrap();
        let lines = (&mut self.stdout).lines().map(Result::unwrap);
        lines.take_while(|line| line != "done").collect()
    }

    fn request(&self, line: &str, host: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "{line} HTTP/1.0\r\nHost: {host}\r\nContent-Length: 0\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn get(&self, path: &str) -> String {
        self.request(&format!("GET {path}"), &self.address)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        drop(self.child.wait());
    }
}

#[test]
fn the_page_follows_the_session() {
    let mut served = Served::start(0);
    assert!(served.address.starts_with("127.0.0.1:"));
    assert!(served.get("/").contains("No job has run yet"));
    served.run(&format!("{DIVISION}g.count()\ng.count()"));
    let newest = served.get("/view/newest");
    assert!(newest.contains("Job 1: count") && newest.contains("g = join"), "{newest}");
    assert_eq!(newest.matches("class=\"stage skipped\"").count(), 2);
    assert_eq!(served.get("/view/0").matches("class=\"stage ran\"").count(), 3);
    served.run(":reset");
    assert!(served.get("/").contains("No job has run yet"));
}

#[test]
fn the_server_only_reads_and_only_for_this_machine() {
    let served = Served::start(0);
    let status = |line, host| served.request(line, host).split(' ').nth(1).unwrap().to_owned();
    assert_eq!(status("GET /", "localhost:8080"), "200");
    for host in ["example.com", "localhost.example.com:4040", "127.0.0.1.example.com", ""] {
        assert_eq!(status("GET /", host), "403", "{host}");
    }
    assert_eq!(status("POST /", "localhost"), "405");
    assert_eq!(status("GET /Cargo.toml", "localhost"), "404");
}

#[test]
fn a_taken_port_moves_to_a_later_one() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let served = Served::start(port);
    let moved: u16 = served.address.rsplit(':').next().unwrap().parse().unwrap();
    assert!(moved > port && served.get("/").contains("<h1>ferro-shell</h1>"));
}

#[test]
fn a_report_is_one_file_in_which_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let code = r#"sc.setJobDescription("<i>job")
let r = sc.parallelize([1]).setName("<i>rdd").cache().repartition(2)
r.count()
try { r.foreach(|x| { throw "<i>error" }) } catch { }
:report out.html"#;
    shell(&["--name", "<i>app"]).dir(folder.path()).stdin(code).run().ok();
    let html = std::fs::read_to_string(folder.path().join("out.html")).unwrap();
    for name in ["job", "rdd", "error", "app"] {
        assert!(html.contains(&format!("&lt;i&gt;{name}")), "{name}");
    }
    assert!(html.contains("id=\"job-0\"") && html.contains("class=\"stage skipped\""));
    assert!(!html.contains("<i>") && !html.contains("<script") && !html.contains("src="));
}
