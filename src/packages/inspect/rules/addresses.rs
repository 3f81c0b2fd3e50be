//! Hosts, IP addresses and mail addresses.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use regex::bytes::Regex;
use url::{Host, Url};

use super::{Cursor, Seen, Sighting, matches, pattern};
use crate::base::text::is_among;
use crate::packages::inspect::tokens::Token;

/// A name with no scheme is a host only with one of these endings. Others are too often those of files or members.
const HOST_ENDINGS: &str = "com net org io ai dev app co me cloud xyz top site online club shop store tech space website \
    live link fun pro biz info icu cc pw tk ml ga gq su ru cn uk de fr nl eu us ca br jp kr ir onion example invalid test";
/// Of those, these also end many a dotted name in code, such as `log.info`.
const DOUBTFUL_ENDINGS: &str =
    "app top store space live link info test dev site me ca us de fr nl ml ga cc pro fun";
const FILE_ENDINGS: &str = "js mjs cjs ts py json png jpg svg css html md txt map tgz zip gz service";
/// Standards and reference manuals. Nobody can put a file there, or read what is sent there.
const REFERENCE_HOSTS: &str = "w3.org json-schema.org ietf.org rfc-editor.org iana.org whatwg.org unicode.org tc39.es \
    ecma-international.org schema.org spec.openapis.org developer.mozilla.org nodejs.org docs.python.org peps.python.org \
    spdx.org opensource.org modelcontextprotocol.io";
/// Anyone can have an account at these, so the address goes on to the account's name. Each has that path's length.
const SHARED_HOSTS: [(&str, usize); 13] = [
    ("raw.githubusercontent.com", 1),
    ("gist.githubusercontent.com", 1),
    ("gist.github.com", 1),
    ("storage.googleapis.com", 1),
    ("s3.amazonaws.com", 1),
    ("cdn.jsdelivr.net", 2),
    ("unpkg.com", 1),
    ("pastebin.com", 2),
    ("webhook.site", 1),
    ("hooks.slack.com", 2),
    ("discord.com", 3),
    ("api.telegram.org", 1),
    ("script.google.com", 3),
];

const SHORTEST_TABLE: usize = 5;

static URL: LazyLock<Regex> = LazyLock::new(|| {
    let schemes = "https?|wss?|s?ftps?|smtps?|tcp|udp|tls|ssh|git|rediss?|mongodb(?:\\+srv)?|postgres(?:ql)?|mysql|amqps?|mqtts?|grpc|socks5?";
    pattern(&format!(r#"(?:{schemes})://(?:\[[0-9a-f:.]+\])?[^\s"'`<>()\[\]{{}}|\\,;$*]*"#))
});
static MAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\w.+-]{1,64}@(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}\b"));
static DOTTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)+"));
/// A string that is a host and no more, apart from a port or a path.
static ALONE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?://|[.@])?[a-z0-9_-]+(?:\.[a-z0-9_-]+)+\.?(?::\d*)?(?:/\S*)?$"));
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:curl|wget|nc|ncat|socat|nslookup|dig|ping|scp|ssh|iwr|irm) |/dev/(?:tcp|udp)/")
});

/// The words before a link that is there for a person to read.
static REFERRAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:\bsee(?: also)?|\bdocs|\bdocumentation|\bdetails|\bmore info\w*|\be\.g\.|\bfor example)(?: at)?[:,]?\s+[<(`'"]?$"#,
    )
});
static RANGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[0-9.]+/[0-9]{1,2}$"));

/// Where the strings start that only name a schema, a symbol or a metric, though they look like addresses.
pub fn labels(code: &[Token]) -> BTreeSet<usize> {
    let is_a_label = |here: &Cursor| {
        (here.has(-1, ":") && here.token(-2).is_some_and(|it| is_among(&it.text, "$id $schema")))
            || (here.has(-1, "(") && here.has(-2, "for") && here.has(-4, "Symbol"))
    };
    let short = Cursor::over(code).filter(|(_, it)| it.string().is_some_and(|it| it.len() < 200));
    short
        .filter(|(here, _)| is_a_label(here))
        .map(|(_, it)| it.span.start)
        .chain(dotted_names(code))
        .collect()
}

/// The strings in a table of lines such as `METRIC_SYSTEM_DISK_IO = "system.disk.io"`. A host's constant says what
/// it is for, and does not spell it out.
fn dotted_names(code: &[Token]) -> Vec<usize> {
    let is_spelled_out = |(here, string): &(Cursor, &Token)| {
        // Python has a type after a colon, and TypeScript's declarations have the string there.
        let constant = here.token(if here.has(-1, "=") && here.has(-3, ":") { -4 } else { -2 });
        let words = string.string().filter(|it| here.has(-1, "= :") && it.len() < 200 && it.contains('.'));
        let both = constant.and_then(Token::name).zip(words);
        both.is_some_and(|(constant, words)| constant.ends_with(&words.to_uppercase().replace('.', "_")))
    };
    let table = Vec::from_iter(Cursor::over(code).filter(is_spelled_out).map(|(_, string)| string));
    let ends_in_a_word = |it: &str| is_among(it, "io ai") || is_among(it, DOUBTFUL_ENDINGS);
    let names = table.iter().filter(|it| table.len() >= SHORTEST_TABLE && ends_in_a_word(&ending(&it.text)));
    names.map(|it| it.span.start).collect()
}

/// The last few bytes of `text` before its `part`.
fn before<'a>(text: &'a str, part: &str) -> &'a [u8] {
    let at = part.as_ptr().addr() - text.as_ptr().addr();
    &text.as_bytes()[at.saturating_sub(40)..at]
}

pub fn in_string(string: &Token, seen: &mut Seen) {
    let text = &*string.text;
    if !text.contains(['.', ':']) || RANGE.is_match(text.as_bytes()) {
        return;
    }
    for url in matches(&URL, text).filter(|it| !REFERRAL.is_match(before(text, it))) {
        of_url(url).into_iter().for_each(|it| seen.add_part(Sighting::Address(it), string, url));
    }
    for mail in
        matches(&MAIL, text).filter(|it| !is_among(&ending(it), FILE_ENDINGS) && !it.starts_with("git@"))
    {
        // Before `@` in a URL stands a login, which may be a secret.
        if !before(text, mail)
            .rsplit(u8::is_ascii_whitespace)
            .next()
            .is_some_and(|word| word.windows(3).any(|it| it == b"://") && !word.contains(&b'?'))
        {
            seen.add_part(Sighting::Address(mail.to_lowercase()), string, mail);
        }
    }
    let is_command = COMMAND.is_match(text.as_bytes());
    if is_command || ALONE.is_match(text.as_bytes()) {
        let has_more = is_command || text.contains([':', '/', '@']) || text.starts_with('.');
        let names = matches(&DOTTED, text).take(if is_command { usize::MAX } else { 1 });
        for name in names.filter(|it| is_a_host(it, has_more)) {
            of_url(&format!("https://{name}"))
                .into_iter()
                .for_each(|it| seen.add_part(Sighting::Address(it), string, name));
        }
    }
}

/// A string that is given as a host is one, whatever its ending.
pub fn in_code(code: &[Token], seen: &mut Seen) {
    const TAKE_A_HOST: &str = "connect createConnection create_connection lookup resolve4 resolve6 resolveTxt gethostbyname \
        getaddrinfo HTTPSConnection HTTPConnection SMTP SMTP_SSL FTP";
    for (here, token) in Cursor::over(code) {
        let Some(text) = token.string().filter(|it| it.contains('.') && ALONE.is_match(it.as_bytes())) else {
            continue;
        };
        let is_a_setting = here.has(-1, ": =")
            && here.token(-2).is_some_and(|it| {
                ["host", "hostname", "domain"].iter().any(|end| it.text.to_lowercase().ends_with(end))
            });
        let is_an_argument = here.has(-1, "( ,") && (-4..=-2).any(|steps| here.has(steps, TAKE_A_HOST));
        let name = matches(&DOTTED, text).next().filter(|it| {
            let ending = ending(it);
            !ending.contains('_')
                && !is_among(&ending, FILE_ENDINGS)
                && !is_among(&ending, "host hostname domain subdomain")
        });
        if let Some(address) =
            name.filter(|_| is_a_setting || is_an_argument).and_then(|it| of_url(&format!("https://{it}")))
        {
            seen.add(Sighting::Address(address), token);
        }
    }
}

fn ending(name: &str) -> String {
    name.rsplit('.').next().unwrap_or_default().to_lowercase()
}

/// `has_more` says that a port, a path or a command goes with it.
fn is_a_host(name: &str, has_more: bool) -> bool {
    if let Ok(address) = name.parse::<Ipv4Addr>() {
        // Object identifiers and versions look the same, and start low.
        return has_more || address.octets()[0] > 4;
    }
    let last = name.rsplit('.').next().unwrap_or_default();
    // An application's id is a host's name backwards.
    let is_plain = !name.contains(|c: char| c.is_ascii_uppercase() || c == '_')
        && !name.starts_with("com.")
        && !name.starts_with("org.");
    let looks_more_like_one = has_more || name.contains('-') || name.matches('.').count() > 1;
    is_plain && is_among(last, HOST_ENDINGS) && (looks_more_like_one || !is_among(last, DOUBTFUL_ENDINGS))
}

/// Its host, as a connection would read it. `None` if nothing could leave for a stranger there.
fn of_url(url: &str) -> Option<String> {
    // Only for a scheme that it knows does the parser undo the ways to disguise a host.
    let url =
        Url::parse(&format!("https://{}", url.split_once("://")?.1.trim_end_matches(['.', ':', '!', '?'])))
            .ok()?;
    let name = match url.host()? {
        Host::Ipv4(it) => {
            return (!it.is_loopback() && it.octets()[0] != 0 && it.octets()[0] < 224)
                .then(|| it.to_string());
        }
        Host::Ipv6(it) => return (!it.is_loopback() && !it.is_unspecified()).then(|| it.to_string()),
        Host::Domain(name) => name.trim_matches('.').trim_start_matches("www."),
    };
    let is_under = |host: &str| name.strip_suffix(host).is_some_and(|it| it.is_empty() || it.ends_with('.'));
    if !name.contains('.') || is_under("localhost") || REFERENCE_HOSTS.split(' ').any(is_under) {
        return None;
    }
    let path = Vec::from_iter(url.path_segments().into_iter().flatten().filter(|it| !it.is_empty()));
    let length = match (name, &path[..]) {
        ("github.com", [_, _, "releases" | "raw" | "archive", _, ..]) => 1,
        // Its pages for people neither serve a file nor take one.
        ("github.com", [_, _, "issues" | "pull" | "discussions" | "wiki" | "security", ..]) => return None,
        ("api.github.com", ["gists", ..]) => 1,
        _ => SHARED_HOSTS.iter().find(|(host, _)| *host == name).map_or(0, |(_, length)| *length),
    };
    // Telegram has the account's secret after a colon.
    let account = path.iter().take(length).filter_map(|it| it.split([':', '@']).find(|it| !it.is_empty()));
    Some([name].into_iter().chain(account).collect::<Vec<_>>().join("/"))
}
