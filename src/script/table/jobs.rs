//! What `sc` tells of its jobs, and how it disturbs them.

use super::on_sc;
use crate::scheduler::{JobRecord, LogLevel, StageRecord};
use crate::script::Method;
use crate::script::args::{Args, text};
use crate::script::convert::{give, map};
use crate::value::{Arena, Owned, Value};

pub const METHODS: &[Method] = &[
    on_sc(&["setLogLevel(level)"])
        .says(r#"At `"INFO"` and below, logs the scheduler's decisions to stderr. The default is `"WARN"`."#)
        .example(r#"sc.setLogLevel("INFO")"#, "")
        .runs(|a| {
            let wanted = format!("one of {}", LogLevel::NAMED.map(|(name, _)| format!("{name:?}")).join(", "));
            a.sc.set_log_level(a.get(0, &wanted, |value| LogLevel::named(&text(value)?))?);
            give(())
        }),
    on_sc(&["setJobDescription(text)"])
        .says("Labels the jobs that follow. `()` takes the label away.")
        .example(r#"sc.setJobDescription("load the orders")"#, "")
        .runs(|a| {
            let description = a.get(0, "text or ()", |value| if value.is_unit() { Some(None) } else { text(value).map(Some) })?;
            a.sc.set_job_description(description.as_deref());
            give(())
        }),
    on_sc(&["jobs()"])
        .says(
            "The last 1,000 jobs, oldest first, as `#{id, status, stages: [#{id, rdd, status, tasks, shuffleRecords}]}`. \
             A job `succeeded`, `failed` or was `cancelled`; a stage `ran`, `failed`, or was `skipped` or `cancelled`.",
        )
        .example(
            "let r = sc.parallelize(1 to 4).repartition(2); r.count(); r.count(); sc.jobs()[-1].stages.map(|s| s.status)",
            r#"["skipped", "ran"]"#,
        )
        .runs(|a| give(Owned::build(|arena| arena.collect(a.sc.history().jobs().iter().map(|record| job(arena, record)))))),
    on_sc(&["loseShuffle(id [, map])"])
        .says("Drops the output of one map task of a shuffle, or of all, as a dead executor would. The next job makes it again.")
        .example(
            "let r = sc.range(0, 8).distinct(); r.count(); sc.loseShuffle(0, 0); r.count(); sc.jobs()[1].stages[0].tasks",
            "1",
        )
        .runs(|a| give(a.sc.lose_shuffle(a.count(0)?, a.optional(1, Args::count)?).map(drop)?)),
];

fn job<'a>(arena: &'a Arena, job: &JobRecord) -> Value<'a> {
    let int = |n: usize| Value::int(n as i64);
    let stage = |stage: &StageRecord| {
        let (id, rdd, status) = (int(stage.info.id), int(stage.info.rdd().id), Value::str(stage.status.name()));
        let (tasks, records) = (int(stage.launched), Value::int(stage.totals.shuffle_records as i64));
        map(arena, [("id", id), ("rdd", rdd), ("status", status), ("tasks", tasks), ("shuffleRecords", records)])
    };
    let stages = arena.collect(job.stages.iter().map(stage));
    map(arena, [("id", int(job.id)), ("status", Value::str(job.status.name())), ("stages", stages)])
}
