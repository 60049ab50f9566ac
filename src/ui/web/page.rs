//! The page's HTML. All of it is made here, so the script only swaps it in and the report needs none.

use std::sync::Arc;

use html_escape::encode_text;

use super::Scene;
use crate::scheduler::JobRecord;
use crate::ui::dag::{self, Subject};
use crate::ui::picture::class;
use crate::ui::table::Table;
use crate::ui::text::{count, escape, number};
use crate::ui::{overview, timeline, words};

const STYLE: &str = include_str!("../../../assets/web/page.css");
/// How many of the newest jobs, stages, shuffles or caches a table lists, and how many jobs a report draws.
const MOST_ROWS: usize = 100;

/// The whole live page round its first view.
pub fn live(view: &str) -> String {
    document(&format!(
        "<p id=\"offline\" hidden>The shell no longer answers. This is the last view it sent.</p>\n<div id=\"view\">{view}</div>\n<script src=\"/live.js\"></script>"
    ))
}

/// The part of the live page that changes: the chosen job, or else the newest.
pub fn view(scene: &Scene, chosen: Option<usize>) -> String {
    let jobs = scene.jobs();
    let pinned = jobs.iter().find(|job| Some(job.id) == chosen);
    let shown = pinned.or(jobs.last());
    let hint = match pinned {
        Some(_) => "<a href=\"#\">Follow the newest job again</a>",
        None => "Follows the newest job. Choose a row to stay with it.",
    };
    frame(scene, &jobs, shown.map(|job| job.id), hint, &shown.map(|job| job_section(scene, job)).unwrap_or_default())
}

/// One file that needs nothing else.
pub fn report(scene: &Scene) -> String {
    let jobs = scene.jobs();
    let sections: String = newest(&jobs).iter().map(|job| job_section(scene, job)).collect();
    document(&frame(scene, &jobs, None, "Choose a row to go to its job.", &sections))
}

fn newest<T>(items: &[T]) -> &[T] {
    &items[items.len().saturating_sub(MOST_ROWS)..]
}

const GENERATOR: &str = r#"<meta name="generator" content="ferro-shell">"#;

/// Whether a page is one that `report` made.
pub fn is_ours(page: &str) -> bool {
    page.contains(GENERATOR)
}

fn document(body: &str) -> String {
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
{GENERATOR}
<link rel="icon" href="data:,">
<title>ferro-shell</title>
<style>
{STYLE}</style>
</head>
<body>
{body}
</body>
</html>
"#
    )
}

fn note(text: &str) -> String {
    format!("<p class=\"note\">{}</p>\n", encode_text(text))
}

/// A table of the newest of `all` rows.
fn scrolled(
    table: &Table,
    all: usize,
    attributes: impl Fn(usize) -> String,
    link: impl Fn(usize) -> Option<String>,
) -> String {
    let cut = if all > table.rows.len() {
        note(&format!("The last {} of {}.", table.rows.len(), number(all)))
    } else {
        String::new()
    };
    format!("<div class=\"rows\">{}</div>\n{cut}", table.html(attributes, link))
}

fn frame(scene: &Scene, jobs: &[Arc<JobRecord>], shown: Option<usize>, hint: &str, sections: &str) -> String {
    let listed: Vec<_> = newest(jobs).iter().rev().cloned().collect();
    let job_list = if jobs.is_empty() {
        note(overview::NO_JOBS)
    } else {
        let marks = |at: usize| if Some(listed[at].id) == shown { "class=\"shown\"".to_owned() } else { String::new() };
        let link = |at: usize| Some(format!("#job-{}", listed[at].id));
        let mut table = overview::jobs(&listed);
        for (row, job) in table.rows.iter_mut().zip(&listed) {
            row[1] = format!("{}\n{}", row[1], words::job_purpose(job)).trim_end().to_owned();
        }
        scrolled(&table, jobs.len(), marks, link) + &*format!("<p class=\"note\">{hint}</p>")
    };
    let conf = format!(
        "The application {} runs on {}, with {}.",
        scene.sc.conf().app_name,
        scene.sc.master(),
        count(scene.sc.slots(), "thread")
    );
    format!(
        "<header><h1>ferro-shell</h1><p>{}</p></header>\n<main>\n<section id=\"jobs\"><h2>Jobs</h2>\n{job_list}</section>\n\
         <div id=\"details\">{sections}</div>\n<section id=\"storage\">{}</section>\n</main>",
        encode_text(&escape(&conf)),
        storage(scene)
    )
}

fn storage(scene: &Scene) -> String {
    let (shuffles, caches) = (&scene.storage.shuffles, &scene.storage.caches);
    let plain = |table: Table, all: usize| scrolled(&table, all, |_| String::new(), |_| None);
    let shuffles = match shuffles.len() {
        0 => note(overview::NO_SHUFFLES),
        all => plain(overview::shuffles(newest(shuffles)), all) + &*note(overview::SHUFFLES_LEGEND),
    };
    let caches = match caches.len() {
        0 => note(overview::NO_CACHES),
        all => plain(overview::caches(newest(caches), &scene.names), all),
    };
    format!("<h2>{}</h2>\n{shuffles}<h2>{}</h2>\n{caches}", overview::SHUFFLES_TITLE, overview::CACHES_TITLE)
}

fn job_section(scene: &Scene, job: &JobRecord) -> String {
    let mut html = format!("<h2>{}</h2>\n", encode_text(&words::job_title(job)));
    if let Some(error) = &job.error {
        html += &format!("<p class=\"error\">{}</p>\n", encode_text(&escape(error)));
    }
    if job.stages.is_empty() {
        html += &note(words::NO_STAGES);
    } else {
        html += &dag::svg(&Subject::job(job, &scene.names), false);
        html +=
            &note("Records flow down. Purple arrows are shuffles, which end stages. What is dashed was not computed.");
        let stages = newest(&job.stages);
        let status = |at: usize| format!("class=\"{}\"", class(words::tone(&stages[at].status)));
        html += "<h3>Stages</h3>\n";
        html += &scrolled(&overview::stages(stages.iter()), job.stages.len(), status, |_| None);
        html.extend(overview::stage_notes(stages.iter()).iter().map(|text| note(text)));
        html += &note(overview::STAGES_LEGEND);
        html += "<h3>Timeline</h3>\n";
        html += &timeline::svg(job).unwrap_or_default();
        html += &note(&timeline::summary(job));
    }
    format!("<section class=\"job\" id=\"job-{}\">\n{html}</section>\n", job.id)
}
