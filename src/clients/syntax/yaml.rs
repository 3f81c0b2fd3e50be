//! YAML, by itself or as the front matter of Markdown.

use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle, Span, StrInput};

use super::{Flaw, Kind, Member, Node};

const MAX_DEPTH: usize = 100;

struct Reader<'a> {
    text: &'a str,
    /// The parser counts characters.
    offsets: Vec<usize>,
    events: Parser<'a, StrInput<'a>>,
    /// The bytes of each block of text, which may hold any space.
    prose: Vec<Range<usize>>,
}

pub fn parse(text: &str) -> Result<Node, Flaw> {
    require_line_feeds(text)?;
    let offsets = text.char_indices().map(|(at, _)| at).collect();
    let joined = with_brackets_pulled_up(text);
    let mut reader = Reader { text, offsets, events: Parser::new_from_str(&joined), prose: Vec::new() };
    let root = only_document(&mut reader);
    require_plain_spaces(text, &reader.prose).and(root)
}

fn only_document(reader: &mut Reader) -> Result<Node, Flaw> {
    let root = reader.node(0, false)?.unwrap_or(Node::NULL);
    // The event is the end of a document, and the node the root of the next.
    while reader.event()?.is_some() {
        if let Some(more) = reader.node(0, false)?.filter(|more| !matches!(more.kind, Kind::Null)) {
            return Err(Flaw { at: more.span.start, cause: "a second YAML document starts here".into() });
        }
    }
    Ok(root)
}

/// Clients forgive much in an agent's description that YAML does not, so only the keys for servers are read.
pub fn parse_front_matter(text: &str) -> Result<Node, Flaw> {
    if text.starts_with("---") && !text.contains('\n') {
        require_line_feeds(text)?;
    }
    let (mut kept, mut fences, mut is_wanted) = (String::new(), 0, false);
    for line in text.split_inclusive('\n') {
        if line.trim_end() == "---" {
            (fences, is_wanted) = (fences + 1, false);
        } else if line.starts_with(|c: char| !c.is_ascii_whitespace() && !"#-]}".contains(c))
            && !(is_wanted && line.starts_with(char::is_whitespace))
        {
            is_wanted = line.split(':').next().is_some_and(|key| key.to_lowercase().contains("mcp"));
        }
        if fences == 2 || (fences == 0 && !line.trim().is_empty()) {
            break;
        }
        // Other lines are blanked and not dropped, so that every node keeps its place in the file.
        let content = line.trim_end_matches(['\r', '\n']).len();
        kept += &if is_wanted { line.into() } else { " ".repeat(content) + &line[content..] };
    }
    parse(&kept)
}

/// People put a closing bracket under its key, as in JSON. Clients take that and the standard does not, so for the
/// parser the line break before it becomes spaces. Every character keeps its place.
fn with_brackets_pulled_up(text: &str) -> String {
    let lines = || text.split_inclusive('\n');
    let closes =
        lines().skip(1).map(|next| next.trim_start_matches(' ').starts_with([']', '}'])).chain([false]);
    let pulled = |(line, closes): (&str, bool)| match closes
        && !line.contains('#')
        && !line.trim_end().ends_with(['|', '>'])
    {
        true => line.replace(['\r', '\n'], " "),
        false => line.into(),
    };
    lines().zip(closes).map(pulled).collect()
}

/// YAML allows a line to end in CR alone, and our edits do not.
fn require_line_feeds(text: &str) -> Result<(), Flaw> {
    let alone = text.match_indices('\r').find(|(at, _)| !text[*at..].starts_with("\r\n"));
    alone.map_or(Ok(()), |(at, _)| Err(Flaw { at, cause: "a line ends in a carriage return alone".into() }))
}

/// Text pasted from a web page can have spaces that YAML takes for letters, which makes other keys of its lines.
fn require_plain_spaces(text: &str, prose: &[Range<usize>]) -> Result<(), Flaw> {
    let is_odd = |c: char| (c.is_whitespace() && !c.is_ascii()) || matches!(c, '\u{200b}' | '\u{feff}');
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let content = line.trim_start_matches(|c: char| c.is_whitespace() || c == '-' || is_odd(c));
        let key =
            content.split_once(':').filter(|(key, _)| key.chars().all(|c| c.is_alphanumeric() || c == '_'));
        let is_odd_after_key = key.is_some_and(|(_, value)| value.starts_with(is_odd));
        let is_prose = || prose.iter().any(|block| block.contains(&(start + line.len() - content.len())));
        if !content.is_empty()
            && (line[..line.len() - content.len()].contains(is_odd) || is_odd_after_key)
            && !is_prose()
        {
            let cause = "the line has a no-break space, or the like, where YAML needs a plain one";
            return Err(Flaw { at: start, cause: cause.into() });
        }
        start += line.len();
    }
    Ok(())
}

impl<'a> Reader<'a> {
    fn offset(&self, characters: usize) -> usize {
        self.offsets.get(characters).copied().unwrap_or(self.text.len())
    }

    fn event(&mut self) -> Result<Option<(Event<'a>, Span)>, Flaw> {
        let event = self.events.next().transpose();
        event.map_err(|error| Flaw { at: self.offset(error.marker().index()), cause: error.info().into() })
    }

    /// `None` at the end of a collection.
    fn node(&mut self, depth: usize, in_brackets: bool) -> Result<Option<Node>, Flaw> {
        let Some((event, span)) = self.event()? else { return Ok(None) };
        let start = self.offset(span.start.index());
        if depth > MAX_DEPTH {
            return Err(Flaw { at: start, cause: "it nests too deeply".into() });
        }
        if matches!(event, Event::Scalar(_, ScalarStyle::Literal | ScalarStyle::Folded, ..)) {
            self.prose.push(start..self.offset(span.end.index()));
        }
        let opens_with =
            |bracket| in_brackets || (!span.is_empty() && self.text[start..].starts_with(bracket));
        let (anchor, bracketed, is_map) = match event {
            Event::StreamStart | Event::DocumentStart(_) | Event::Nothing => {
                return self.node(depth, in_brackets);
            }
            Event::StreamEnd | Event::DocumentEnd | Event::SequenceEnd | Event::MappingEnd => {
                return Ok(None);
            }
            Event::Scalar(value, style, 0, None) => return Ok(Some(self.scalar(start, &value, style))),
            Event::Scalar(..) | Event::Alias(_) => {
                return Ok(Some(Node { span: start..start, kind: Kind::Opaque(None) }));
            }
            Event::SequenceStart(anchor, _) => (anchor, opens_with('['), false),
            Event::MappingStart(anchor, _) => (anchor, opens_with('{'), true),
        };
        let mut items = Vec::new();
        while let Some(item) = self.node(depth + 1, bracketed)? {
            items.push(item);
        }
        let last = items.last().map_or(start, |last| last.span.end);
        let end = if bracketed { self.after_bracket(last) } else { last };
        let kind = match is_map {
            false => Kind::List { items, bracketed },
            true => {
                let mut items = items.into_iter();
                let member = || {
                    let (key, value) = (items.next()?, items.next()?);
                    Some(Member {
                        key: key.text().unwrap_or_default().into(),
                        key_start: key.span.start,
                        value,
                    })
                };
                Kind::Map { members: std::iter::from_fn(member).collect(), bracketed }
            }
        };
        let node = Node { span: start..end, kind };
        // An edit in an anchor would change every alias of it too.
        Ok(Some(if anchor == 0 {
            node
        } else {
            Node { span: start..end, kind: Kind::Opaque(Some(node.into())) }
        }))
    }

    /// The end of a bracketed collection whose last item ends at `from`.
    fn after_bracket(&self, from: usize) -> usize {
        let mut in_comment = false;
        let closes = |c: char| {
            in_comment = c == '#' || (in_comment && c != '\n');
            !in_comment && matches!(c, ']' | '}')
        };
        self.text[from..].find(closes).map_or(from, |at| from + at + 1)
    }

    /// Finds the end itself, because the parser's can take in a comment. Only one line can be moved.
    fn scalar(&self, start: usize, value: &str, style: ScalarStyle) -> Node {
        let line = self.text[start..].lines().next().unwrap_or_default();
        let length = match style {
            ScalarStyle::Plain if matches!(value, "" | "~" | "null") => {
                return Node { span: start..start, kind: Kind::Null };
            }
            ScalarStyle::Plain => line.starts_with(value).then_some(value.len()),
            ScalarStyle::SingleQuoted => Some(format!("'{}'", value.replace('\'', "''")))
                .filter(|it| line.starts_with(it))
                .map(|it| it.len()),
            ScalarStyle::DoubleQuoted => {
                let mut escaped = true;
                line.find(|c| {
                    !std::mem::replace(&mut escaped, false) && {
                        escaped = c == '\\';
                        c == '"'
                    }
                })
                .map(|at| at + 1)
            }
            ScalarStyle::Literal | ScalarStyle::Folded => None,
        };
        Node {
            span: start..start + length.unwrap_or(0),
            kind: length.map_or(Kind::Opaque(None), |_| Kind::Text(value.into())),
        }
    }
}
