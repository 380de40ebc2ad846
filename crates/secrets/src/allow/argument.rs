//! The words of a command that say what it does, and hold nothing of its owner's.

use super::{Shape, is_one_of};
use crate::text::words::has_mixed_run;

/// Programs, their subcommands, and a shell's keywords. No word that is a common default password is here.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "[", "]", "}", "(", ")", "<", ">", ">>", "agent", "all", "apply", "artisan", "bash", "beat", "build", "cat", "cd",
    "celery", "check", "chmod", "chown", "cp", "cron", "curl", "daemon", "deploy", "dev", "done", "echo", "esac",
    "exit", "export", "fi", "grep", "gunicorn", "health", "healthcheck", "in", "infinity", "init", "install", "java",
    "kill", "live", "localhost", "migrate", "mkdir", "node", "NONE", "npm", "php", "ping", "prod", "production",
    "python", "python3", "ready", "rm", "run", "scheduler", "serve", "server", "set", "sh", "sleep", "start",
    "status", "stop", "tail", "touch", "trap", "tunnel", "up", "uvicorn", "wait", "watch", "web", "wget", "worker", "yarn",
    "EXIT", "INT", "TERM", "FROM", "COPY", "ADD", "ENV", "ARG", "WORKDIR", "ENTRYPOINT", "EXPOSE", "USER", "LABEL",
];

const EXTENSIONS: &[&str] = &[
    "cfg", "conf", "dll", "ini", "jar", "js", "json", "mjs", "php", "py", "rb", "sh", "sql",
    "toml", "ts", "txt", "yaml", "yml",
];

pub(super) fn is_program(word: &str) -> bool {
    let name = word.trim_start_matches("$$").trim_start_matches(['$', '(']);
    let letters = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_plain = letters.len() <= 24
        && letters
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || matches!(byte, b'-' | b'_'));
    let is_versioned =
        ["python", "php", "sqlite", "pip", "apache", "php-fpm", "pm"].contains(&letters);
    let is_substitution = name.len() == word.len() || word.contains('(');
    (is_plain && is_substitution && (letters.len() == name.len() || is_versioned))
        || is_argument(word)
}

pub(super) fn is_argument(word: &str) -> bool {
    let target = word
        .trim_start_matches(['1', '2', '&'])
        .strip_prefix('>')
        .map(|rest| rest.trim_start_matches(['>', '&']));
    let is_file = word.rsplit_once('.').is_some_and(|(name, extension)| {
        is_one_of(extension, EXTENSIONS) && is_figure(&format!("./{name}"))
    });
    let is_address =
        (word.contains(':') || word.parse::<std::net::IpAddr>().is_ok()) && Shape::Host.fits(word);
    let is_local_url = ["localhost", "127.0.0.1"]
        .iter()
        .any(|host| word.starts_with(host))
        && Shape::Url.fits(&format!("http://{word}"));
    WORDS.contains(&word)
        || is_figure(word)
        || target.is_some_and(|target| target.is_empty() || is_figure(target))
        || is_file
        || is_address
        || is_local_url
}

/// A path, or a number that is too short for a password.
pub(super) fn is_figure(word: &str) -> bool {
    let is_random = has_mixed_run(word, 8) && word.contains(char::is_uppercase);
    (Shape::Number.fits(word) && word.bytes().filter(u8::is_ascii_digit).count() <= 5)
        || word == "."
        || (Shape::Path.fits(word) && !is_random && !word.contains(' '))
}
