//! The budget, the storage levels, and spill files.

use ferro_shell::executor::*;
use ferro_shell::rdd::{Action, Merge, Op, Partitioner, StorageLevel};

use crate::harness::*;

const MIB: u64 = 1 << 20;

fn level(memory: bool, disk: bool, deserialized: bool) -> StorageLevel {
    StorageLevel { memory, disk, deserialized }
}

/// Sums `count` ints that are cached as RDD `rdd`.
fn cached_sum(rdd: usize, count: u64, partitions: usize, level: StorageLevel) -> TaskSet {
    let plan = (0..rdd).fold(Plan::new(partitions).source(ints(count)), |plan, _| plan.then(Op::Same));
    plan.persisted(level).action(Action::Fold { zero: None, merge: Merge::Sum })
}

/// The bytes in memory, and on disk.
fn footprint(engine: &Engine, rdd: usize) -> (u64, u64) {
    engine.backend.cached(rdd).iter().fold((0, 0), |sum, part| (sum.0 + part.memory_bytes, sum.1 + part.disk_bytes))
}

#[test]
fn a_cache_past_the_budget_goes_where_its_level_says() {
    let expected = Engine::new(1, None).run(cached_sum(0, 400_000, 16, StorageLevel::default())).values();
    for (memory, disk, deserialized) in
        [(true, false, true), (true, false, false), (true, true, true), (true, true, false), (false, true, false)]
    {
        let mut engine = Engine::new(1, Some(MIB));
        let tasks = cached_sum(0, 400_000, 16, level(memory, disk, deserialized));
        assert_eq!(engine.run(tasks.clone()).values(), expected);
        let (kept, (in_memory, on_disk)) = (engine.backend.cached(0).len(), footprint(&engine, 0));
        assert!(if disk { kept == 16 } else { (1..16).contains(&kept) }, "{kept} with {memory} {disk} {deserialized}");
        assert_eq!((in_memory > 0, in_memory <= MIB, on_disk > 0), (memory, true, disk));
        let again = engine.run(tasks);
        assert_eq!(again.values(), expected);
        assert_eq!(again.0.iter().map(|(_, metrics)| metrics.cache_hits.len()).sum::<usize>(), kept);
    }
}

#[test]
fn unreachable_caches_go_first_and_then_the_least_recently_used() {
    // Four of these partitions fit.
    let mut engine = Engine::new(1, Some(MIB * 5 / 4));
    let mut fill = |rdd, disk, released| {
        if let Some(rdd) = released {
            engine.backend.release_cache(rdd);
        }
        engine.run(cached_sum(rdd, 16_000, 1, level(true, disk, true)));
        let place = |rdd| match footprint(&engine, rdd) {
            (0, 0) => '-',
            (0, _) => 'd',
            _ => 'm',
        };
        (0..7).map(place).collect::<String>()
    };
    for (rdd, disk) in [(0, false), (1, true), (2, false), (3, false)] {
        fill(rdd, disk, None);
    }
    assert_eq!(fill(0, false, None), "mmmm---");
    assert_eq!(fill(4, false, Some(3)), "mmm-m--");
    assert_eq!(fill(5, false, None), "mdm-mm-");
    assert_eq!(fill(6, false, None), "md--mmm");
}

#[test]
fn what_cannot_spill_is_refused() {
    let endless = || Plan::new(1).source(ints(1 << 40));
    let refusal = |tasks| Engine::new(1, Some(MIB)).run(tasks).error().to_owned();
    let budget = "in the memory budget of 1.0 MiB";
    assert_eq!(refusal(endless().action(Action::Collect)), format!("method cannot fit its result {budget}"));
    let glom = endless().then(Op::Summary(Action::Collect)).action(Action::Count);
    assert_eq!(refusal(glom), format!("method cannot fit a whole partition {budget}"));
    let group = endless().then(Op::KeyByPartition { modulus: 1 }).then(Op::Group).action(Action::Count);
    assert_eq!(refusal(group), format!("method cannot fit the values of the key 0 {budget}"));
}

#[test]
fn the_results_of_a_job_count_together_and_only_until_it_ends() {
    let mut engine = Engine::new(1, Some(MIB));
    let tasks = Plan::new(20).source(ints(20 << 16)).action(Action::Collect);
    assert!(engine.run(tasks.clone()).error().contains("cannot fit its result"));
    assert!(engine.run(TaskSet { partitions: (0..8).collect(), ..tasks }).0.iter().all(|(result, _)| result.is_ok()));
}

#[test]
fn a_spill_that_cannot_be_written_names_the_folder() {
    let mut engine = Engine::new(1, TINY);
    std::fs::remove_dir(engine.folder.path()).unwrap();
    let ended = engine.run(Plan::new(1).source(ints(100_000)).shuffled(Partitioner::RoundRobin(2)));
    assert!(ended.error().starts_with(&format!("cannot write spill files in {}:", engine.folder.path().display())));
}

/// Spill files have no name, so these tests reach them through the process's own descriptors.
#[cfg(target_os = "linux")]
mod files {
    use std::os::unix::fs::FileExt;
    use std::path::PathBuf;

    use super::*;

    fn spill_files(engine: &Engine) -> Vec<PathBuf> {
        let folder = engine.folder.path().canonicalize().unwrap();
        let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
        descriptors.filter(|path| path.read_link().is_ok_and(|target| target.parent() == Some(&folder))).collect()
    }

    fn damage(engine: &Engine) {
        let [path] = &spill_files(engine)[..] else { panic!("expected one spill file") };
        std::fs::File::options().write(true).open(path).unwrap().write_all_at(b"damage", 100).unwrap();
    }

    #[test]
    fn a_damaged_map_output_is_reported_and_can_be_replaced() {
        let mut engine = Engine::new(1, TINY);
        let write = Plan::new(3).source(ints(90_000)).shuffled(Partitioner::RoundRobin(1));
        let read = Plan::new(1).node(Op::Same, vec![Input::Shuffle { id: 0, maps: 3 }]);
        let read = read.action(Action::Fold { zero: None, merge: Merge::Sum });
        assert!(engine.run(TaskSet { partitions: vec![1, 0, 2], ..write.clone() }).spilled() > 0);
        damage(&engine);
        assert!(matches!(engine.run(read.clone()).failure(), TaskFailure::Fetch { shuffle: 0, map: 1 }));
        engine.run(TaskSet { partitions: vec![1], ..write });
        assert_eq!(engine.run(read).values(), ["[4049955000]"]);
    }

    #[test]
    fn a_damaged_cached_partition_is_computed_again() {
        let mut engine = Engine::new(1, None);
        let tasks = cached_sum(0, 1000, 2, level(false, true, false));
        engine.run(tasks.clone());
        damage(&engine);
        assert_eq!(engine.run(tasks).values(), ["[124750]", "[374750]"]);
    }

    #[test]
    fn spill_files_have_no_name_and_go_with_their_blocks() {
        let mut engine = Engine::new(1, TINY);
        let sorted = Plan::new(1).source(ints(20_000)).then(Op::WithUniqueId).then(Op::Sort { ascending: false });
        engine.run(sorted.shuffled(Partitioner::Hash(2)));
        assert_eq!((spill_files(&engine).len(), engine.folder.path().read_dir().unwrap().count()), (1, 0));
        engine.backend.drop_shuffle(0, None);
        assert!(spill_files(&engine).is_empty());
    }
}
