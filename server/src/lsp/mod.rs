//! The language server.

pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
