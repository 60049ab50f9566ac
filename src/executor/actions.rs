//! What a task makes of a partition's records, when they do not go to a shuffle.

use super::fold::{Merger, Total};
use super::pipeline::Task;
use super::stream::{Flow, Source, Stop};
use super::{sample, sort, statistics};
use crate::io::PartWriter;
use crate::lang::ScriptError;
use crate::lang::closure::{Batch, Origin};
use crate::rdd::Action;
use crate::storage::Lease;
use crate::value::{Owned, Rows, Value};

impl Task<'_> {
    /// The one value that `action` makes of `input`. `lease` is left covering it.
    pub fn summarise(
        &self,
        action: &Action,
        origin: &Origin,
        partition: usize,
        lease: &mut Lease,
        input: &mut Source,
    ) -> Flow<Owned> {
        match action {
            Action::Count => {
                let mut count = 0;
                input(&mut |batch| {
                    count += batch.len() as i64;
                    Ok(())
                })?;
                Ok(Owned::new(Value::int(count)))
            }
            Action::Collect => {
                let mut rows = Rows::new();
                input(&mut |batch| {
                    rows.extend(batch);
                    self.hold(
                        lease,
                        rows.bytes(),
                        origin,
                        "a whole partition",
                        "make partitions smaller with `repartition(n)`",
                    )
                })?;
                Ok(rows.into_owned())
            }
            Action::Take(most) => self.collect(*most, origin, lease, input),
            Action::Fold { zero, merge } => {
                let mut total = Total::new(Merger::new(self.runtime, merge, origin, partition));
                total.add(zero.as_ref().map(Owned::get).as_slice())?;
                input(&mut |batch| {
                    total.add(batch)?;
                    self.hold(lease, total.bytes(), origin, "its running value", "fold by key, which can spill to disk")
                })?;
                Ok(Owned::new(Value::array(total.get().as_slice())))
            }
            Action::Foreach(step) => {
                let mut chain = self.runtime.chain(std::slice::from_ref(step), partition, false);
                input(&mut |batch| chain.push(Batch::Values(batch), &mut |_| Ok(())))?;
                Ok(Owned::UNIT)
            }
            Action::ForeachPartition(f) => {
                let f = self.callable(f, origin, partition);
                self.call_on_partitions(&f, origin, &[], 1, &mut |_, out| input(out), |_, _| Ok(()))?;
                Ok(Owned::UNIT)
            }
            Action::Top { n, key, largest } => {
                let key = key.as_ref().map(|f| self.callable(f, origin, partition));
                sort::top(self, *n, key.as_ref(), *largest, origin, input)
            }
            Action::Stats => statistics::stats(origin, input),
            Action::Histogram { bounds } => statistics::histogram(bounds, origin, input),
            Action::Sketch { size, seed } => sample::sketch(*size, *seed, partition, origin, input),
            Action::Registers { precision } => statistics::registers(*precision, input),
            Action::Save(target) => {
                let mut writer = PartWriter::create(target, partition)?;
                input(&mut |batch| Ok(writer.write(batch)?))?;
                self.metrics.borrow_mut().escaped_cells += writer.finish()?.escaped_cells;
                Ok(Owned::UNIT)
            }
        }
    }

    pub fn hold_result(&self, lease: &mut Lease, bytes: usize, origin: &Origin) -> Flow {
        let help = "look at a few records with `take(n)`, reduce them first, or write them with `saveAsTextFile`";
        self.hold(lease, bytes, origin, "its result", help)
    }

    /// The first `most` records as an array for the driver.
    pub fn collect(&self, most: usize, origin: &Origin, lease: &mut Lease, input: &mut Source) -> Flow<Owned> {
        let mut rows = Rows::new();
        let mut keep = |batch: &[Value]| {
            let batch = &batch[..batch.len().min(most - rows.len())];
            rows.extend(batch);
            let copies = &rows.as_slice()[rows.len() - batch.len()..];
            copies
                .iter()
                .try_for_each(|record| record.check_depth())
                .map_err(|error| ScriptError::from(error).at(origin.site))?;
            self.hold_result(lease, rows.bytes() + size_of_val(rows.as_slice()), origin)?;
            if rows.len() == most { Err(Stop::Enough) } else { Ok(()) }
        };
        match if most == 0 { Ok(()) } else { input(&mut keep) } {
            Ok(()) | Err(Stop::Enough) => Ok(rows.into_owned()),
            Err(stop) => Err(stop),
        }
    }
}
