//! Checks, compiles, runs and formats Choir IR.

fn main() -> std::process::ExitCode {
    choir_tools::choir_main()
}
