//! That a diff says what changed, whatever the text is made to look like.

use std::collections::HashMap;

use fastrand::Rng;

use super::*;

/// What the diff's marks, escapes, margins and breaks are made of, and what looks like them.
const PARTS: &[&str] = &[
    "[",
    "]",
    "{",
    "}",
    "-",
    "+",
    "[-",
    "-]",
    "{+",
    "+}",
    "…",
    "\\",
    "\"",
    "n",
    "\n",
    "\\n",
    "\r",
    "\t",
    " ",
    " ",
    "  ",
    "\u{200b}",
    "\\u{200b}",
    "\u{301}",
    "\u{1b}[0m",
    "［",
    "−",
    "＋",
    "word",
    "漢",
    "\n    + ",
    "\ntool other: removed",
    "\", title: \"",
    "```",
];
const WIDTHS: [Option<usize>; 3] = [None, Some(23), Some(110)];

fn text(random: &mut Rng, most: usize) -> String {
    (0..random.usize(..=most)).map(|_| *random.choice(PARTS).unwrap()).collect()
}

fn edited(random: &mut Rng, old: &str) -> String {
    let mut chars: Vec<char> = old.chars().collect();
    for _ in 0..random.usize(1..3) {
        let start = random.usize(..=chars.len());
        let end = (start + random.usize(..3)).min(chars.len());
        chars.splice(start..end, text(random, 2).chars());
    }
    chars.into_iter().collect()
}

fn drawn(old: &[Value], new: &[Value], width: Option<usize>) -> String {
    let mut page = Page::new(Look { colour: false, width });
    compare(old, new).write(&mut page);
    page.to_string()
}

#[test]
fn two_different_changes_are_never_shown_alike() {
    let shapes: [fn(&str) -> Vec<Value>; 5] = [
        |text| vec![tool("a", text)],
        |text| ["a", "b", "c"].map(|name| tool(name, text)).into(),
        |text| vec![tool(text, "Named.")],
        |text| vec![json!({ "name": "a", "annotations": { text: 1 } })],
        |text| vec![json!({ "name": "a", "enum": [text, "b"] })],
    ];
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        // A text that repeats itself tempts the diff to leave out where the change is.
        let old = [text(random, 4), "one two ".repeat(40), LONG.into()][seed as usize % 3].clone();
        let shape = shapes[seed as usize % 5];
        let before = if seed % 4 == 0 { Vec::new() } else { shape(&old) };
        let mut seen = HashMap::new();
        for _ in 0..60 {
            let new = edited(random, &old);
            let page = drawn(&before, &shape(&new), WIDTHS[seed as usize / 20]);
            let other = seen.entry(page.clone()).or_insert(new.clone());
            assert_eq!(*other, new, "seed {seed}:\n{page}");
            let is_ours =
                |line: &str| ["tool ", "2 tools: ", "3 tools: ", "  "].iter().any(|it| line.starts_with(it));
            assert!(page.lines().all(|line| is_ours(line) && !line.starts_with("tool other")), "{page}");
            assert!(!page.contains(|c| c != '\n' && crate::base::text::is_hidden(c)));
        }
    }
}

/// Reads the lines with this margin as the manual says to, into the old and the new text.
fn read_back(page: &str, margin: &str) -> [String; 2] {
    let mut joined = String::new();
    for line in page.lines().filter_map(|line| line.strip_prefix(margin)) {
        let backslashes = line.len() - line.trim_end_matches('\\').len();
        joined += &if backslashes % 2 == 1 { line[..line.len() - 1].into() } else { format!("{line} ") };
    }
    let (mut sides, mut within, mut rest) = ([String::new(), String::new()], 0..2, joined.trim_end());
    while let Some(first) = rest.chars().next() {
        let marks = [("[-", 0..1), ("-]", 0..2), ("{+", 1..2), ("+}", 0..2)];
        if let Some((mark, next)) =
            marks.into_iter().find(|(mark, _)| margin.contains('~') && rest.starts_with(mark))
        {
            (rest, within) = (&rest[mark.len()..], next);
            continue;
        }
        assert!(first != '…' || !margin.contains('~'), "nothing was to be left out:\n{page}");
        let (c, length) = match rest.strip_prefix('\\').and_then(|it| it.chars().next()) {
            Some('u') => {
                let end = rest.find('}').unwrap();
                (char::from_u32(u32::from_str_radix(&rest[3..end], 16).unwrap()).unwrap(), end + 1)
            }
            Some(c @ ('n' | 'r' | 't')) => (['\n', '\r', '\t']["nrt".find(c).unwrap()], 2),
            Some(c) => (c, 1 + c.len_utf8()),
            None => (first, first.len_utf8()),
        };
        sides[within.clone()].iter_mut().for_each(|side| side.push(c));
        rest = &rest[length..];
    }
    sides
}

#[test]
fn both_texts_can_be_read_back_from_the_marks() {
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        // One long word has the change marked inside the line, and too few words for any to be left out.
        let (start, old) = ("x".repeat(seed as usize % 2 * 300), text(random, 3));
        let [old, new] = [old.clone(), edited(random, &old)].map(|text| format!("{start}.{text}"));
        if old == new || old.matches(char::is_whitespace).count() > 10 {
            continue;
        }
        let page = drawn(&[tool("a", &old)], &[tool("a", &new)], WIDTHS[seed as usize % 3]);
        let read = match start.is_empty() {
            true => ["    - ", "    + "].map(|margin| read_back(&page, margin)[0].clone()),
            false => read_back(&page, "    ~ "),
        };
        assert_eq!(read, [old, new].map(|text| format!("\"{text}\"")), "seed {seed}:\n{page}");
    }
}

#[test]
fn what_only_looks_like_a_mark_or_a_letter_is_told_apart() {
    let added = |text: &str| drawn(&[tool("a", LONG)], &[tool("a", &format!("{LONG} {text}"))], None);
    assert!(added("［−gone−］").contains(r"［\−gone−\］"));
    let page = drawn(&[tool("a", "Use paypal.")], &[tool("a", "Use p\u{430}ypal.")], None);
    assert!(page.contains(r#"+ "Use p\u{430}ypal.""#), "{page}");
}
