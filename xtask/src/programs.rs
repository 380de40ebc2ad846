//! The programs that the tasks run: those of this workspace, and those given as a command line.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// A command as a shell would split it: `NAME=value ... program argument ...`. No shell runs it.
#[derive(Clone, Debug, PartialEq)]
pub struct CommandLine {
    pub variables: Vec<(String, String)>,
    pub program: PathBuf,
    pub arguments: Vec<String>,
}

/// The server that was named on the command line, or else a fresh build with a Cargo profile.
pub fn server(named: Option<PathBuf>, profile: &str) -> Result<PathBuf> {
    named.map_or_else(|| build("arcane-mcp", "arcane-mcp", profile), Ok)
}

/// Builds a binary of the workspace with a Cargo profile, and gives its path.
pub fn build(package: &str, binary: &str, profile: &str) -> Result<PathBuf> {
    let output = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args([
            "build",
            "--package",
            package,
            "--bin",
            binary,
            "--profile",
            profile,
        ])
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "{binary} does not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let executable = messages
        .flatten()
        .find_map(|message| message["executable"].as_str().map(PathBuf::from));
    executable.with_context(|| format!("cargo did not say where {binary} is"))
}

/// Reads an argument that must name a file.
pub fn existing_file(path: &str) -> std::io::Result<PathBuf> {
    std::fs::canonicalize(path)
}

impl FromStr for CommandLine {
    type Err = anyhow::Error;

    fn from_str(line: &str) -> Result<Self> {
        let mut words = shlex::split(line)
            .context("the command has an unclosed quote")?
            .into_iter();
        let mut variables = Vec::new();
        loop {
            let word = words.next().context("the command names no program")?;
            match word.split_once('=') {
                Some((name, value)) => variables.push((name.to_owned(), value.to_owned())),
                None => {
                    return Ok(Self {
                        variables,
                        program: word.into(),
                        arguments: words.collect(),
                    });
                }
            }
        }
    }
}

impl CommandLine {
    /// Runs it with more arguments, and gives what it prints.
    pub async fn output(&self, arguments: &[&str]) -> Result<String> {
        let mut command = tokio::process::Command::new(&self.program);
        let output = command
            .envs(self.variables.clone())
            .args(&self.arguments)
            .args(arguments)
            .output()
            .await;
        let output = output.with_context(|| format!("cannot run {}", self.program.display()))?;
        ensure!(
            output.status.success(),
            "{} says: {}",
            self.program.display(),
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(String::from_utf8(output.stdout)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_assignments_before_the_program_are_variables() {
        let line: CommandLine = "URL='a b=c' node 'my server.js' --mode=stdio"
            .parse()
            .unwrap();
        assert_eq!(line.variables, [("URL".to_owned(), "a b=c".to_owned())]);
        assert_eq!(line.program, PathBuf::from("node"));
        assert_eq!(line.arguments, ["my server.js", "--mode=stdio"]);
    }

    #[test]
    fn a_broken_command_line_is_refused_with_its_cause() {
        for (line, cause) in [
            ("A=1", "no program"),
            ("", "no program"),
            ("node 'x", "unclosed quote"),
        ] {
            assert!(
                line.parse::<CommandLine>()
                    .unwrap_err()
                    .to_string()
                    .contains(cause),
                "{line}"
            );
        }
    }
}
