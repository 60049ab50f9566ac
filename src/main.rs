//! The `ferro-shell` binary.

#[global_allocator]
static ALLOCATOR: ferro_shell::repl::Allocator = ferro_shell::repl::Allocator;

fn main() -> std::process::ExitCode {
    ferro_shell::repl::main()
}
