//! Cuts jobs into stages, and runs only the missing ones.
