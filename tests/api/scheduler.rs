//! The scheduler's decisions, on a backend that computes nothing.

use ferro_shell::lang::ErrorKind;
use ferro_shell::rdd::StorageLevel;
use ferro_shell::scheduler::StageStatus::{Cancelled, Failed, Pending, Ran, Skipped};
use ferro_shell::scheduler::{Event, JobRecord, JobStatus, Skip};

use crate::fake::{Mishap, Rig};

#[test]
fn a_second_job_skips_the_map_stage_under_its_old_id() {
    let rig = Rig::new();
    let rdd = rig.wide(&rig.source(3), 2);
    assert_eq!(rig.run(&rdd), [(0, vec![0, 1, 2]), (1, vec![0, 1])]);
    assert_eq!(rig.run(&rdd), [(2, vec![0, 1])]);
    assert_eq!(rig.statuses(), [Skipped(Skip::Reused { shuffle: 0, job: 0 }), Ran]);
    assert_eq!(rig.last_job().stages[0].info.id, 0);
}

#[test]
fn events_come_in_order() {
    let rig = Rig::new();
    rig.run(&rig.wide(&rig.source(1), 1));
    let stage = |stage| {
        [
            Event::StageWaiting { stage, missing: vec![] },
            Event::StageSubmitted { stage, tasks: 1 },
            Event::TaskStarted { stage, partition: 0, attempt: 0 },
            Event::TaskEnded { stage },
            Event::StageEnded { stage },
        ]
    };
    let start = [Event::JobStarted, Event::StageWaiting { stage: 1, missing: vec![0] }];
    assert_eq!(rig.state().heard, [&start[..], &stage(0), &stage(1), &[Event::JobEnded]].concat());
}

#[test]
fn independent_stages_run_side_by_side_and_a_shared_one_once() {
    let rig = Rig::new();
    let top = rig.wide(&rig.source(1), 1);
    let bottom = rig.call().union(&[rig.wide(&top, 1), rig.wide(&top, 2)]).unwrap();
    assert_eq!(rig.run(&bottom), [(0, vec![0]), (1, vec![0]), (2, vec![0]), (3, vec![0, 1, 2])]);
    assert_eq!(rig.state().most_at_once, 2);
}

#[test]
fn each_skip_has_its_reason() {
    let rig = Rig::new();
    let first = rig.wide(&rig.source(2), 2);
    let second = rig.wide(&first, 2);
    rig.run(&second);
    rig.run(&second);
    let later = Skipped(Skip::LaterShuffle { shuffle: 1, stage: 1 });
    assert_eq!(rig.statuses(), [later, Skipped(Skip::Reused { shuffle: 1, job: 0 }), Ran]);

    rig.call().persist(&first, StorageLevel::MEMORY_ONLY).unwrap();
    rig.run(&first);
    rig.sc.lose_shuffle(0, None).unwrap();
    rig.run(&first);
    assert_eq!(rig.statuses(), [Skipped(Skip::Cached { rdd: first.id() }), Ran]);

    rig.run(&rig.wide(&rig.call().empty_rdd(), 2));
    assert_eq!(rig.statuses(), [Skipped(Skip::NoPartitions), Ran]);
}

#[test]
fn only_what_was_lost_runs_again_and_the_forecast_says_so() {
    let rig = Rig::new();
    let rdd = rig.wide(&rig.source(4), 2);
    rig.call().persist(&rdd, StorageLevel::MEMORY_ONLY).unwrap();
    rig.run(&rdd);
    assert_eq!(rig.sc.lose_shuffle(0, Some(2)), Ok(1));
    assert_eq!(rig.sc.lose_cache(&rdd, Some(1)), Ok(1));
    let forecast = rig.sc.forecast(&rdd).unwrap();
    let facts: Vec<_> = forecast.iter().map(|s| (s.info.id, s.status, s.planned, s.lost, s.lost_cached)).collect();
    assert_eq!(facts, [(0, Pending, 1, 1, 0), (2, Pending, 2, 0, 1)]);
    assert_eq!(rig.run(&rdd), [(0, vec![2]), (2, vec![0, 1])]);
    assert_eq!(rig.sc.forecast(&rdd).unwrap()[1].lost_cached, 0);
}

#[test]
fn a_dead_executor_costs_the_outputs_that_it_held() {
    let rig = Rig::new();
    let rdd = rig.wide(&rig.source(3), 2);
    rig.state().mishaps.push((0, 2, Mishap::Crash(vec![(0, 1)])));
    rig.state().mishaps.push((1, 1, Mishap::Crash(vec![(0, 0), (0, 2)])));
    let submitted = [(0, vec![0, 1, 2]), (0, vec![1, 2]), (1, vec![0, 1]), (0, vec![0, 2]), (1, vec![1])];
    assert_eq!(rig.run(&rdd), submitted);
    assert_eq!(rig.last_job().stages.iter().map(|stage| stage.lost).collect::<Vec<_>>(), [3, 0]);
}

#[test]
fn an_output_lost_in_mid_job_reruns_just_its_task() {
    let rig = Rig::new();
    let rdd = rig.wide(&rig.source(3), 3);
    rig.run(&rdd);
    rig.state().mishaps.push((2, 1, Mishap::Fetch(0, 2)));
    assert_eq!(rig.run(&rdd), [(2, vec![0, 1, 2]), (0, vec![2]), (2, vec![1, 2])]);
    assert_eq!(rig.statuses(), [Ran, Ran]);
    assert_eq!((rig.last_job().stages[0].launched, rig.last_job().stages[0].lost), (1, 1));
}

#[test]
fn a_rerun_reaches_back_as_far_as_outputs_are_missing() {
    let rig = Rig::new();
    let rdd = rig.wide(&rig.wide(&rig.source(2), 2), 1);
    rig.run(&rdd);
    rig.sc.lose_shuffle(0, Some(1)).unwrap();
    rig.state().mishaps.push((3, 0, Mishap::Fetch(1, 0)));
    assert_eq!(rig.run(&rdd), [(3, vec![0]), (0, vec![1]), (1, vec![0]), (3, vec![0])]);
}

#[test]
fn a_cache_evicted_in_mid_job_brings_back_the_stage_that_it_covered() {
    let rig = Rig::new();
    let rdd = rig.wide(&rig.source(2), 1);
    rig.call().persist(&rdd, StorageLevel::MEMORY_ONLY).unwrap();
    rig.run(&rdd);
    rig.sc.lose_shuffle(0, None).unwrap();
    rig.state().mishaps.push((2, 0, Mishap::Fetch(0, 0)));
    assert_eq!(rig.run(&rdd), [(2, vec![0]), (0, vec![0, 1]), (2, vec![0])]);
}

#[test]
fn an_output_that_is_always_lost_fails_the_job() {
    let rig = Rig::new();
    rig.state().mishaps.extend((0..100).map(|_| (1, 0, Mishap::Fetch(0, 0))));
    let error = rig.try_run(&rig.wide(&rig.source(1), 1)).0.unwrap_err();
    assert_eq!(error.message, "output 0 of shuffle 0 was lost or damaged 10 times in one job");
}

#[test]
fn a_failed_job_keeps_its_finished_map_outputs() {
    let rig = Rig::new();
    let rdd = rig.wide(&rig.source(4), 1);
    rig.state().mishaps.push((0, 2, Mishap::Error));
    assert_eq!(rig.try_run(&rdd).0.unwrap_err().notes, ["in stage 0, partition 2"]);
    assert_eq!((rig.last_job().status, rig.statuses()), (JobStatus::Failed, vec![Failed, Cancelled]));
    assert_eq!(rig.run(&rdd), [(0, vec![2, 3]), (2, vec![0])]);
}

#[test]
fn a_cancelled_job_keeps_its_finished_map_outputs() {
    let rig = Rig::new();
    let rdd = rig.wide(&rig.source(4), 1);
    rig.state().mishaps.push((0, 1, Mishap::Interrupt));
    assert_eq!(rig.try_run(&rdd).0.unwrap_err().kind, ErrorKind::Interrupted);
    assert_eq!((rig.last_job().status, rig.statuses()), (JobStatus::Cancelled, vec![Cancelled, Cancelled]));
    assert_eq!(rig.run(&rdd), [(0, vec![2, 3]), (2, vec![0])]);
}

#[test]
fn what_no_variable_reaches_is_freed() {
    let rig = Rig::new();
    let kept = rig.wide(&rig.source(1), 1);
    let dropped = rig.wide(&kept, 1);
    rig.call().persist(&dropped, StorageLevel::MEMORY_ONLY).unwrap();
    rig.run(&dropped);
    let id = dropped.id();
    drop(dropped);
    let storage = rig.sc.storage();
    assert_eq!(storage.shuffles.iter().map(|shuffle| shuffle.id).collect::<Vec<_>>(), [0]);
    assert!(!storage.caches[0].reachable);
    assert_eq!(rig.state().released, [id]);
    drop(kept);
    assert!(rig.sc.storage().shuffles.is_empty() && rig.state().outputs.is_empty());
}

#[test]
fn many_jobs_leave_a_bounded_state() {
    let rig = Rig::new();
    for _ in 0..1500 {
        let rdd = rig.wide(&rig.source(1), 1);
        rig.call().persist(&rdd, StorageLevel::MEMORY_ONLY).unwrap();
        rig.run(&rdd);
    }
    let (history, storage) = (rig.sc.history(), rig.sc.storage());
    assert_eq!((history.jobs().len(), history.jobs()[0].id, history.job(1499).unwrap().id), (1000, 500, 1499));
    assert_eq!((storage.shuffles.len(), storage.caches.len()), (0, 100));
    assert_eq!(rig.state().cache.len(), 100);
}

#[test]
fn a_peek_leaves_no_trace() {
    let rig = Rig::new();
    let old = rig.wide(&rig.source(2), 2);
    rig.run(&old);
    rig.sc.lose_shuffle(0, Some(1)).unwrap();
    let heard = rig.state().heard.len();
    let new = rig.wide(&old, 3);
    assert_eq!(rig.sc.peek(&[old, new.clone()], 2, 5).unwrap().iter().map(Vec::len).collect::<Vec<_>>(), [2, 2]);
    assert_eq!(Vec::from_iter(rig.state().outputs.clone()), [(0, 0)]);
    assert_eq!((rig.state().heard.len(), rig.sc.history().jobs().len()), (heard, 1));
    rig.state().submitted.clear();
    assert_eq!(rig.run(&new), [(0, vec![1]), (2, vec![0, 1]), (3, vec![0, 1, 2])]);
}

#[test]
fn deep_lineages_run_print_and_drop_on_a_small_stack() {
    let deep = || {
        let rig = Rig::new();
        let maps = (0..100_000).fold(rig.source(1), |rdd, _| rig.narrow(&rdd));
        assert_eq!(rig.run(&maps).len(), 1);
        assert!(rig.sc.debug_string(&maps).unwrap().ends_with("stops after 10000 lines"));
        let shuffles = (0..10_000).fold(rig.source(1), |rdd, _| rig.wide(&rdd, 1));
        assert_eq!(rig.run(&shuffles).len(), 10_001);
        assert!(rig.sc.debug_string(&shuffles).unwrap().ends_with("stops after 200 levels"));
        let doubled =
            (0..40).fold(rig.source(1), |rdd, _| rig.wide(&rig.call().union(&[rdd.clone(), rdd]).unwrap(), 2));
        assert_eq!(rig.run(&doubled).len(), 41);
        assert_eq!(rig.sc.debug_string(&doubled).unwrap().lines().count(), 10_001);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(deep).unwrap().join().unwrap();
}

#[test]
fn old_jobs_of_a_loop_keep_their_skips() {
    let rig = Rig::new();
    let facts =
        |job: &JobRecord| job.stages.iter().map(|stage| (stage.info.id, stage.status, stage.launched)).collect();
    let mut rdd = rig.source(1);
    let mut when_new: Vec<Vec<_>> = Vec::new();
    for _ in 0..60 {
        rdd = rig.call().union(&[rig.wide(&rig.source(1), 1), rig.wide(&rdd, 1)]).unwrap();
        rig.run(&rdd);
        when_new.push(facts(&rig.last_job()));
    }
    assert_eq!(rig.sc.history().jobs().iter().map(|job| facts(job)).collect::<Vec<_>>(), when_new);
}
