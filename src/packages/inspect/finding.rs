//! One thing that new code can do and the approved code could not.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::base::secrets::without_secrets;
use crate::base::text::{Page, Style, line_after, shorten};

/// A longer line is cut to the match.
const LONGEST_LINE: usize = 140;
const BEFORE_THE_MATCH: usize = 40;

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CodeFindingKind {
    Advisory,
    RunsAtInstall,
    Unreadable,
    NewSecret,
    NewCapability,
    NewAddress,
    ProvenanceLost,
}

impl CodeFindingKind {
    /// How a person who has not read the manual can judge one.
    pub fn how_to_judge(self) -> &'static str {
        match self {
            Self::Advisory => "A published flaw or malware. Follow its link, and say no to malware.",
            Self::RunsAtInstall => {
                "Code that runs as you when it is installed. Packages with native parts need that, and others seldom do."
            }
            Self::Unreadable => {
                "A binary or encoded text that could not be read. Parsers and native libraries ship these. `npm view PACKAGE`, or its page on PyPI, says what a package is for. In one that has no use for it, say no."
            }
            Self::NewSecret => {
                "Its code names this secret, and can read it if you have set it. The server's own key is normal. Another service's key, or ~/.ssh, is not."
            }
            Self::NewCapability => {
                "It can do this, and may never do so. A new dependency gets this finding for all that it can do, and is the choice of whoever wrote the package that brings it in, whatever its name. \"More programs\" means that the package ran others before: an everyday tool such as ps is normal there, and one that downloads, such as curl, is not. Worry too if it comes with a stranger's address, or if old code gains one that has nothing to do with its job."
            }
            Self::NewAddress => {
                "Its own service, a platform that it works with and its documentation are normal, and some names only look like hosts. Say no if it could send your data to a stranger."
            }
            Self::ProvenanceLost => {
                "It was published in another way than before, as it would be with a stolen token. Wait for its maintainers to explain."
            }
        }
    }
}

impl fmt::Display for CodeFindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Advisory => "advisory",
            Self::RunsAtInstall => "runs-at-install",
            Self::Unreadable => "unreadable",
            Self::NewSecret => "new-secret",
            Self::NewCapability => "new-capability",
            Self::NewAddress => "new-address",
            Self::ProvenanceLost => "provenance-lost",
        })
    }
}

impl Serialize for CodeFindingKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CodeFinding {
    pub kind: CodeFindingKind,
    pub package: String,
    pub version: String,
    /// `None` for what a registry says.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub value: String,
    /// That line, or an advisory's link.
    pub text: Option<String>,
}

impl CodeFinding {
    pub fn new(kind: CodeFindingKind, (package, version): (&str, &str), value: &str) -> Self {
        let (package, version, value) = (package.into(), version.into(), without_secrets(value).into());
        Self { kind, package, version, file: None, line: None, value, text: None }
    }

    /// `source` is `None` for a file that is no text.
    pub(super) fn at(self, file: &str, source: Option<&str>, offset: usize) -> Self {
        let place = source.map(|source| (source, source.floor_char_boundary(offset)));
        Self {
            file: Some(file.into()),
            line: place.map(|(source, at)| line_after(&source.as_bytes()[..at])),
            text: place.map(|(source, at)| line_around(source, at)).filter(|it| !it.is_empty()),
            ..self
        }
    }

    /// A file of the `main` package is named without that. `brought_in_by` is empty unless the package is new.
    pub fn write(&self, page: &mut Page, main: &str, brought_in_by: &str) {
        let package = (self.package != main || self.file.is_none())
            .then(|| format!("{} {}", self.package, self.version));
        let line = self.line.map(|it| format!(":{it}")).unwrap_or_default();
        let file = self.file.as_ref().map(|it| format!("{}{line}", shorten(it, 120)));
        let place = Vec::from_iter(package.into_iter().chain(file)).join(", ");
        let spans = [
            Style::Warning.of(format!("{}  ", self.kind)),
            Style::Strong.of(shorten(&self.value, 300)),
            Style::Plain.of(format!("  {place}")),
        ];
        if page.fits(&[&[Style::Plain.of("  ! ")], &spans[..]].concat()) {
            page.wrapped("  ! ", "  |   ", &spans);
        } else {
            page.wrapped("  ! ", "  |   ", &spans[..2]);
            page.wrapped("  |   ", "  |   ", &[Style::Plain.of(format!("in {place}"))]);
        }
        if !brought_in_by.is_empty() {
            let origin = format!("a new dependency, brought in by {brought_in_by}");
            page.wrapped("  |   ", "  |   ", &[Style::Plain.of(origin)]);
        }
        match (&self.text, &self.file) {
            (Some(text), Some(_)) => page.wrapped("      + ", "      +   ", &[Style::Added.of(text)]),
            (Some(link), None) => page.line(&[Style::Plain.of(format!("      {link}"))]),
            (None, _) => {}
        }
    }
}

fn line_around(source: &str, at: usize) -> String {
    let start = source[..at].rfind(['\n', '\r']).map_or(0, |it| it + 1);
    let end = source[at..].find(['\n', '\r']).map_or(source.len(), |it| at + it);
    let is_cut =
        source[start..end].trim().len() > LONGEST_LINE && source[start..at].trim().len() > BEFORE_THE_MATCH;
    let from = if is_cut { source.ceil_char_boundary(at - BEFORE_THE_MATCH) } else { start };
    // A run of spaces is how code is pushed off a screen.
    let words =
        source[from..end].split_whitespace().take(LONGEST_LINE).map(|it| shorten(it, 4 * LONGEST_LINE));
    let line = Vec::from_iter(words).join(" ");
    format!("{}{}", if is_cut { "…" } else { "" }, shorten(&without_secrets(&line), LONGEST_LINE))
}
