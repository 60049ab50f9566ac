//! The settings of a context, checked.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use crate::cluster::ClusterConfig;
use crate::rdd::MAX_PARTITIONS;
use crate::scheduler::LogLevel;

/// The most threads that `local[N]` may have.
pub const MAX_THREADS: usize = 1024;
/// The most attempts that `local[N,F]` may give a task.
const MAX_FAILURES: usize = 1000;
const OWN_KEYS: [&str; 2] = ["ferro.compile", "ferro.seed"];

/// A setting that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfError {
    #[error("{key} cannot be {value:?}; it takes {wanted}")]
    Value { key: &'static str, value: String, wanted: String },
    #[error("there is no setting {0:?}; those that start with `ferro.` are {known}", known = OWN_KEYS.join(" and "))]
    Unknown(String),
}

/// Where tasks run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Master {
    Local {
        threads: usize,
        max_failures: usize,
    },
    /// A master as `spark-submit` takes it.
    Cluster(String),
}

#[derive(Clone, Debug)]
pub struct Conf {
    pub master: Master,
    pub app_name: String,
    /// In bytes.
    pub driver_memory: Option<u64>,
    pub default_parallelism: Option<usize>,
    pub local_dir: Option<PathBuf>,
    pub ui_port: u16,
    pub show_progress: bool,
    pub log_level: LogLevel,
    pub compile: bool,
    /// `ferro.seed`, or else a random one.
    pub seed: u64,
    settings: Settings,
}

#[derive(Clone, Debug)]
struct Settings(BTreeMap<String, String>);

impl Settings {
    fn parse<T>(
        &self,
        key: &'static str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, ConfError> {
        let wrong = |value: &String| ConfError::Value { key, value: value.clone(), wanted: wanted.to_owned() };
        self.0.get(key).map(|value| parse(value.trim()).ok_or_else(|| wrong(value))).transpose()
    }

    fn flag(&self, key: &'static str) -> Result<Option<bool>, ConfError> {
        self.parse(key, "true or false", |text| text.to_ascii_lowercase().parse().ok())
    }
}

impl Conf {
    /// Of two settings with one key, the later wins.
    pub fn new(settings: impl IntoIterator<Item = (String, String)>) -> Result<Self, ConfError> {
        let defaults = [("spark.master", "local[*]"), ("spark.app.name", "ferro-shell")];
        let defaults = defaults.map(|(key, value)| (key.to_owned(), value.to_owned()));
        let mut given = Settings(BTreeMap::from(defaults));
        given.0.extend(settings);
        if let Some(key) = given.0.keys().find(|key| key.starts_with("ferro.") && !OWN_KEYS.contains(&key.as_str())) {
            return Err(ConfError::Unknown(key.clone()));
        }
        let masters = format!(
            "local, local[*], local[N] or local[N,F], with 1 to {MAX_THREADS} threads N and 1 to {MAX_FAILURES} attempts F; \
             or a cluster: spark://HOST:PORT, local-cluster[N,C,MB], yarn or k8s://URL"
        );
        let partitions = format!("a number of partitions from 1 to {MAX_PARTITIONS}");
        let seed = |text: &str| text.parse::<i64>().ok().map(i64::cast_unsigned);
        let folder = |text: &str| text.split(',').next().filter(|first| !first.is_empty()).map(PathBuf::from);
        let one_thread = Master::Local { threads: 1, max_failures: 1 };
        Ok(Self {
            master: given.parse("spark.master", &masters, Master::parse)?.unwrap_or(one_thread),
            app_name: given.0.get("spark.app.name").cloned().unwrap_or_default(),
            driver_memory: given.parse("spark.driver.memory", "a size of 1m or more, such as 512m or 4g", memory)?,
            default_parallelism: given
                .parse("spark.default.parallelism", &partitions, |text| count(text, MAX_PARTITIONS))?,
            local_dir: given.parse("spark.local.dir", "the path of a folder", folder)?,
            ui_port: given.parse("spark.ui.port", "a port from 0 to 65535", |text| text.parse().ok())?.unwrap_or(4040),
            show_progress: given.flag("spark.ui.showConsoleProgress")?.unwrap_or(true),
            log_level: given
                .parse("spark.log.level", "a level such as INFO or WARN", LogLevel::named)?
                .unwrap_or_default(),
            compile: given.flag("ferro.compile")?.unwrap_or(true),
            seed: given.parse("ferro.seed", "an int", seed)?.unwrap_or_else(rand::random),
            settings: given,
        })
    }

    /// A setting as it was given.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.0.get(key).map(String::as_str)
    }

    /// Every setting, in the order of the keys.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

fn count(text: &str, most: usize) -> Option<usize> {
    text.trim().parse().ok().filter(|count| (1..=most).contains(count))
}

/// A size as Spark reads it: `k`, `m`, `g` and `t` are powers of 1024, and a bare number is in MiB.
fn memory(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let unit = match unit {
        "" => "mib".to_owned(),
        "b" => "b".to_owned(),
        _ => format!("{}ib", unit.trim_end_matches('b').trim_end_matches('i')),
    };
    let size: bytesize::ByteSize = format!("{number}{unit}").parse().ok()?;
    Some(size.0).filter(|bytes| *bytes >= bytesize::MIB)
}

impl Master {
    fn parse(text: &str) -> Option<Self> {
        if ClusterConfig::is_master(text) {
            return Some(Self::Cluster(text.to_owned()));
        }
        let inside = if text == "local" { "1" } else { text.strip_prefix("local[")?.strip_suffix(']')? };
        let (threads, failures) = inside.split_once(',').unwrap_or((inside, "1"));
        let threads = match threads.trim() {
            "*" => std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS),
            threads => count(threads, MAX_THREADS)?,
        };
        Some(Self::Local { threads, max_failures: count(failures, MAX_FAILURES)? })
    }

    /// How often a task may fail before its job does.
    pub fn max_failures(&self) -> usize {
        match self {
            Self::Local { max_failures, .. } => *max_failures,
            // Spark retries the tasks that a machine fails. A script's error would only come again.
            Self::Cluster(_) => 1,
        }
    }
}

impl fmt::Display for Master {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local { threads, max_failures: 1 } => write!(f, "local[{threads}]"),
            Self::Local { threads, max_failures } => write!(f, "local[{threads},{max_failures}]"),
            Self::Cluster(master) => f.write_str(master),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conf(key: &str, value: &str) -> Result<Conf, ConfError> {
        Conf::new([(key.to_owned(), value.to_owned())])
    }

    #[test]
    fn reads_masters() {
        for (text, threads, max_failures) in [("local", 1, 1), ("local[3]", 3, 1), ("local[2, 4]", 2, 4)] {
            assert_eq!(conf("spark.master", text).unwrap().master, Master::Local { threads, max_failures });
        }
        for text in ["", "local[0]", "local[-1]", "local[1025]", "local[2,0]", "local[2", "locale", "local[x]"] {
            assert!(conf("spark.master", text).unwrap_err().to_string().contains("local[N]"), "{text}");
        }
    }

    #[test]
    fn reads_sizes_in_powers_of_two() {
        for (text, mib) in [("64m", 64), ("64", 64), ("2G", 2048), ("1gb", 1024), ("1.5g", 1536), ("2048k", 2)] {
            assert_eq!(conf("spark.driver.memory", text).unwrap().driver_memory, Some(mib << 20), "{text}");
        }
        for text in ["", "m", "-1g", "0", "12b", "1x", "lots"] {
            assert!(conf("spark.driver.memory", text).is_err(), "{text}");
        }
    }

    #[test]
    fn refuses_only_its_own_unknown_keys() {
        assert_eq!(conf("ferro.compiel", "true").unwrap_err(), ConfError::Unknown("ferro.compiel".to_owned()));
        assert_eq!(conf("spark.executor.cores", "2").unwrap().get("spark.executor.cores"), Some("2"));
    }
}
