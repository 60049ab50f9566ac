//! The command line and the prompt. One evaluator serves every mode.
