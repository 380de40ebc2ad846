//! The `arcane-mcp` command.

fn main() -> std::process::ExitCode {
    arcane_mcp::cli::main()
}
