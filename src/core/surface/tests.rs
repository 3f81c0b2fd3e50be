use serde_json::{Value, json};

use super::samples::{set, surface, tool};
use super::*;

fn definition(json: &str) -> Definition {
    Definition::parse(json).unwrap()
}

#[test]
fn a_digest_is_of_the_rfc_8785_text() {
    let spelled = definition(
        r#"{ "name": "\u0061", "n": [1.0, 1e21, -0, 1E-7, 9007199254740993], "😀": 1, "\uFB33": 2 }"#,
    );
    assert_eq!(
        spelled.text(),
        "{\"n\":[1,1e+21,0,1e-7,9007199254740992],\"name\":\"a\",\"😀\":1,\"\u{fb33}\":2}"
    );
    assert_eq!(
        definition(r#"{"name":"a"}"#).digest().to_string(),
        "d9d719b27480b55cd4918020e7473e716ed3569c8adafe926cf9b10b4f8ef064"
    );
}

#[test]
fn every_way_to_hash_gives_the_same_digest() {
    let mut random = fastrand::Rng::with_seed(1);
    // Each length of padding, and many blocks.
    for length in (0..200).chain([100_000]) {
        let bytes: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(length).collect();
        assert_eq!(Digest::of_large(&bytes), Digest::of(&bytes), "{length}");
        assert_eq!(Digest::of_reader(bytes.as_slice()).unwrap(), Digest::of(&bytes), "{length}");
    }
}

#[test]
fn a_known_definition_stands_in_only_for_its_very_text() {
    let known = set(&[json!({"name": "a", "inputSchema": {"required": ["x", "y"]}})]);
    let known_text = known.named("a")[0].text();
    for (json, is_shared) in [
        (r#"{ "name": "\u0061", "inputSchema": {"required": ["x", "y"]} }"#, true),
        (r#"{"name":"a","inputSchema":{"required":["y","x"]}}"#, false),
        (r#"{"name":"a","inputSchema":{"required":["x","z"]}}"#, false),
        (r#"{"name":"b","inputSchema":{"required":["x","y"]}}"#, false),
    ] {
        let (read, alone) = (Definition::parse_beside(&known, Kind::Tool, json).unwrap(), definition(json));
        assert_eq!((read.text(), read.digest()), (alone.text(), alone.digest()), "{json}");
        assert_eq!(std::ptr::eq(read.text(), known_text), is_shared, "{json}");
    }
}

#[test]
fn a_set_is_sorted_by_utf16_name_and_then_digest() {
    let items = [json!({"name": "\u{fb33}"}), json!({"name": "😀", "n": 1}), json!({"name": "😀", "n": 2})];
    let line = |item: &Value| format!("{}:{}", item["name"].as_str().unwrap(), Digest::of_json(item));
    let mut twins = [line(&items[1]), line(&items[2])];
    twins.sort();
    assert_eq!(set(&items).digest(), Digest::of(format!("{}\n{}\n{}", twins[0], twins[1], line(&items[0]))));
    assert_eq!(set(&[]).digest(), Digest::of(""));
}

#[test]
fn a_definition_with_two_readings_has_no_digest() {
    let nested =
        |depth: usize| format!(r#"{{"name":"a","x":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    for json in [
        r#"{"name":1}"#,
        r#"["a"]"#,
        r#"{"name":"a","x":{"k":1,"\u006b":2}}"#,
        r#"{"name":"\ud83d"}"#,
        &nested(101),
    ] {
        assert!(Definition::parse(json).is_err(), "{json}");
    }
    definition(&nested(100));
}

#[test]
fn serde_jsons_private_member_is_an_ordinary_one() {
    let disguised = definition(r#"{"name":"a","k":{"$serde_json::private::RawValue":"1"}}"#);
    assert_ne!(disguised.digest(), definition(r#"{"name":"a","k":1}"#).digest());
    let mut original = Surface::default();
    original[Kind::Tool] = [disguised].into_iter().collect();
    let stored: Surface = serde_json::from_str(&serde_json::to_string(&original).unwrap()).unwrap();
    assert_eq!(stored.digest(), original.digest());
}

#[test]
fn only_the_lists_of_a_schema_may_be_shuffled() {
    let counts = |template: &str| {
        let with = |list| definition(&format!(r#"{{"name":"a",{}}}"#, template.replace("LIST", list)));
        with(r#"["x","y"]"#).counts_as(&with(r#"["y","x"]"#))
    };
    assert!(counts(r#""inputSchema":{"required":LIST}"#));
    assert!(counts(r#""outputSchema":{"$defs":{"d":{"anyOf":[{"items":{"enum":LIST}}]}}}"#));
    assert!(counts(r#""inputSchema":{"properties":{"default":{"type":LIST}}}"#));
    assert!(!counts(r#""inputSchema":{"default":{"enum":LIST}}"#));
    assert!(!counts(r#""inputSchema":{"examples":LIST}"#));
    assert!(!counts(r#""_meta":{"required":LIST}"#));
}

#[test]
fn a_listing_matches_any_mix_of_variants_that_has_their_shared_names() {
    let [a, b, c] = ["a", "b", "c"].map(|name| tool(name, "text"));
    let approved =
        Approved::new(vec![surface(&[a.clone(), b.clone()]), surface(&[a.clone(), c.clone()])]).unwrap();
    assert!(approved.matches(&surface(&[c.clone(), b.clone(), a.clone()])));
    assert!(approved.matches(&surface(std::slice::from_ref(&a))));
    assert!(!approved.matches(&surface(&[b, c])));
    assert!(!approved.matches(&surface(&[a.clone(), tool("b", "other")])));
    let mut instructed = surface(&[a]);
    instructed.instructions = Some(String::new());
    assert!(!approved.matches(&instructed));
}

#[test]
fn a_stored_surface_is_checked_against_each_of_its_digests() {
    let mut original = surface(&[tool("a", "text"), tool("b", "text")]);
    original.instructions = Some("text".into());
    assert_eq!(serde_json::from_value::<Surface>(original.to_json()).unwrap().digest(), original.digest());
    let edits: [fn(&mut Value); 4] = [
        |stored| stored["tools"]["items"][0]["definition"]["description"] = "other".into(),
        |stored| stored["tools"]["items"][0]["hash"] = json!(Digest::of("")),
        |stored| drop(stored["tools"]["items"].as_array_mut().unwrap().pop()),
        |stored| stored["instructions"]["text"] = "other".into(),
    ];
    for edit in edits {
        let mut stored = original.to_json();
        edit(&mut stored);
        assert!(serde_json::from_value::<Surface>(stored.clone()).is_err(), "{stored}");
    }
}
