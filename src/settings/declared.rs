//! Every setting, declared once. The flags, `--help` and the configuration page are all made from this.

/// How a setting appears on the command line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    /// It has no flag, because other users can read a process's arguments.
    Never,
    /// `--name`, or `--name=false`.
    Switch,
    /// `--name VALUE`, with this placeholder.
    Value(&'static str),
}

#[derive(Debug)]
pub struct Setting {
    pub variable: &'static str,
    pub flag: Flag,
    pub default: &'static str,
    pub help: &'static str,
}

impl Setting {
    /// The flag without its dashes: `ARCANE_MCP_READ_ONLY` gives `read-only`.
    pub fn flag_name(&self) -> Option<String> {
        let name = self
            .variable
            .trim_start_matches("ARCANE_")
            .trim_start_matches("MCP_");
        // `--confirm` is the yes of one `call`.
        let name = if name == "CONFIRM" {
            "CONFIRM_MODE"
        } else {
            name
        };
        (self.flag != Flag::Never).then(|| name.to_lowercase().replace('_', "-"))
    }
}

/// Declares a constant for each setting, and [`GROUPS`].
macro_rules! settings {
    ($($group:literal { $($name:ident = $variable:literal, $flag:expr, $default:literal, $help:literal;)* })*) => {
        $($(pub const $name: Setting = Setting { variable: $variable, flag: $flag, default: $default, help: $help };)*)*
        /// All settings under their headings.
        pub const GROUPS: &[(&str, &[Setting])] = &[$(($group, &[$($name),*])),*];
    };
}

use Flag::{Never, Switch, Value};

settings! {
    "Connection" {
        URL = "ARCANE_URL", Value("URL"), "", "Arcane's address, with or without `/api`, a trailing slash or a sub-path";
        API_KEY = "ARCANE_API_KEY", Never, "", "An Arcane API key";
        API_KEY_FILE = "ARCANE_API_KEY_FILE", Never, "", "A file that holds the key";
        USERNAME = "ARCANE_USERNAME", Never, "", "A login, used if there is no key. An account with MFA needs a key";
        PASSWORD = "ARCANE_PASSWORD", Never, "", "The login's password";
        ENVIRONMENT_ID = "ARCANE_ENVIRONMENT_ID", Value("ID"), "0", "The host of a call that names none, by ID or name";
        CA_FILE = "ARCANE_CA_FILE", Value("FILE"), "", "PEM certificates to trust besides the system's, for Arcane and the OAuth issuer";
        SKIP_TLS_VERIFY = "ARCANE_SKIP_TLS_VERIFY", Switch, "false", "Accept any certificate";
        HEADERS = "ARCANE_HEADERS", Never, "", "`Name: value` headers for an access proxy, with commas or line ends between";
        DEMO = "ARCANE_MCP_DEMO", Switch, "false", "Use a simulated Arcane, and ignore the connection settings";
    }
    "Safety" {
        READ_ONLY = "ARCANE_MCP_READ_ONLY", Switch, "false", "Withhold everything but reads";
        SAFE_MODE = "ARCANE_MCP_SAFE_MODE", Switch, "false", "Answer a write with its request, and send nothing";
        EXCLUDE_TOOLS = "ARCANE_MCP_EXCLUDE_TOOLS", Value("LIST"), "", "Action IDs, domains and `*` patterns that never run";
        CONFIRM = "ARCANE_MCP_CONFIRM", Value("WHO"), "auto", "Whose yes counts: `any` (also `confirm: true`), `human`, or `auto` (`human` for what cannot be taken back, where the client can ask)";
        ELICITATION = "ARCANE_MCP_ELICITATION", Switch, "true", "Ask the user through the client, where it can";
        SECRETS = "ARCANE_MCP_SECRETS", Value("MODE"), "masked", "Secrets in tool results: `masked`, `shown`, or `never` (no `reveal`)";
        FILES_DIR = "ARCANE_MCP_FILES_DIR", Value("FOLDER"), "", "The only folder that uploads read and downloads write";
    }
    "Checkpoints" {
        CHECKPOINT_KEEP = "ARCANE_MCP_CHECKPOINT_KEEP", Value("TIME"), "14d", "How long automatic checkpoints stay; `0` turns them off";
        CHECKPOINT_MAX_SIZE = "ARCANE_MCP_CHECKPOINT_MAX_SIZE", Value("SIZE"), "10GiB", "The largest mount that a checkpoint takes";
        HELPER_IMAGE = "ARCANE_MCP_HELPER_IMAGE", Value("IMAGE"), "ghcr.io/getarcaneapp/tools:latest", "The image of the helper container, which must have BusyBox";
    }
    "Tools" {
        TOOL_SURFACE = "ARCANE_MCP_TOOL_SURFACE", Value("SURFACE"), "dynamic", "`dynamic` (three tools), `meta` (one for each domain) or `individual`";
        INCLUDE_TOOLS = "ARCANE_MCP_INCLUDE_TOOLS", Value("LIST"), "", "Offer only these domains, IDs or patterns";
        ICONS = "ARCANE_MCP_ICONS", Switch, "true", "Give icons to the server and to the tools of `meta` and `individual`";
        RESOURCE_LINKS = "ARCANE_MCP_RESOURCE_LINKS", Switch, "true", "Add a `resource_link` to the results of `container.get`, `project.get` and `environment.get`";
    }
    "Limits" {
        TIMEOUT = "ARCANE_MCP_TIMEOUT", Value("TIME"), "1m", "The deadline of one plain request";
        ACTION_TIMEOUT = "ARCANE_MCP_ACTION_TIMEOUT", Value("TIME"), "65m", "The deadline of one whole action";
        WAIT = "ARCANE_MCP_WAIT", Value("TIME"), "45s", "How long a tool call runs before it answers `running`";
        MAX_RESULT_CHARS = "ARCANE_MCP_MAX_RESULT_CHARS", Value("COUNT"), "40000", "The most characters in a tool result; at least 500";
        RATE_LIMIT = "ARCANE_MCP_RATE_LIMIT", Value("COUNT"), "50", "Calls a second for one credential, with a burst of 200; 0 is off";
    }
    "Logs" {
        AUDIT_LOG = "ARCANE_MCP_AUDIT_LOG", Switch, "true", "One JSON line on stderr for each call. For a command at a terminal it is off unless set";
        LOG_LEVEL = "ARCANE_MCP_LOG_LEVEL", Value("LEVEL"), "info", "`off`, `error`, `warn`, `info`, `debug` or `trace`";
    }
    "HTTP" {
        HTTP = "ARCANE_MCP_HTTP", Switch, "false", "Serve `/mcp` and `/health` over HTTP in place of stdio";
        HTTP_ADDR = "ARCANE_MCP_HTTP_ADDR", Value("ADDRESS"), "127.0.0.1:8080", "Where to listen";
        HTTP_ALLOWED_HOSTS = "ARCANE_MCP_HTTP_ALLOWED_HOSTS", Value("LIST"), "", "Host names that callers may use besides `localhost` and IP addresses, or `*`";
        HTTP_ALLOWED_ORIGINS = "ARCANE_MCP_HTTP_ALLOWED_ORIGINS", Value("LIST"), "", "Origins of web pages that may call, besides those on loopback";
        HTTP_TLS_CERT_FILE = "ARCANE_MCP_HTTP_TLS_CERT_FILE", Value("FILE"), "", "A PEM certificate chain, which turns TLS on";
        HTTP_TLS_KEY_FILE = "ARCANE_MCP_HTTP_TLS_KEY_FILE", Value("FILE"), "", "Its PEM private key";
        HTTP_MAX_MEMORY = "ARCANE_MCP_HTTP_MAX_MEMORY", Value("SIZE"), "256MiB", "The memory for the calls and the legacy sessions of all callers together";
        HTTP_MAX_BODY_BYTES = "ARCANE_MCP_HTTP_MAX_BODY_BYTES", Value("COUNT"), "4194304", "The largest request body";
        HTTP_MAX_CONNECTIONS = "ARCANE_MCP_HTTP_MAX_CONNECTIONS", Value("COUNT"), "2048", "Open connections; further ones wait";
        HTTP_MAX_KEYS = "ARCANE_MCP_HTTP_MAX_KEYS", Value("COUNT"), "1000", "API keys and signed-in people at once";
        HTTP_MAX_SESSIONS = "ARCANE_MCP_HTTP_MAX_SESSIONS", Value("COUNT"), "500", "Sessions of legacy clients, for each key";
        HTTP_CLIENT_TIMEOUT = "ARCANE_MCP_HTTP_CLIENT_TIMEOUT", Value("TIME"), "30s", "How long a client may take to send a request, or pause in reading";
        HTTP_IDLE_TIMEOUT = "ARCANE_MCP_HTTP_IDLE_TIMEOUT", Value("TIME"), "15m", "How long an unused session, or what is kept for an unused key, lasts";
        HTTP_KEY_RECHECK = "ARCANE_MCP_HTTP_KEY_RECHECK", Value("TIME"), "1m", "How long Arcane's yes or no to a key is remembered";
        HTTP_DRAIN_TIMEOUT = "ARCANE_MCP_HTTP_DRAIN_TIMEOUT", Value("TIME"), "25s", "How long calls may go on after a request to stop";
        SIGNING_KEY = "ARCANE_MCP_SIGNING_KEY", Never, "", "32 or more characters that sign confirmations. Replicas must share it; otherwise it is random";
    }
    "OAuth" {
        OAUTH_ISSUER = "ARCANE_MCP_OAUTH_ISSUER", Value("URL"), "", "The OpenID provider that people sign in at, which turns OAuth on";
        PUBLIC_URL = "ARCANE_MCP_PUBLIC_URL", Value("URL"), "", "The address at which clients reach this server, with or without `/mcp`";
        OAUTH_AUDIENCE = "ARCANE_MCP_OAUTH_AUDIENCE", Value("NAME"), "", "The `aud` of a token for this server, if it is not the public URL of `/mcp`";
        OAUTH_SCOPES = "ARCANE_MCP_OAUTH_SCOPES", Value("LIST"), "", "The scopes that clients are told to ask for";
    }
}
