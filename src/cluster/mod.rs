//! Runs tasks on a Spark cluster.
