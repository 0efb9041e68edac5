//! The `asvrg` binary. The command is a library, so that the Python package can ship it too.

fn main() -> std::process::ExitCode {
    asvrg_cli::run(std::env::args_os().skip(1).collect()).into()
}
