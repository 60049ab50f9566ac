//! The local backend's side of its contract with the scheduler.

use std::time::Duration;

use ferro_shell::executor::*;
use ferro_shell::lang::closure::{Step, StepKind};
use ferro_shell::rdd::{Action, Op, Partitioner, StorageLevel};
use ferro_shell::value::wire;

use crate::harness::*;

const IN_MEMORY: StorageLevel = StorageLevel { memory: true, disk: false, deserialized: true };

#[test]
fn a_task_runs_on_a_fresh_engine_after_going_through_bytes() {
    let f = closure(
        r#"const SCALE = 10
        fn scaled(x) { x * SCALE }
        fn described(x) { `${scaled(x)}` }
        let names = #{ "0": ["zero", 0.5], "10": ["ten", ()] }
        let twice = |x| x + x
        capture(|x| [twice.call(x), names[described(x)] ?? 'x'])"#,
    );
    let step = Op::Step(Step { kind: StepKind::Map(f), origin: origin() });
    let bytes = wire::to_bytes(&Plan::new(2).source(ints(3)).then(step).action(Action::Collect)).unwrap();
    let ended = Engine::new(2, None).run(wire::from_bytes(&bytes).unwrap());
    assert_eq!(ended.values(), [r#"[[0, ["zero", 0.5]]]"#, r#"[[2, ["ten", ()]], [4, x]]"#]);
    let output = wire::to_bytes(&ended.0[0].0).unwrap();
    let output: Result<TaskOutput, TaskFailure> = wire::from_bytes(&output).unwrap();
    assert_eq!(format!("{:?}", output.unwrap().value), ended.values()[0]);
}

#[test]
fn tasks_start_in_order_and_sets_in_turn() {
    let mut engine = Engine::new(1, None);
    let tasks = Plan::new(4).source(ints(4)).then(map("|x| print(x)")).action(Action::Count);
    engine.backend.submit(TaskSet { partitions: vec![2, 0, 3], ..tasks.clone() });
    engine.backend.submit(TaskSet { id: 1, partitions: vec![1, 2], ..tasks });
    assert_eq!((engine.events().len(), engine.events().len()), (6, 4));
    assert_eq!(*engine.printed.0.lock(), ["2", "0", "3", "1", "2"]);
}

#[test]
fn no_more_tasks_run_than_there_are_threads() {
    let mut engine = Engine::new(3, None);
    let tasks = Plan::new(30).source(ints(30)).action(Action::Count);
    engine.backend.submit(TaskSet { delay: Duration::from_millis(2).into(), ..tasks });
    let mut busy = [None; 3];
    for event in engine.events() {
        match event {
            TaskEvent::Started { task, slot, .. } => assert_eq!(busy[slot].replace(task.partition), None),
            TaskEvent::Ended { task, .. } => *busy.iter_mut().find(|p| **p == Some(task.partition)).unwrap() = None,
            _ => {}
        }
    }
    assert_eq!(busy, [None; 3]);
}

#[test]
fn a_set_without_tasks_ends() {
    assert!(Engine::new(1, None).run(Plan::new(0).source(ints(0)).action(Action::Count)).0.is_empty());
}

#[test]
fn a_task_is_tried_until_it_has_failed_often_enough() {
    let flaky = map(r#"|x| if x == 1 && TaskContext.attemptNumber < 2 { throw "not yet" } else { x }"#);
    let tasks = Plan::new(3).source(ints(3)).then(flaky).action(Action::Collect);
    let successes = |max_failures| {
        let ended = Engine::new(1, None).run(TaskSet { max_failures, ..tasks.clone() });
        ended.0.iter().map(|(result, _)| result.is_ok()).collect::<Vec<_>>()
    };
    assert_eq!(successes(3), [true, false, false, true, true]);
    assert_eq!(successes(2), [true, false, false]);
}

#[test]
fn cancelling_stops_loops_delays_operators_and_commands() {
    let source = || Plan::new(3).source(ints(1 << 60));
    let sleep = Op::Pipe { command: vec!["sleep".into(), "1000".into()] };
    let mut engine = Engine::new(1, None);
    for tasks in [
        source().then(map("|x| { loop {} }")).action(Action::Count),
        source().action(Action::Count),
        source().persisted(StorageLevel { memory: false, disk: true, deserialized: false }).action(Action::Count),
        source().then(sleep).action(Action::Count),
        TaskSet { delay: Duration::from_secs(1000).into(), ..source().action(Action::Count) },
    ] {
        engine.backend.submit(tasks);
        let first = (0..10_000).find_map(|_| engine.backend.next_event(Duration::from_millis(10)));
        assert!(matches!(first, Some(TaskEvent::Started { .. })));
        assert!(engine.backend.next_event(Duration::from_millis(30)).is_none());
        engine.backend.cancel();
        assert!(matches!(engine.events()[..], [TaskEvent::Ended { result: Err(TaskFailure::Cancelled), .. }]));
    }
    assert_eq!(engine.run(Plan::new(1).source(ints(5)).action(Action::Count)).values(), ["5"]);
}

#[test]
fn a_panic_fails_only_its_task() {
    let mut engine = Engine::new(1, None);
    let ended = engine.run(Plan::new(1).source(Op::Read(Vec::new())).persisted(IN_MEMORY).action(Action::Count));
    assert!(ended.error().starts_with("internal error in a task: index out of bounds"), "{}", ended.error());
    assert_eq!(engine.run(Plan::new(1).source(ints(5)).persisted(IN_MEMORY).action(Action::Count)).values(), ["5"]);
}

#[test]
fn a_partition_that_many_tasks_need_is_computed_once() {
    let mut engine = Engine::new(4, None);
    let slow = map("|x| { for i in 0..2000 { x += i % 2 } print(x); x }");
    let tasks = Plan::new(1).source(ints(3)).then(slow).persisted(IN_MEMORY).action(Action::Count);
    let ended = engine.run(TaskSet { partitions: vec![0; 4], ..tasks });
    assert_eq!(*engine.printed.0.lock(), ["1000", "1001", "1002"]);
    assert_eq!(ended.0.iter().map(|(_, metrics)| metrics.cache_hits.len()).sum::<usize>(), 3);
}

#[test]
fn a_traceless_task_neither_prints_nor_caches() {
    let mut engine = Engine::new(1, None);
    let tasks = Plan::new(1).source(ints(3)).then(map("|x| { print(x); x }")).persisted(IN_MEMORY);
    assert_eq!(engine.run(TaskSet { traceless: true, ..tasks.action(Action::Take(2)) }).values(), ["[0, 1]"]);
    assert!(engine.printed.0.lock().is_empty() && engine.backend.cached(1).is_empty());
}

#[test]
fn a_missing_map_output_is_named_and_not_retried() {
    let mut engine = Engine::new(1, None);
    let write = Plan::new(3).source(ints(6)).shuffled(Partitioner::RoundRobin(2));
    let read = Plan::new(2).node(Op::Same, vec![Input::Shuffle { id: 0, maps: 3 }]).action(Action::Collect);
    engine.run(write.clone());
    engine.backend.drop_shuffle(0, Some(1));
    let ended = engine.run(TaskSet { max_failures: 4, ..read.clone() });
    assert!(matches!(ended.0[..], [(Err(TaskFailure::Fetch { shuffle: 0, map: 1 }), _)]));
    engine.run(TaskSet { partitions: vec![1, 0], ..write });
    assert_eq!(engine.run(read).values(), ["[1, 2, 5]", "[0, 3, 4]"]);
}

#[test]
fn a_very_deep_stage_does_not_overflow_the_stack() {
    let increment = map("|x| x + 1");
    let maps = (0..100_000).fold(Plan::new(1).source(ints(2)), |plan, _| plan.then(increment.clone()));
    assert_eq!(Engine::new(1, None).run(maps.action(Action::Collect)).values(), ["[100000, 100001]"]);
    let nested = (0..50_000).fold(Plan::new(1).source(ints(2)), |plan, _| plan.then(Op::Coalesce).then(Op::Union));
    assert_eq!(Engine::new(1, None).run(nested.action(Action::Collect)).values(), ["[0, 1]"]);
}
