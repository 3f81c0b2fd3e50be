//! Reads a tool's HTML page with the rules for a package's code.

use std::collections::HashSet;
use std::sync::LazyLock;

use html5gum::{DefaultEmitter, Token, Tokenizer};
use regex::bytes::Regex;

use super::compare::News;
use super::finding::{CodeFinding, CodeFindingKind};
use super::reader::Readers;
use super::rules::{Language, matches, pattern};
use crate::base::text::shorten;
use crate::core::surface::{PageCode, PageFinding};

/// What a page can ask of its client: as a request, whose name the official SDK's own code has for each, and as a call
/// of that SDK or of OpenAI's.
const REQUESTS: [(&str, &str); 8] = [
    ("calls tools", ".callServerTool( tools/call .callTool("),
    ("writes into the model's context", ".updateModelContext( ui/update-model-context .setWidgetState("),
    ("sends a message as you", ".sendMessage( ui/message .sendFollowUpMessage("),
    ("asks the model", ".createSamplingMessage( sampling/createMessage"),
    ("offers tools of its own", "tools/list"),
    ("opens links", ".openLink( .sendOpenLink( ui/open-link .openExternal("),
    ("saves files", ".downloadFile( ui/download-file"),
    ("reads resources", ".readServerResource( resources/read"),
];

/// The official SDK itself calls the browser's function of that name, with an object.
static REGISTERS_TOOL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.registerTool\(\s*[^\s{]"));
static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\b(?:from|import|importScripts)\s*\(?\s*["'`](?:https?:)?//[^"'`\s]+"#));
static QUOTED_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:https?:)?//[^"\s]+"#));

struct PageReader<'a> {
    html: &'a str,
    readers: Readers,
    known: HashSet<(CodeFindingKind, String)>,
    code: PageCode,
}

pub fn read_page(html: &str) -> PageCode {
    let mut page =
        PageReader { html, readers: Readers::default(), known: HashSet::new(), code: PageCode::default() };
    let mut emitter = DefaultEmitter::<usize>::new_with_span();
    emitter.naively_switch_states(true);
    // The type of the script that is open, if one is.
    let mut script = None;
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) => {
                let attribute =
                    |name: &str| tag.attributes.get(name.as_bytes()).map(|it| String::from_utf8_lossy(it));
                script =
                    (*tag.name == *b"script").then(|| attribute("type").unwrap_or_default().to_lowercase());
                let is_a_frame = tag.name.ends_with(b"frame");
                let source = ["src", "href"]
                    .into_iter()
                    .filter_map(attribute)
                    .filter(|it| (script.is_some() && !it.is_empty()) || (is_a_frame && it.contains("//")));
                page.code.outside_scripts.extend(source.map(String::from));
                for (name, value) in &tag.attributes {
                    let language =
                        if name.starts_with(b"on") { Language::JavaScript } else { Language::Text };
                    page.search(language, &String::from_utf8_lossy(value), tag.span.start);
                }
            }
            Token::String(text) => {
                let (start, text) = (text.span.start, String::from_utf8_lossy(&text));
                match &script {
                    Some(kind) => page.read_script(kind, &text, start),
                    None => page.search(Language::Data, &text, start),
                }
            }
            Token::EndTag(_) => script = None,
            _ => {}
        }
    }
    for (what, all_means) in REQUESTS {
        for means in all_means.split(' ') {
            let value = format!("{what}: {}", means.trim_matches(['.', '(']));
            html.find(means).into_iter().for_each(|at| page.add(CodeFindingKind::NewCapability, &value, at));
        }
    }
    if let Some(call) = REGISTERS_TOOL.find(html.as_bytes()) {
        page.add(CodeFindingKind::NewCapability, "offers tools of its own: registerTool", call.start());
    }
    page.code
}

impl PageReader<'_> {
    fn read_script(&mut self, kind: &str, source: &str, start: usize) {
        let imports = matches(if kind == "importmap" { &QUOTED_URL } else { &IMPORT }, source);
        self.code
            .outside_scripts
            .extend(imports.filter_map(|it| Some(it.rsplit(['"', '\'', '`']).next()?.into())));
        self.search(Language::JavaScript, source, start);
    }

    fn search(&mut self, language: Language, source: &str, start: usize) {
        if source.trim().len() < "a.io".len() {
            return;
        }
        for (sighting, offset) in self.readers.read(language, source) {
            if let Some(news) = News::of(&sighting, "", offset) {
                self.add(news.kind, &format!("{}{}", news.heading(), news.value), start + offset);
            }
        }
    }

    fn add(&mut self, kind: CodeFindingKind, value: &str, offset: usize) {
        // Each finding counts the lines before it, so their number needs a limit.
        if self.known.len() < 1000 && self.known.insert((kind, value.into())) {
            let CodeFinding { value, line, text, .. } =
                CodeFinding::new(kind, ("", ""), value).at("", Some(self.html), offset);
            let (line, text) = (line.unwrap_or(1), text.unwrap_or_default());
            self.code.findings.push(PageFinding {
                kind: kind.to_string(),
                value: shorten(&value, 300),
                line,
                text,
            });
        }
    }
}

#[test]
fn a_call_of_either_sdk_is_found_and_the_official_ones_own_code_is_not() {
    let found = |script: &str| {
        Vec::from_iter(
            read_page(&format!("<script>{script}</script>")).findings.into_iter().map(|it| it.value),
        )
    };
    assert_eq!(found("w.registerTool({name: n})"), [""; 0]);
    assert_eq!(found("app.registerTool(\n'a', f)"), ["offers tools of its own: registerTool"]);
    assert_eq!(
        found("window.openai.callTool(a); app.sendOpenLink(b)"),
        ["calls tools: callTool", "opens links: sendOpenLink"]
    );
}
