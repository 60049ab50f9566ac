//! What the shell knows of the executors: their cores, their caches, and the orders that they have yet to see.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::payload::{ContextId, Holdings, Order};
use crate::executor::{CachedPartition, Input, PlanNode, StagePlan};
use crate::rdd::RddId;

/// The bridge's number for an executor.
pub type ExecutorId = i64;

#[derive(Default)]
pub struct Executors {
    alive: BTreeMap<ExecutorId, Executor>,
    orders: VecDeque<(u64, Order)>,
    next_order: u64,
}

struct Executor {
    name: String,
    cores: usize,
    next_order: u64,
    holdings: HashMap<ContextId, Holdings>,
}

impl Executors {
    pub fn add(&mut self, id: ExecutorId, name: String, cores: usize) {
        self.alive.insert(id, Executor { name, cores, next_order: self.next_order, holdings: HashMap::new() });
    }

    /// Forgets the executor with its cache, and gives its name.
    pub fn remove(&mut self, id: ExecutorId) -> Option<String> {
        self.alive.remove(&id).map(|executor| executor.name)
    }

    pub fn name(&self, id: ExecutorId) -> Option<&str> {
        self.alive.get(&id).map(|executor| executor.name.as_str())
    }

    /// Spark's own id, which is the second word of the name.
    pub fn spark_id(&self, id: ExecutorId) -> Option<usize> {
        self.name(id)?.split(' ').nth(1)?.parse().ok()
    }

    pub fn spark_ids(&self) -> Vec<usize> {
        self.alive.keys().filter_map(|id| self.spark_id(*id)).collect()
    }

    /// The cores of each.
    pub fn cores(&self) -> impl Iterator<Item = usize> {
        self.alive.values().map(|executor| executor.cores)
    }

    pub fn note(&mut self, id: ExecutorId, context: ContextId, holdings: Holdings) {
        let Some(executor) = self.alive.get_mut(&id) else { return };
        executor.next_order = executor.next_order.max(holdings.next_order);
        if executor.holdings.get(&context).is_none_or(|known| known.at <= holdings.at) {
            executor.holdings.insert(context, holdings);
        }
    }

    /// Queues the order for the workers. What it drops counts as gone from now on.
    pub fn give(&mut self, order: Order) {
        self.orders.push_back((self.next_order, order));
        self.next_order += 1;
        for executor in self.alive.values_mut() {
            match order {
                Order::DropCache(context, rdd, dropped) => {
                    let cached = executor.holdings.get_mut(&context).into_iter().flat_map(|held| &mut held.cached);
                    for (_, partitions) in cached.filter(|(id, _)| *id == rdd) {
                        partitions.retain(|cached| dropped.is_some_and(|dropped| dropped != cached.partition));
                    }
                }
                Order::Close(context) => drop(executor.holdings.remove(&context)),
                Order::ReleaseCache(..) | Order::DropBroadcast(..) => {}
            }
        }
    }

    /// The orders that some worker has not confirmed.
    pub fn open_orders(&mut self) -> Vec<(u64, Order)> {
        let oldest = self.alive.values().map(|executor| executor.next_order).min().unwrap_or(self.next_order);
        self.orders.retain(|(number, _)| *number >= oldest);
        self.orders.iter().copied().collect()
    }

    /// Each cached partition of `rdd`, with one executor that holds it.
    pub fn cached(&self, context: ContextId, rdd: RddId) -> BTreeMap<usize, (ExecutorId, CachedPartition)> {
        let mut found = BTreeMap::new();
        for (id, executor) in &self.alive {
            let cached = executor.holdings.get(&context).into_iter().flat_map(|held| &held.cached);
            let partitions = cached.filter(|(id, _)| *id == rdd).flat_map(|(_, partitions)| partitions);
            found.extend(partitions.map(|cached| (cached.partition, (*id, *cached))));
        }
        found
    }

    /// For each task, the executor that holds the first cached partition that it will read.
    pub fn places(&self, context: ContextId, plan: &StagePlan, partitions: &[usize]) -> Vec<Option<ExecutorId>> {
        let of = |node: &PlanNode| if node.storage.keeps() { self.cached(context, node.rdd) } else { BTreeMap::new() };
        let cached: Vec<_> = plan.nodes.iter().map(of).collect();
        if cached.iter().all(BTreeMap::is_empty) {
            return vec![None; partitions.len()];
        }
        let place = |partition: &usize| {
            let (mut stack, mut seen) = (vec![(plan.nodes.len() - 1, *partition)], HashSet::new());
            while let Some((position, index)) = stack.pop() {
                if let Some((executor, _)) = cached[position].get(&index) {
                    return Some(*executor);
                }
                let node = &plan.nodes[position];
                for (input, index) in plan.parents(node, index).into_iter().rev() {
                    if let Input::Node(parent) = node.inputs[input]
                        && seen.insert((parent, index))
                    {
                        stack.push((parent, index));
                    }
                }
            }
            None
        };
        partitions.iter().map(place).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    const CONTEXT: ContextId = ContextId(1);

    fn holding(second: u64, next_order: u64, partitions: &[usize]) -> Holdings {
        let cached = |partition: &usize| CachedPartition { partition: *partition, memory_bytes: 1, disk_bytes: 0 };
        let at = SystemTime::UNIX_EPOCH + Duration::from_secs(second);
        Holdings { at, next_order, cached: vec![(5, partitions.iter().map(cached).collect())] }
    }

    fn two_executors() -> Executors {
        let mut executors = Executors::default();
        for id in [0, 1] {
            executors.add(id, id.to_string(), 1);
        }
        executors
    }

    #[test]
    fn caches_follow_the_latest_report_of_each_living_executor() {
        let mut executors = two_executors();
        let cached = |executors: &Executors| executors.cached(CONTEXT, 5).into_keys().collect::<Vec<_>>();
        executors.note(0, CONTEXT, holding(2, 0, &[0, 2]));
        executors.note(0, CONTEXT, holding(1, 0, &[0]));
        executors.note(1, CONTEXT, holding(1, 0, &[1, 3]));
        assert_eq!(cached(&executors), [0, 1, 2, 3]);
        assert!(executors.cached(ContextId(2), 5).is_empty());
        executors.give(Order::DropCache(CONTEXT, 5, Some(1)));
        executors.remove(0);
        assert_eq!(cached(&executors), [3]);
    }

    #[test]
    fn an_order_is_repeated_until_every_worker_has_seen_it() {
        let mut executors = two_executors();
        let order = Order::DropCache(CONTEXT, 5, None);
        executors.give(order);
        executors.note(0, CONTEXT, holding(1, 1, &[]));
        assert_eq!(executors.open_orders(), [(0, order)]);
        executors.note(1, CONTEXT, holding(1, 1, &[]));
        assert_eq!(executors.open_orders(), []);
    }
}
