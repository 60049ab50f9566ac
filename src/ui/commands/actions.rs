//! The commands that change something, or start something.

use std::time::Duration;

use super::Reply;
use super::request::{Request, file};
use crate::lang::ScriptError;
use crate::ui::text::{count, ids};
use crate::ui::web::{self, Server};
use crate::ui::{lessons, words};

const LONGEST_DELAY: Duration = Duration::from_secs(60);

pub fn lose(request: &mut Request, args: &str) -> Result<Reply, ScriptError> {
    let sc = request.ui.sc.clone();
    let words: Vec<&str> = args.split_whitespace().collect();
    let (lost, noun, owner) = match words[..] {
        ["shuffle", shuffle] | ["shuffle", shuffle, _] => {
            let map = words.get(2).map(|map| request.number("MAP", map)).transpose()?;
            let shuffle = request.number("the shuffle's id", shuffle)?;
            (sc.lose_shuffle(shuffle, map)?, "map output", format!("shuffle {shuffle}"))
        }
        ["cache", rdd] | ["cache", rdd, _] => {
            let partition = words.get(2).map(|partition| request.number("PART", partition)).transpose()?;
            let rdd = request.rdd(rdd)?;
            (sc.lose_cache(&rdd, partition)?, "cached partition", words::known_as(&*rdd.info()?, &request.names()))
        }
        _ => {
            let storage = sc.storage();
            let or_none = |ids: String| if ids.is_empty() { "none".to_owned() } else { ids };
            let shuffles = or_none(ids(storage.shuffles.iter().map(|shuffle| shuffle.id)));
            let caches = or_none(ids(storage.caches.iter().map(|cache| cache.rdd.id)));
            return Err(request
                .misuse("say what to lose")
                .note(format!("shuffles: {shuffles}; cached RDDs: {caches}")));
        }
    };
    Ok(request.say(&match lost {
        0 => format!("Nothing was lost: {owner} has no such {noun} now."),
        _ => format!("Lost {} of {owner}. A job that needs what is lost will redo it.", count(lost, noun)),
    }))
}

pub fn slow(request: &mut Request, args: &str) -> Result<Reply, ScriptError> {
    let delay = match args {
        "" => request.ui.sc.delay(),
        "off" => Duration::ZERO,
        _ => humantime::parse_duration(args).ok().filter(|delay| *delay <= LONGEST_DELAY).ok_or_else(|| {
            ScriptError::new(format!("`{args}` is not a time of up to a minute"))
                .help("write :slow 300ms, :slow 2s or :slow off")
        })?,
    };
    request.ui.sc.set_delay(delay);
    Ok(request.say(&match delay {
        Duration::ZERO => "Tasks run at full speed.".to_owned(),
        _ => format!("Each task first waits {}, until :slow off.", humantime::format_duration(delay)),
    }))
}

pub fn ui(request: &mut Request, args: &str) -> Result<Reply, ScriptError> {
    match args {
        "" => {
            let server = match request.ui.server.take() {
                Some(server) => server,
                None => Server::start(request.ui.sc.conf().ui_port, request.ui.scene(request.names()))?,
            };
            Ok(Reply::Text(format!("The live page is at {}", request.ui.server.insert(server).address())))
        }
        "off" => {
            request.ui.server = None;
            Ok(request.say("The live page is off."))
        }
        _ => Err(request.misuse(format!(":ui does not take `{args}`")).note("--conf spark.ui.port=N chooses the port")),
    }
}

pub fn report(request: &mut Request, args: &str) -> Result<Reply, ScriptError> {
    let (path, extension) = file(args.trim_start_matches('>'));
    if !matches!(&*extension, "html" | "htm") {
        return Err(request.misuse("a report needs a file name that ends in .html"));
    }
    if !args.starts_with('>') && path.is_file() && !std::fs::read_to_string(&path).is_ok_and(|page| web::is_ours(&page))
    {
        return Err(ScriptError::new(format!("{} exists, and is not an earlier report", path.display()))
            .help(format!("choose a new name, or replace it with :report > {args}")));
    }
    request.save(&path, &web::report(&request.ui.scene(request.names())))
}

pub fn lessons(request: &mut Request, args: &str) -> Result<Reply, ScriptError> {
    if args.is_empty() {
        return Ok(lessons::list(request.look()).into());
    }
    let lesson = lessons::find(args)?;
    Ok(Reply::Lesson { name: format!("{}.rhai", lesson.name), text: lesson.text })
}
