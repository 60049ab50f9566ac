//! Lineage as data: RDDs, their dependencies and their partitioners.
