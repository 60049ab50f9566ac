//! Shuffle blocks, cached partitions, the memory budget and spill files.
