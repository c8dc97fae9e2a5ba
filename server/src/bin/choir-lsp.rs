//! The language server for Choir IR.

fn main() -> std::process::ExitCode {
    choir_tools::lsp_main()
}
