use super::*;

fn lines_of(chunks: &[&[u8]]) -> Vec<String> {
    let (mut buffer, mut lines) = (LineBuffer::default(), Vec::new());
    for chunk in chunks {
        buffer.space().extend(*chunk);
        lines.extend(std::iter::from_fn(|| buffer.next_line().unwrap()));
    }
    buffer.finish();
    lines.extend(buffer.next_line().unwrap());
    lines
}

fn messages(line: &str) -> Vec<Result<Message, Unreadable>> {
    let mut messages = Vec::new();
    read_line(line.into(), |message| messages.push(message));
    messages
}

#[test]
fn lines_are_tidied() {
    let lines = lines_of(&[b"\xef\xbb\xbfa\r\n\r\n \nb\xff\r\r", b"\n\xc3", b"\xa9"]);
    assert_eq!(lines, ["a", "b\u{fffd}", "é"]);
}

#[test]
fn lines_do_not_depend_on_how_the_bytes_arrive() {
    let mut random = fastrand::Rng::with_seed(1);
    let lines: Vec<_> =
        (0..40).map(|n| format!("{n}é").repeat(*random.choice(&[1, 50, 30_000]).unwrap())).collect();
    let bytes = lines.join("\n").into_bytes();
    for size in [7, 4096, 100_000, bytes.len()] {
        assert!(lines_of(&bytes.chunks(size).collect::<Vec<_>>()) == lines, "chunks of {size}");
    }
}

#[test]
fn a_line_over_the_limit_is_refused_before_it_ends() {
    let mut buffer = LineBuffer::default();
    buffer.space().extend(vec![b'x'; MAX_LINE]);
    assert_eq!(buffer.next_line(), Ok(None));
    buffer.space().push(b'x');
    assert_eq!(buffer.next_line(), Err(LineTooLong));
}

#[test]
fn a_message_keeps_its_bytes() {
    let result = r#"{"text":"cut \ud83d", "n":12345678901234567890123,"f":1.10,"k":1,"k":2}"#;
    let line = format!(r#" {{"result": {result} ,"error":null,"extra":1,"\u0069d":"a","jsonrpc":"2.0"}}"#);
    let message = Message::parse(line.clone()).unwrap();
    assert_eq!(*message.shape(), Shape::Response { id: Id::Text("a".into()), failed: false });
    assert_eq!(message.body(), result);
    assert_eq!(*message.into_line(), line + "\n");
}

#[test]
fn a_batch_is_taken_apart() {
    let parts = messages(r#"[{"jsonrpc":"2.0","method":"a"}, [{"jsonrpc":"2.0","method":"b"}], 7]"#);
    assert_eq!(parts.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, false]);
    assert_eq!(parts[0].as_ref().unwrap().text(), r#"{"jsonrpc":"2.0","method":"a"}"#);
    assert!(matches!(messages("[]").as_slice(), [Err(_)]));
}

#[test]
fn a_line_that_clients_read_in_different_ways_is_no_message() {
    for (reading, line) in [
        ("C# ends a line at CR", "{\"jsonrpc\":\"2.0\",\"method\":\"a\",\"params\":\r{\"id\":1}\r}"),
        ("Go reads values after CR", "{\"jsonrpc\":\"2.0\",\"method\":\"a\"}\r{\"id\":1}"),
        ("Go reads values back to back", r#"{"jsonrpc":"2.0","method":"a"}{"id":1}"#),
        ("Go reads a value across lines", r#"{"jsonrpc":"2.0","id":1,"result":"#),
        ("C# trims Unicode spaces", "\u{a0}{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}"),
        ("Rust strips a BOM that a first one hid", "\u{feff}{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}"),
        ("Python accepts NaN", r#"{"jsonrpc":"2.0","id":1,"result":{"n":NaN}}"#),
        ("most keep the last id", r#"{"jsonrpc":"2.0","id":1,"id":2,"result":{}}"#),
        ("most keep the last result", r#"{"jsonrpc":"2.0","id":1,"result":{},"r\u0065sult":{}}"#),
        ("Go's encoding/json folds case", r#"{"jsonrpc":"2.0","id":1,"result":{},"Result":{}}"#),
        ("and by Unicode's rules", r#"{"jsonrpc":"2.0","id":1,"result":{},"reſult":{}}"#),
        ("so a notification can be a response", r#"{"jsonrpc":"2.0","method":"a","ID":1,"RESULT":{}}"#),
        ("C ends a name at NUL", r#"{"jsonrpc":"2.0","id":1,"result":{},"id\u0000":2}"#),
        ("JavaScript may inherit", r#"{"jsonrpc":"2.0","method":"a","__proto__":{"id":1}}"#),
        ("some look at the method first", r#"{"jsonrpc":"2.0","id":1,"method":"a","result":{}}"#),
        ("Python and C# skip a null method", r#"{"jsonrpc":"2.0","id":1,"method":null,"result":{}}"#),
        ("Python skips a method that is no string", r#"{"jsonrpc":"2.0","id":1,"method":5}"#),
        ("some look at the error first", r#"{"jsonrpc":"2.0","id":1,"result":{},"error":{}}"#),
        ("an error that is false is none to some", r#"{"jsonrpc":"2.0","id":1,"error":false}"#),
        ("Rust takes a null id for the opening request", r#"{"jsonrpc":"2.0","id":null,"error":{}}"#),
        ("true equals 1 in Python", r#"{"jsonrpc":"2.0","id":true,"result":{}}"#),
        ("serde reads an array as a struct", r#"["2.0",1,{"tools":[]}]"#),
        ("a log line is no message", r#"{"id":1,"result":{}}"#),
    ] {
        assert!(messages(line).iter().all(Result::is_err), "{reading}: {line}");
    }
}

#[test]
fn a_broken_line_tells_who_waits_for_it() {
    let broken = |line: &str| Message::parse(line.into()).unwrap_err();
    assert_eq!(broken(r#"{"jsonrpc":"2.0","id":1,"result":{"n":NaN}}"#).response, Some(Id::Integer(1)));
    assert_eq!(broken(r#"{"result":[-Infinity],"jsonrpc":"2.0","id":1}"#).response, Some(Id::Integer(1)));
    assert_eq!(broken(r#"{"id":1,"method":"a"}"#).request, Some(Id::Integer(1)));
    assert_eq!(broken(r#"{"id":1,"result":"a log line"}"#).response, None);
}

#[test]
fn only_plain_respellings_of_an_id_are_coerced() {
    let coerced = |json| Id::from_json(json).unwrap().coerced();
    for json in ["\"1\"", "1.0", "1e0"] {
        assert_eq!(coerced(json), Some(Id::Integer(1)), "{json}");
    }
    for json in ["1.9", "\"\"", "\"0x1\"", "1e400", "1"] {
        assert_eq!(coerced(json), None, "{json}");
    }
}

#[test]
fn what_we_build_or_edit_reads_back_as_the_same_message() {
    let (id, value) = (Id::Text("a\"\n".into()), serde_json::json!({ "é": [1] }));
    let body_first = || Message::parse(r#"{"result":{},"jsonrpc":"2.0","id":12345}"#.into()).unwrap();
    for message in [
        Message::request(&id, "m\"", &value),
        Message::notification("m", None),
        Message::error(&id, &value).with_id(&Id::Integer(1)),
        Message::result(&Id::Integer(1), &value).with_id(&id).with_body("[]"),
        body_first().with_body(r#"{"a":1}"#).with_id(&id),
    ] {
        let read = Message::parse(message.text().into()).unwrap();
        assert_eq!((read.shape(), read.body()), (message.shape(), message.body()));
    }
}

/// serde_json takes this name anywhere but first in an object, which is where sorting puts it.
#[test]
fn a_value_that_the_reader_would_refuse_can_still_be_sent_back() {
    let cursor = strict::parse(br#"{"a":1,"$serde_json::private::RawValue":1}"#, 4).unwrap();
    assert_eq!(Message::request(&Id::Integer(1), "m", &cursor).body(), cursor.to_string());
}

#[test]
fn the_scan_reads_exactly_what_serde_json_reads() {
    let mut random = fastrand::Rng::with_seed(1);
    let frames =
        [r#"{"a":"@","b":[@]}"#, r#" ["@",{"@":1}] "#, r#"{"@":{"b":"@"}}"#, "[@]", "{@}", "{}@", "[[@],@]"];
    let fillers = ["x", "é", "😀", "1,", " ", r"\\", r"\n", r"\u00e9", r#""a":1,"#];
    let intruders = [
        "", "", "", "1", "\"", "\\", r"\u", r"\u00", r#"\u",""#, r"\\u", r"\ud83d", r"\x", "\r", "\u{1}",
        "\u{7f}", "-", "01", "1.", "1e", "-0.5E+3", "1e999", "tru", "null", "NaN", "]", "}", "[]",
        r#""a":1"#, "\u{a0}", "\u{c}",
    ];
    let mut read = 0;
    for _ in 0..20_000 {
        let (frame, filler) = (random.choice(frames).unwrap(), random.choice(fillers).unwrap());
        let mut run = || filler.repeat(if random.bool() { 0 } else { random.usize(..70) });
        let text = frame.replace('@', &[run(), run()].join(random.choice(intruders).unwrap()));
        read += usize::from(scan::assert_read_as_by_serde(&text));
        scan::assert_read_as_by_serde(&text[..text.floor_char_boundary(random.usize(..text.len()))]);
    }
    assert!(read > 1000, "{read}");
}

#[test]
fn what_a_result_says_of_itself_is_read_from_its_own_members_only() {
    let remarks = |rest: &str| {
        let message = Message::parse(format!(r#"{{"jsonrpc":"2.0","id":1,{rest}}}"#)).unwrap();
        assert_eq!(message.clone().with_body(message.body()).remarks(), message.remarks());
        (message.remarks().is_tool_error, message.remarks().asks_for_input)
    };
    assert_eq!(remarks(r#""result":{"\ud83d":1,"is\u0045rror":true}"#), (true, false));
    assert_eq!(remarks(r#""result":{"isError":false,"resultType":"input_required"}"#), (false, true));
    assert_eq!(remarks(r#""result":{"a":{"isError":true}},"other":{"isError":true}"#), (false, false));
}

#[test]
fn a_result_may_nest_to_any_depth() {
    let deep = "[".repeat(1_000_000) + &"]".repeat(1_000_000);
    let message = Message::parse(format!(r#"{{"jsonrpc":"2.0","id":1,"result":{deep}}}"#)).unwrap();
    assert!(message.body() == deep);
}

#[test]
fn canonical_text_is_that_of_rfc_8785_for_any_value() {
    fn value(random: &mut fastrand::Rng, depth: u8) -> serde_json::Value {
        let letters = [
            'a', 'B', '"', '\\', '/', '\n', '\u{1}', '\u{7f}', 'é', '\u{2028}', '\u{d7ff}', '\u{e000}', '😀',
        ];
        let text = |random: &mut fastrand::Rng| {
            String::from_iter((0..random.usize(..3)).filter_map(|_| random.choice(letters)))
        };
        match random.u8(..if depth == 0 { 5 } else { 8 }) {
            0 => text(random).into(),
            1 => (random.i64(..) >> random.u32(..64)).into(),
            2 => (random.u64(..) >> random.u32(..64)).into(),
            3 => random.choice([-0.0, 1.0, 0.1, 1e21, 1e-7]).into(),
            4 => random.choice([None, Some(true)]).flatten().into(),
            5 => (0..random.usize(..3)).map(|_| value(random, depth - 1)).collect(),
            _ => (0..random.usize(..4)).map(|_| (text(random), value(random, depth - 1))).collect(),
        }
    }
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10_000 {
        let value = value(&mut random, 2);
        let expected = serde_json_canonicalizer::to_string(&value).unwrap();
        assert_eq!(strict::canonical(&value), expected);
        let read = canonical::Canonical::parse(&shuffled(&value, &mut random), 9).unwrap();
        assert_eq!(read.into_string(), expected);
    }
}

/// With its members in any order, and with blanks and escapes that RFC 8785 has not.
fn shuffled(value: &serde_json::Value, random: &mut fastrand::Rng) -> String {
    use serde_json::Value;
    let string = |text: &str, is_escaped: bool| match is_escaped {
        true => format!("\"{}\"", String::from_iter(text.encode_utf16().map(|it| format!("\\u{it:04x}")))),
        false => Value::from(text).to_string(),
    };
    match value {
        Value::String(text) => string(text, random.bool()),
        Value::Array(items) => {
            format!("[ {}]", Vec::from_iter(items.iter().map(|it| shuffled(it, random))).join(" ,"))
        }
        Value::Object(members) => {
            let member = |(name, it): (&String, _)| {
                format!("{} : {}", string(name, random.bool()), shuffled(it, random))
            };
            let mut members = Vec::from_iter(members.iter().map(member));
            random.shuffle(&mut members);
            format!("{{{}\n}}", members.join(","))
        }
        other => other.to_string(),
    }
}

#[test]
fn canonical_text_is_refused_for_whatever_has_two_readings() {
    for text in
        [r#"{"a":1,"a":1}"#, r#"[{"b":1,"a":2,"\u0062":3}]"#, "[[[[1]]]]", r#""\ud800""#, "1 2", "1e999"]
    {
        let (tree, direct) = (strict::parse(text.as_bytes(), 3), canonical::Canonical::parse(text, 3));
        assert_eq!(tree.unwrap_err().to_string(), direct.err().unwrap().to_string(), "{text}");
    }
}

#[test]
fn brackets_have_to_match_at_any_depth() {
    let mut random = fastrand::Rng::with_seed(1);
    for depth in 1..200 {
        let levels =
            Vec::from_iter((0..depth).map(|_| random.choice([("[", ']'), (r#"{"a":"#, '}')]).unwrap()));
        let (opening, mut closing) = (
            String::from_iter(levels.iter().map(|it| it.0)),
            Vec::from_iter(levels.iter().rev().map(|it| it.1)),
        );
        let is_read = |closing: &[char]| {
            scan::items(&format!("[{opening}0{}]", String::from_iter(closing)), |_| {}).is_ok()
        };
        assert!(is_read(&closing));
        let wrong = &mut closing[random.usize(..depth)];
        *wrong = if *wrong == ']' { '}' } else { ']' };
        assert!(!is_read(&closing));
    }
}
