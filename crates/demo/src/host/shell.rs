//! Just enough of a shell to play a container's program, its health check and a terminal.
//!
//! A script runs at once and yields a timeline: `sleep` only moves the clock.

use jiff::SignedDuration;

use super::syntax::read_command;
use super::{Files, Host};
use crate::compose::{Mount, Variables};

/// What every simulated web server answers with 200.
const PAGES: [&str; 3] = ["", "index.html", "health"];
const MOST_SEQ_LINES: usize = 1_000_000;
/// A script that nests deeper is taken to call itself for ever.
const MOST_NESTED_SHELLS: usize = 16;

#[derive(Clone, Default)]
pub struct Run {
    pub output: Vec<Output>,
    pub duration: SignedDuration,
    /// `None` if it never ends.
    pub exit_code: Option<i32>,
    /// Whether the script called `exit`, which also ends a terminal.
    pub called_exit: bool,
}

#[derive(Clone)]
pub struct Output {
    pub after: SignedDuration,
    pub stderr: bool,
    pub text: String,
}

/// What to make of a command that this shell does not have.
pub enum Unknown {
    KeepsRunning,
    Fails,
}

pub struct Shell<'a> {
    host: &'a mut Host,
    mounts: &'a [Mount],
    environment: &'a Variables,
    unknown: Unknown,
    run: Run,
    status: i32,
    /// How many `sh -c` are open.
    depth: usize,
}

/// Why a script does not reach its end.
#[derive(Clone, Copy, PartialEq)]
enum Halt {
    Exit,
    /// A command never returns.
    Never,
}

impl<'a> Shell<'a> {
    pub fn new(
        host: &'a mut Host,
        mounts: &'a [Mount],
        environment: &'a Variables,
        unknown: Unknown,
    ) -> Shell<'a> {
        Shell {
            host,
            mounts,
            environment,
            unknown,
            run: Run::default(),
            status: 0,
            depth: 0,
        }
    }

    pub fn run(mut self, script: &str) -> Run {
        let halt = self.script(script).err();
        let exit_code = (halt != Some(Halt::Never)).then_some(self.status);
        Run {
            exit_code,
            called_exit: halt == Some(Halt::Exit),
            ..self.run
        }
    }

    fn script(&mut self, script: &str) -> Result<(), Halt> {
        let mut chars = script.chars().peekable();
        let mut skip = false;
        while chars.peek().is_some() {
            let command = read_command(&mut chars, &|name| match name {
                "?" => self.status.to_string(),
                name => self.environment.get(name).cloned().unwrap_or_default(),
            });
            if command.separator == "|" {
                self.status = self.lacks("a pipe")?;
                break;
            }
            // After `&&` or `||` the next command may stand on a later line.
            if command.words.is_empty() {
                continue;
            }
            if !skip {
                let first_output = self.run.output.len();
                let words = command
                    .words
                    .iter()
                    .map(String::as_str)
                    .skip_while(|word| *word == "exec");
                self.status = self.execute(&words.collect::<Vec<_>>())?;
                for (operator, target) in &command.redirects {
                    self.redirect(first_output, operator, target);
                }
            }
            skip = command.separator == if self.status == 0 { "||" } else { "&&" };
        }
        Ok(())
    }

    fn execute(&mut self, words: &[&str]) -> Result<i32, Halt> {
        let Some((program, arguments)) = words.split_first() else {
            return Ok(0);
        };
        let operands = arguments
            .iter()
            .copied()
            .filter(|word| !word.starts_with('-'));
        Ok(
            match (program.rsplit('/').next().unwrap_or(program), arguments) {
                ("true" | ":" | "trap" | "set", _) => 0,
                ("false", _) => 1,
                ("exit", _) => {
                    self.status = arguments
                        .first()
                        .and_then(|code| code.parse().ok())
                        .unwrap_or(self.status);
                    return Err(Halt::Exit);
                }
                ("sh" | "bash", ["-c", script, ..]) => self.subshell(script)?,
                ("sleep", [seconds]) => {
                    let seconds = seconds
                        .parse::<f64>()
                        .ok()
                        .filter(|seconds| (0.0..1e8).contains(seconds));
                    self.run.duration += SignedDuration::from_secs_f64(seconds.ok_or(Halt::Never)?);
                    0
                }
                ("echo", _) => self.print(arguments.join(" ") + "\n"),
                ("printf", [format, values @ ..]) => self.print(printf(format, values)),
                ("seq", ["-f", format, first, last]) => self.print(seq(format, first, last)),
                ("seq", [first, last]) => self.print(seq("%g", first, last)),
                ("seq", [last]) => self.print(seq("%g", "1", last)),
                ("env" | "printenv", []) => self.print(
                    self.environment
                        .iter()
                        .map(|(name, value)| format!("{name}={value}\n"))
                        .collect(),
                ),
                ("printenv", [name]) => self
                    .environment
                    .get(*name)
                    .map_or(1, |value| self.print(format!("{value}\n"))),
                (program @ ("cat" | "rm"), _) => operands
                    .map(|path| self.on_file(program, path))
                    .max()
                    .unwrap_or(0),
                (program @ ("wget" | "curl"), _) => self.fetch(program, arguments),
                _ => self.lacks(program)?,
            },
        )
    }

    /// An `exit` ends only the inner shell.
    fn subshell(&mut self, script: &str) -> Result<i32, Halt> {
        self.depth += 1;
        if self.depth > MOST_NESTED_SHELLS || self.script(script) == Err(Halt::Never) {
            return Err(Halt::Never);
        }
        self.depth -= 1;
        Ok(self.status)
    }

    fn lacks(&mut self, what: &str) -> Result<i32, Halt> {
        match self.unknown {
            Unknown::KeepsRunning => Err(Halt::Never),
            Unknown::Fails => Ok(self.fail(127, format!("sh: {what}: not in the demo"))),
        }
    }

    fn on_file(&mut self, program: &str, path: &str) -> i32 {
        let found = self.locate(path).and_then(|(files, name)| match program {
            "rm" => files.remove(&name).map(|_| String::new()),
            _ => files.get(&name).cloned(),
        });
        match found {
            Some(text) => self.print(text),
            None => self.fail(
                1,
                format!("{program}: can't open '{path}': No such file or directory"),
            ),
        }
    }

    fn fetch(&mut self, program: &str, arguments: &[&str]) -> i32 {
        let address = arguments
            .iter()
            .find_map(|word| word.split_once("://"))
            .unwrap_or_default()
            .1;
        match program {
            _ if PAGES.contains(&address.split_once('/').unwrap_or_default().1) => {
                self.print("ok\n".to_owned())
            }
            "curl" => self.fail(
                22,
                "curl: (22) The requested URL returned error: 404".to_owned(),
            ),
            _ => self.fail(
                1,
                "wget: server returned error: HTTP/1.1 404 Not Found".to_owned(),
            ),
        }
    }

    /// Sends elsewhere what a command printed, which starts at `first_output`.
    fn redirect(&mut self, first_output: usize, operator: &str, target: &str) {
        if operator == "<" {
            return;
        }
        let from_stderr = operator.starts_with('2');
        let printed = self.run.output.split_off(first_output);
        let (moved, kept): (Vec<_>, Vec<_>) = printed
            .into_iter()
            .partition(|output| output.stderr == from_stderr);
        self.run.output.extend(kept);
        if target.starts_with('&') {
            self.run
                .output
                .extend(moved.into_iter().map(|output| Output {
                    stderr: target == "&2",
                    ..output
                }));
        } else if let Some((files, name)) = self.locate(target) {
            let file = files.entry(name).or_default();
            if !operator.ends_with(">>") {
                file.clear();
            }
            file.extend(moved.into_iter().map(|output| output.text));
        }
    }

    /// The volume or project folder that holds a path, and its name there. Other paths do not exist.
    fn locate(&mut self, path: &str) -> Option<(&mut Files, String)> {
        let (mount, name) = self.mounts.iter().find_map(|mount| {
            Some((mount, path.strip_prefix(&mount.target)?.strip_prefix('/')?))
        })?;
        if mount.is_volume() {
            return Some((
                &mut self.host.volumes.get_mut(&mount.source)?.files,
                name.to_owned(),
            ));
        }
        let on_host = format!("{}/{name}", mount.source);
        self.host.projects.iter_mut().find_map(|project| {
            let name = on_host.strip_prefix(&(project.path() + "/"))?;
            Some((&mut project.files, name.to_owned()))
        })
    }

    fn print(&mut self, text: String) -> i32 {
        self.run.output.push(Output {
            after: self.run.duration,
            stderr: false,
            text,
        });
        0
    }

    fn fail(&mut self, status: i32, message: String) -> i32 {
        self.run.output.push(Output {
            after: self.run.duration,
            stderr: true,
            text: message + "\n",
        });
        status
    }
}

fn printf(format: &str, values: &[&str]) -> String {
    let format = format
        .replace(r"\n", "\n")
        .replace(r"\t", "\t")
        .replace(r"\033", "\x1b")
        .replace("%d", "%s");
    let fillers = [""].iter().chain(values).chain(std::iter::repeat(&""));
    fillers
        .zip(format.split("%s"))
        .flat_map(|(value, literal)| [*value, literal])
        .collect()
}

fn seq(format: &str, first: &str, last: &str) -> String {
    let (before, after) = format.split_once("%g").unwrap_or((format, ""));
    let numbers = first.parse::<u64>().unwrap_or(1)..=last.parse().unwrap_or(0);
    numbers
        .take(MOST_SEQ_LINES)
        .map(|number| format!("{before}{number}{after}\n"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(script: &str) -> Run {
        let environment = Variables::from([("AGAIN".to_owned(), r#"sh -c "$AGAIN""#.to_owned())]);
        Shell::new(&mut Host::default(), &[], &environment, Unknown::Fails).run(script)
    }

    fn printed(script: &str) -> String {
        run(script)
            .output
            .into_iter()
            .map(|output| output.text)
            .collect()
    }

    #[test]
    fn a_command_can_go_on_in_the_next_line() {
        assert_eq!(printed("echo 'a'\\\n'b' \\\n \"c\\\nd\""), "ab cd\n");
        assert_eq!(printed("false &&\necho skipped\necho next"), "next\n");
    }

    #[test]
    fn bytes_typed_in_octal_make_a_character() {
        assert_eq!(
            printed(r#"echo 'caf'"$(printf '\303')"''"$(printf '\251')"'!'"#),
            "café!\n"
        );
    }

    #[test]
    fn a_script_that_calls_itself_never_ends() {
        assert_eq!(run(r#"sh -c "$AGAIN""#).exit_code, None);
    }
}
