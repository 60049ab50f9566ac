//! Text, CSV, JSON and object files: splits in, committed folders out.
