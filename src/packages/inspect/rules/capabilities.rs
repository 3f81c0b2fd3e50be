//! Starting programs, opening connections and evaluating text.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Capability::{Connections, Evaluation, Programs};
use super::loads::Module;
use super::{Capability, Cursor, Language, Seen, Sighting, matches, pattern};
use crate::base::text::is_among;
use crate::packages::inspect::tokens::Token;

struct Means {
    capability: Capability,
    /// One name for all that do the same, so that trading one HTTP library for another is no finding.
    name: &'static str,
    javascript: &'static str,
    python: &'static str,
}

const HTTP: &str = "HTTP";
pub const NATIVE_CODE: &str = "native code";
const SOCKETS: &str = "sockets";
const ANY_PROGRAM: &str = "a child process";
const MODULES: [Means; 7] = [
    Means {
        capability: Programs,
        name: ANY_PROGRAM,
        javascript: "child_process execa cross-spawn shelljs node-pty zx tinyexec",
        python: "subprocess pty pexpect sh",
    },
    Means { capability: Programs, name: NATIVE_CODE, javascript: "ffi-napi koffi bun:ffi", python: "ctypes" },
    Means {
        capability: Connections,
        name: HTTP,
        javascript: "http https http2 axios undici node-fetch cross-fetch got ky superagent",
        python: "urllib.request http.client requests httpx aiohttp urllib3 xmlrpc.client",
    },
    Means {
        capability: Connections,
        name: SOCKETS,
        javascript: "net tls dgram ws socket.io-client",
        python: "socket websocket websockets telnetlib ftplib paramiko",
    },
    Means { capability: Connections, name: "DNS", javascript: "dns dns/promises", python: "dns.resolver" },
    Means { capability: Connections, name: "mail", javascript: "nodemailer", python: "smtplib aiosmtplib" },
    Means { capability: Evaluation, name: "a loader", javascript: "vm", python: "marshal runpy" },
];
const STARTERS: &str = "execSync execFileSync spawnSync execFile Popen check_output check_call getoutput \
    create_subprocess_exec create_subprocess_shell open_process run_process posix_spawn";
const STARTERS_IN_OS: &str =
    "system popen startfile execl execle execlp execv execve execvp spawnl spawnlp spawnv spawnvp";
/// These start a program only if they come from a module that does.
const COMMON_WORDS: &str = "exec spawn fork run call";
const GLOBALS: &str = "globalThis global window self builtins __builtins__";

/// A command line that runs what it fetches or decodes.
static DOWNLOAD_AND_RUN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:curl|wget|base64)\b[^\n|]{0,300}\|\s*(?:sudo )?(?:(?:ba|z)?sh|node|python3?|perl)\b|\b(?:iex|invoke-expression) ?\(|\| ?iex\b|powershell[^\n]{0,80} -e(?:nc\w*)? |/dev/tcp/",
    )
});

fn add(seen: &mut Seen, capability: Capability, means: &str, token: &Token) {
    seen.add(Sighting::Capability(capability, means.into()), token);
}

pub fn in_string(string: &Token, seen: &mut Seen) {
    // However it is loaded, this name means nothing else.
    if is_among(&string.text, "child_process node:child_process") {
        add(seen, Programs, ANY_PROGRAM, string);
    }
    if let Some(command) = matches(&DOWNLOAD_AND_RUN, &string.text).next() {
        seen.add_part(Sighting::Command("a download that is run".into()), string, command);
    }
}

pub fn in_code(language: Language, code: &[Token], modules: &[Module], seen: &mut Seen) {
    for Module { name, is_python, token } in modules {
        let name = name.trim_start_matches("node:");
        let is_in = |it: &&Means| match is_python {
            true => it
                .python
                .split(' ')
                .any(|it| name.strip_prefix(it).is_some_and(|it| it.is_empty() || it.starts_with('.'))),
            false => is_among(name, it.javascript),
        };
        MODULES.iter().filter(is_in).for_each(|it| add(seen, it.capability, it.name, token));
        if *is_python && name.strip_prefix("os.").is_some_and(|it| is_among(it, STARTERS_IN_OS)) {
            add(seen, Programs, name, token);
        }
    }
    let has_the_module = seen.all.contains_key(&Sighting::Capability(Programs, ANY_PROGRAM.into()));
    for (here, token) in Cursor::over(code) {
        let Some(name) = token.name() else { continue };
        // Compilers write a call of an import as `(0, a.b)(…)`.
        let bracket = if here.has(1, ")") { 2 } else { 1 };
        if !(here.has(bracket, "(") || name == "eval") || here.has(-1, "function def async") {
            continue;
        }
        let starts_one = is_among(name, STARTERS)
            || (is_among(name, STARTERS_IN_OS) && (here.is_member_of("os )") || name == "popen"))
            || (is_among(name, "spawn Command") && here.is_member_of("Bun Deno"));
        if starts_one {
            add(
                seen,
                Programs,
                if is_among(name, STARTERS_IN_OS) { format!("os.{name}") } else { name.into() }.as_str(),
                token,
            );
        }
        let may_start_one = has_the_module
            && is_among(name, COMMON_WORDS)
            && if is_among(name, "run call") {
                here.is_member_of("subprocess")
            } else {
                language != Language::Python
            };
        if let Some(program) = program(here, bracket).filter(|_| starts_one || may_start_one) {
            seen.add(Sighting::Command(format!("`{program}`")), token);
        }
        if let Some((capability, means)) = of_call(language, here, name) {
            add(seen, capability, means, token);
        }
    }
}

/// The first word of a call's first argument, if that is written out.
fn program<'a>(here: Cursor<'a, '_>, bracket: isize) -> Option<&'a str> {
    let first = here.token(bracket + if here.has(bracket + 1, "[") { 2 } else { 1 })?.string()?;
    let word = first.split_whitespace().next()?.rsplit(['/', '\\']).next()?;
    let is_plain = word.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it));
    (is_plain && (2..40).contains(&word.len())).then_some(word)
}

/// Whether it is being defined and not called: a body follows its brackets, or its first parameter has a type.
fn is_a_method(language: Language, here: Cursor) -> bool {
    if language == Language::TypeScript && here.has(1, "(") && here.has(3, ":") {
        return true;
    }
    let mut depth = 0;
    let mut closes = |steps: &isize| {
        depth += isize::from(here.has(*steps, "(")) - isize::from(here.has(*steps, ")"));
        depth <= 0
    };
    here.has(1, "(") && (1..60).find(&mut closes).is_some_and(|end| here.has(end + 1, "{"))
}

fn of_call(language: Language, here: Cursor, name: &str) -> Option<(Capability, &'static str)> {
    let is_global = !here.has(-1, ".") || here.is_member_of(GLOBALS);
    let (may_be_python, may_be_javascript) =
        (matches!(language, Language::Python | Language::Text), language != Language::Python);
    match name {
        "eval" if is_global && !here.has(1, ":") => Some((Evaluation, "eval")),
        "exec" if is_global && may_be_python => Some((Evaluation, "exec")),
        "Function" if is_global && may_be_javascript => {
            // Bundlers find the global object this way.
            (here.token(2).and_then(Token::string) != Some("return this")).then_some((Evaluation, "Function"))
        }
        "constructor" if here.has(-1, ".") && here.has(-2, "Function constructor") => {
            Some((Evaluation, "Function"))
        }
        "_compile" if here.has(-1, ".") && may_be_javascript => Some((Evaluation, "a loader")),
        "runInThisContext" | "runInNewContext" => Some((Evaluation, "a loader")),
        "loads" if here.is_member_of("pickle") => Some((Evaluation, "pickle")),
        "dlopen" if here.is_member_of("process") => Some((Programs, NATIVE_CODE)),
        "fetch" if is_global && may_be_javascript && !is_a_method(language, here) => {
            Some((Connections, HTTP))
        }
        "XMLHttpRequest" | "sendBeacon" | "urlopen" | "urlretrieve" => Some((Connections, HTTP)),
        "WebSocket" if here.has(-1, "new") => Some((Connections, SOCKETS)),
        "open_connection" | "connect_tcp" => Some((Connections, SOCKETS)),
        "gethostbyname" => Some((Connections, "DNS")),
        _ => None,
    }
}
