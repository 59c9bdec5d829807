//! The `memtwin` command.

fn main() -> std::process::ExitCode {
    memtwin::cli::main(std::env::args_os().skip(1).collect()).into()
}
