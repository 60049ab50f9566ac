//! The planner: cuts a lineage into stages and decides which must run. It changes nothing, so it also forecasts.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Blocks, Skip, StageInfo, StageRecord, StageStatus};
use crate::executor::{Input, Output, PlanNode, StageId, StagePlan};
use crate::lang::ScriptError;
use crate::lang::closure::Origin;
use crate::rdd::{Op, Rdd, RddId, RddInfo, Shuffle, ShuffleId, StorageLevel};

/// The stages of one job, parents first.
pub(super) struct Plan {
    pub stages: Vec<Stage>,
    /// One for each stage.
    pub records: Vec<StageRecord>,
    /// The first id that the plan leaves free.
    pub next_stage: StageId,
}

/// The RDDs between shuffles.
pub(super) struct Stage {
    /// Parents first, in the order of [`StageInfo::rdds`].
    rdds: Vec<Rdd>,
    pub shuffle: Option<Arc<Shuffle>>,
    /// The shuffles that it reads, each with the position in the plan of the stage that writes it.
    pub inputs: Vec<(ShuffleId, usize)>,
}

/// Whether records are asked for; if not, why not.
pub(super) type Demand = Result<(), Skip>;

impl Plan {
    /// Plans an action on `tasks` partitions of `rdd`.
    pub fn new(blocks: &Blocks, rdd: &Rdd, tasks: usize) -> Result<Self, ScriptError> {
        let mut plan = Self { stages: Vec::new(), records: Vec::new(), next_stage: blocks.next_stage };
        if tasks > 0 {
            plan.cut(blocks, rdd)?;
            plan.decide(blocks, tasks);
        }
        Ok(plan)
    }

    /// Walks the lineage depth first, and adds each stage once its parents are in.
    fn cut(&mut self, blocks: &Blocks, last: &Rdd) -> Result<(), ScriptError> {
        enum Visit {
            Enter(Rdd, Option<Arc<Shuffle>>),
            Leave(Vec<Rdd>, Option<Arc<Shuffle>>),
        }
        let mut positions: HashMap<ShuffleId, usize> = HashMap::new();
        let mut stack = vec![Visit::Enter(last.clone(), None)];
        while let Some(visit) = stack.pop() {
            match visit {
                Visit::Enter(_, Some(shuffle)) if positions.contains_key(&shuffle.id) => {}
                Visit::Enter(rdd, shuffle) => {
                    let rdds = rdd.ancestors(|parent| parent.shuffle.is_none());
                    let wide: Vec<_> =
                        rdds.iter().flat_map(Rdd::dependencies).filter(|d| d.shuffle.is_some()).collect();
                    stack.push(Visit::Leave(rdds, shuffle));
                    stack.extend(wide.into_iter().rev().map(|parent| Visit::Enter(parent.rdd, parent.shuffle)));
                }
                Visit::Leave(rdds, shuffle) => {
                    let infos = rdds.iter().map(Rdd::info).collect::<Result<Vec<_>, _>>()?;
                    let read = infos.iter().flat_map(|info| &info.parents).filter_map(|(_, shuffle)| *shuffle);
                    let mut inputs: Vec<_> = read.map(|shuffle| (shuffle, positions[&shuffle])).collect();
                    inputs.sort_by_key(|(_, position)| self.records[*position].info.id);
                    let writes = shuffle.as_ref().map(|shuffle| shuffle.id);
                    positions.extend(writes.map(|id| (id, self.stages.len())));
                    let info = self.describe(blocks, writes, infos, &inputs);
                    self.records.push(StageRecord::new(info));
                    self.stages.push(Stage { rdds, shuffle, inputs });
                }
            }
        }
        Ok(())
    }

    /// A stage keeps the id that it was first planned under.
    fn describe(
        &mut self,
        blocks: &Blocks,
        shuffle: Option<ShuffleId>,
        rdds: Vec<Arc<RddInfo>>,
        inputs: &[(ShuffleId, usize)],
    ) -> Arc<StageInfo> {
        let id = match shuffle.and_then(|id| blocks.shuffles.get(&id)) {
            Some(known) if known.info.rdds.iter().map(Arc::as_ptr).eq(rdds.iter().map(Arc::as_ptr)) => {
                return known.info.clone();
            }
            Some(known) => known.info.id,
            None => {
                self.next_stage += 1;
                self.next_stage - 1
            }
        };
        let parents = inputs.iter().map(|(_, position)| self.records[*position].info.id).collect();
        Arc::new(StageInfo { id, shuffle, partitions: rdds.last().map_or(0, |rdd| rdd.partitions), rdds, parents })
    }

    /// Passes the demand for records from the result stage back to its ancestors.
    fn decide(&mut self, blocks: &Blocks, tasks: usize) {
        let mut demands: HashMap<ShuffleId, Demand> = HashMap::new();
        for (stage, record) in self.stages.iter().zip(&mut self.records).rev() {
            let info = record.info.clone();
            for rdd in info.rdds.iter().filter(|rdd| rdd.storage.keeps()) {
                record.cached.push((rdd.id, blocks.cached(rdd.id).len()));
            }
            let asked = info.shuffle.map_or(Ok(()), |id| demands[&id]);
            let known = info.shuffle.and_then(|id| Some((id, blocks.shuffles.get(&id)?)));
            // The stage's own reason to be skipped, and the one that it gives its parents.
            let skip = match (asked, known) {
                _ if info.partitions == 0 => Some((Skip::NoPartitions, Skip::NoPartitions)),
                (Err(skip), _) => Some((skip, skip)),
                (_, Some((shuffle, known))) if known.is_complete() => {
                    Some((Skip::Reused { shuffle, job: known.job }, Skip::LaterShuffle { shuffle, stage: info.id }))
                }
                _ => None,
            };
            if let Some((own, inherited)) = skip {
                record.status = StageStatus::Skipped(own);
                stage.inputs.iter().for_each(|(shuffle, _)| ask(&mut demands, *shuffle, Err(inherited)));
                continue;
            }
            (record.planned, record.lost) = match known {
                Some((_, known)) => (known.missing().count(), known.lost()),
                None => (if info.shuffle.is_some() { info.partitions } else { tasks }, 0),
            };
            record.lost_cached = record.cached.iter().map(|(rdd, _)| blocks.lost_from_cache(*rdd).len()).sum();
            for (shuffle, demand) in input_demands(blocks, &info) {
                ask(&mut demands, shuffle, demand);
            }
        }
    }
}

/// One reader that wants the records outweighs any that do not.
fn ask(demands: &mut HashMap<usize, Demand>, id: usize, demand: Demand) {
    let known = demands.entry(id).or_insert(demand);
    *known = demand.or(*known);
}

/// Which of its shuffles a stage reads when it runs. It stops short at an RDD that is wholly cached.
pub(super) fn input_demands(blocks: &Blocks, stage: &StageInfo) -> HashMap<ShuffleId, Demand> {
    let mut shuffles = HashMap::new();
    let mut rdds: HashMap<RddId, Demand> = HashMap::new();
    for rdd in stage.rdds.iter().rev() {
        let demand = rdds.remove(&rdd.id).unwrap_or(Ok(())).and_then(|()| match rdd.partitions {
            0 => Err(Skip::NoPartitions),
            all if rdd.storage.keeps() && blocks.cached(rdd.id).len() == all => Err(Skip::Cached { rdd: rdd.id }),
            _ => Ok(()),
        });
        for (parent, shuffle) in &rdd.parents {
            match shuffle {
                Some(shuffle) => ask(&mut shuffles, *shuffle, demand),
                None => ask(&mut rdds, *parent, demand),
            }
        }
    }
    shuffles
}

impl Stage {
    /// The stage as plain data for tasks. `records` are those of the whole plan.
    pub fn for_tasks(
        &self,
        info: &StageInfo,
        records: &[StageRecord],
        filter: Option<(&Op, &Origin)>,
        output: Output,
    ) -> StagePlan {
        let nodes: HashMap<_, _> = info.rdds.iter().enumerate().map(|(at, rdd)| (rdd.id, at)).collect();
        let maps: HashMap<_, _> = self.inputs.iter().map(|(id, at)| (*id, records[*at].info.partitions)).collect();
        let input = |(parent, shuffle): &(RddId, Option<ShuffleId>)| match shuffle {
            Some(id) => Input::Shuffle { id: *id, maps: maps[id] },
            None => Input::Node(nodes[parent]),
        };
        let node = |(rdd, info): (&Rdd, &Arc<RddInfo>)| PlanNode {
            rdd: info.id,
            op: rdd.op(),
            inputs: info.parents.iter().map(input).collect(),
            partitions: info.partitions,
            storage: info.storage,
            origin: info.origin.clone(),
        };
        let filter = filter.map(|(op, origin)| PlanNode {
            rdd: info.rdd().id,
            op: Arc::new(op.clone()),
            inputs: vec![Input::Node(info.rdds.len() - 1)],
            partitions: info.partitions,
            storage: StorageLevel::NONE,
            origin: origin.clone(),
        });
        StagePlan { nodes: self.rdds.iter().zip(&info.rdds).map(node).chain(filter).collect(), output }
    }
}
