//! Tokens that their issuers have made recognisable, and URLs whose path is a token.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::{Span, leading, prose, span_of, words};

#[derive(Clone, Copy)]
enum Form {
    /// A token starts with this, and has at least so many characters more.
    Prefix(usize),
    /// The rest of the URL is a secret.
    Hook,
    /// The rest of the URL is a secret if it looks like one.
    Route,
    /// A password's hash, as `htpasswd` and `/etc/shadow` have it.
    Hash,
    /// What follows a Telegram bot's number.
    Telegram,
    /// What follows the password in Go's `user:password@tcp(db)`.
    Address,
    /// What comes before `user/password@db`.
    Oracle,
}

#[rustfmt::skip]
const FORMS: &[(Form, &[&str])] = &[
    // GitHub, GitLab, Grafana, npm, PyPI, Docker Hub, Slack, Stripe, Vault, Tailscale, DigitalOcean, Google and Arcane.
    (Form::Prefix(16), &[
        "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-", "gldt-", "glptt-", "glsa_", "glc_",
        "npm_", "pypi-", "dckr_pat_", "dckr_oat_", "xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xapp-",
        "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "hvs.", "hvb.", "hvr.", "tskey-", "dop_v1_", "doo_v1_",
        "AIza", "GOCSPX-", "ya29.", "arc_",
    ]),
    // AWS, swarm, age, SendGrid, Brevo, Shopify, Doppler, Atlassian, Linear, Portainer, Plex, Sentry and 1Password.
    (Form::Prefix(16), &[
        "AKIA", "ASIA", "SWMTKN-1-", "SWMKEY-1-", "AGE-SECRET-KEY-", "SG.", "xkeysib-", "xsmtpsib-", "shpat_", "shpss_",
        "dp.st.", "dp.pt.", "ATATT", "lin_api_", "ptr_", "claim-", "sntrys_", "sntryu_", "ops_eyJ",
    ]),
    // Short prefixes that words have too: OpenAI and Anthropic, Hugging Face, Groq, Mailgun, ntfy, Cloudflare's tunnels.
    (Form::Prefix(24), &["sk-", "hf_", "gsk_", "key-", "tk_", "eyJhIjoi"]),
    (Form::Hook, &[
        "hooks.slack.com/", "discord.com/api/webhooks/", "discordapp.com/api/webhooks/", "api.telegram.org/bot",
        "api.telegram.org/file/bot", "webhook.office.com/", "hc-ping.com/", "maker.ifttt.com/", "hooks.zapier.com/", "ntfy.sh/",
    ]),
    // The addresses with which Apprise and Shoutrrr notify.
    (Form::Hook, &[
        "discord://", "slack://", "gotify://", "gotifys://", "pover://", "pushover://", "pbul://", "pushbullet://",
        "tgram://", "telegram://", "teams://", "ntfy://", "ntfys://", "mmost://", "mmosts://", "mattermost://",
    ]),
    // PostgreSQL's older hash.
    (Form::Prefix(32), &["md5"]),
    (Form::Oracle, &["jdbc:oracle:thin:"]),
    (Form::Route, &["/webhook/", "/webhooks/", "/hooks/", "/hook/", "/api/push/", "/ping/"]),
    (Form::Hash, &["$2a$", "$2b$", "$2y$", "$apr1$", "$argon2", "$1$", "$5$", "$6$", "$7$", "$y$", "$pbkdf2", "$scrypt$", "{SHA}", "{SSHA}", "SCRAM-SHA-256$"]),
    (Form::Telegram, &[":AA"]),
    (Form::Address, &["@tcp(", "@unix("]),
];

struct Marks {
    finder: AhoCorasick,
    forms: Vec<Form>,
}

static MARKS: LazyLock<Option<Marks>> = LazyLock::new(|| {
    let all = FORMS
        .iter()
        .flat_map(|(form, marks)| marks.iter().map(move |mark| (*form, *mark)));
    let (forms, marks): (Vec<Form>, Vec<&str>) = all.unzip();
    let mut builder = AhoCorasick::builder();
    builder
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::DFA));
    Some(Marks {
        finder: builder.build(marks).ok()?,
        forms,
    })
});

/// Adds the span of each token in the text.
pub(super) fn find(text: &str, spans: &mut Vec<Span>) {
    let Some(Marks { finder, forms }) = &*MARKS else {
        return spans.push(0..text.len());
    };
    let is_of_token = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    let is_of_url = |c: char| !c.is_whitespace() && !"\"'<>),".contains(c);
    let mut done = 0;
    while let Some(mark) = finder.find(&text[done..]) {
        let (start, end) = (done + mark.start(), done + mark.end());
        let (before, after) = (&text[done..start], &text[end..]);
        // A word may end in a prefix, but an escape such as `\n` or `%3D` is no word.
        let is_in_word = before.ends_with(char::is_alphanumeric)
            && !before
                .bytes()
                .rev()
                .take(3)
                .any(|byte| matches!(byte, b'\\' | b'%'));
        let (from, tail, is_secret) = match forms[mark.pattern()] {
            Form::Prefix(_) if is_in_word => (start, "", false),
            Form::Prefix(length) => {
                let tail = leading(after, is_of_token).trim_end_matches('.');
                let is_random = tail.split(['-', '_', '.']).any(|part| {
                    part.len() >= 16 || (part.len() >= 10 && !words::is_ordinary(part))
                });
                let is_upper_case_word = text[start..end]
                    .bytes()
                    .all(|byte| byte.is_ascii_uppercase())
                    && tail.starts_with('_');
                (
                    start,
                    tail,
                    tail.len() >= length && is_random && !is_upper_case_word,
                )
            }
            Form::Hook => (end, leading(after, is_of_url), !after.starts_with('[')),
            Form::Route => {
                let tail = leading(after, is_of_url);
                (
                    end,
                    tail,
                    tail.split(['/', '?']).any(|part| {
                        part.len() >= 8
                            && !part.contains(['.', '='])
                            && prose::looks_generated(part)
                    }),
                )
            }
            Form::Hash => {
                let tail = leading(after, |c| {
                    words::is_base64(c)
                        || ".$,-".contains(c)
                        || (c == ':' && text[start..].starts_with("SCRAM"))
                });
                (start, tail, tail.len() >= 20)
            }
            Form::Telegram => {
                let number = before.trim_end_matches(|c: char| c.is_ascii_digit()).len();
                let tail = leading(after, is_of_token);
                (
                    done + number,
                    tail,
                    before.len() - number >= 6 && tail.len() >= 30,
                )
            }
            Form::Oracle => {
                let login = leading(after, is_of_url).rsplit_once('@');
                (end, login.map_or("", |(login, _)| login), true)
            }
            Form::Address => {
                let word = before
                    .rsplit([' ', '\n', '"', '\''])
                    .next()
                    .unwrap_or(before);
                spans.extend(
                    word.split_once(':')
                        .map(|(_, password)| span_of(text, password))
                        .filter(|span| !span.is_empty()),
                );
                (start, "", false)
            }
        };
        done = end + tail.len();
        spans.extend((is_secret && !tail.is_empty()).then_some(from..done));
    }
}
