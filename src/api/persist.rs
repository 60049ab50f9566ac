//! Keeping records: in the cache, in checkpoints, and in files.

use std::path::Path;

use super::{Call, Result};
use crate::io::{self, Format, Staging, WriteOptions};
use crate::lang::ScriptError;
use crate::rdd::{Action, Checkpoint, Layout, Op, Rdd, StorageLevel};
use crate::scheduler::Job;
use crate::value::Value;

impl Call<'_> {
    pub fn persist(&self, rdd: &Rdd, level: StorageLevel) -> Result<()> {
        let known = rdd.storage();
        if matches!(rdd.checkpoint(), Checkpoint::Local | Checkpoint::Done { local: true }) {
            self.set_storage(rdd, StorageLevel { disk: true, ..level });
        } else if known.keeps() && known != level {
            let message = format!("RDD {} is already persisted as {}", rdd.id(), known.description());
            return Err(ScriptError::new(message).help("call unpersist() on it before choosing another level"));
        } else {
            self.set_storage(rdd, level);
        }
        Ok(())
    }

    pub fn unpersist(&self, rdd: &Rdd) {
        self.set_storage(rdd, StorageLevel::NONE);
    }

    fn set_storage(&self, rdd: &Rdd, level: StorageLevel) {
        self.sc.0.scheduler.lock().blocks.set_storage(rdd, level);
    }

    /// Makes a folder of this context's own inside `dir`.
    pub fn set_checkpoint_dir(&self, dir: &str) -> Result<()> {
        let make = || {
            std::fs::create_dir_all(dir)?;
            tempfile::Builder::new().prefix(&format!("{}-", self.sc.app_id())).tempdir_in(std::path::absolute(dir)?)
        };
        let folder = make().map_err(|error| {
            ScriptError::new(format!("setCheckpointDir cannot make a folder in {dir:?}: {}", error.kind()))
                .help("choose a folder that you can write to")
        })?;
        *self.sc.0.checkpoint_dir.lock() = Some(folder.keep());
        Ok(())
    }

    pub fn checkpoint_dir(&self) -> Option<String> {
        self.sc.0.checkpoint_dir.lock().as_ref().map(|dir| dir.display().to_string())
    }

    /// Marks the RDD to be written to files after the first job that uses it.
    pub fn checkpoint(&self, rdd: &Rdd) -> Result<()> {
        if self.checkpoint_dir().is_none() {
            return Err(ScriptError::new("checkpoint needs a folder to write to")
                .help("call sc.setCheckpointDir(\"checkpoints\") first, or use localCheckpoint"));
        }
        if rdd.checkpoint() == Checkpoint::None {
            rdd.set_checkpoint(Checkpoint::Reliable);
        }
        Ok(())
    }

    /// Marks the RDD to rely on its cache alone, which may then use the disk, after the first job that uses it.
    pub fn local_checkpoint(&self, rdd: &Rdd) {
        let level = if rdd.storage().keeps() { rdd.storage() } else { StorageLevel::MEMORY_AND_DISK };
        self.set_storage(rdd, StorageLevel { disk: true, ..level });
        if !rdd.is_checkpointed() {
            rdd.set_checkpoint(Checkpoint::Local);
        }
    }

    /// Saves a marked RDD and cuts off its lineage.
    pub(super) fn write_checkpoint(&self, rdd: &Rdd) -> Result<()> {
        let partitions = rdd.partitions()?;
        let (class, op) = match (rdd.checkpoint(), self.checkpoint_dir()) {
            (Checkpoint::Reliable, Some(dir)) => ("ReliableCheckpointRDD", self.checkpoint_to_files(rdd, &dir)?),
            // Once unpersisted, it has nothing but its lineage.
            (Checkpoint::Local, _) if rdd.storage().keeps() => {
                let cached = self.sc.0.scheduler.lock().blocks.cached(rdd.id());
                let is_missing = |partition: &usize| cached.binary_search_by_key(partition, |c| c.partition).is_err();
                let job = Job::new(rdd, (0..partitions).filter(is_missing), Action::Count, &self.origin);
                if !job.partitions.is_empty() {
                    self.sc.run(job.labelled(format!("caching the rest of RDD {} for its checkpoint", rdd.id())))?;
                }
                ("LocalCheckpointRDD", Op::CacheOnly)
            }
            _ => return Ok(()),
        };
        rdd.read_from(&self.derive(class, op, &[], Layout::Fixed(partitions)));
        Ok(())
    }

    fn checkpoint_to_files(&self, rdd: &Rdd, dir: &str) -> Result<Op> {
        let path = Path::new(dir).join(format!("rdd-{}", rdd.id())).display().to_string();
        let staging = Staging::begin(&path, WriteOptions::parse("checkpoint", Format::Objects, None, Value::UNIT)?)?;
        let job = self.job(rdd, Action::Save(staging.target()))?;
        let partitions = self.sc.run(job.labelled(format!("writing the checkpoint of RDD {}", rdd.id())))?.len();
        staging.commit(partitions)?;
        Ok(Op::Read(io::plan_saved_objects(&path, partitions)?))
    }

    /// Writes every partition, and only then puts the output in place.
    pub fn save(&self, rdd: &Rdd, path: &str, format: Format, options: WriteOptions) -> Result<()> {
        // Spark turns records into what Hadoop writes with one RDD, or for objects two.
        let mut written = self.mapped(rdd, Op::Same, false);
        if format == Format::Objects {
            written = self.mapped(&written, Op::Same, false);
        }
        let staging = Staging::begin(path, options)?;
        let partitions = self.run(&written, Action::Save(staging.target()))?.len();
        Ok(staging.commit(partitions)?)
    }
}
