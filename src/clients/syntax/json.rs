//! JSON, with the comments and trailing commas that editors allow.

use jsonc_parser::ast::{ObjectProp, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::{Flaw, Kind, Member, Node};

pub fn parse(text: &str) -> Result<Node, Flaw> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let parsed = parse_to_ast(text, &CollectOptions::default(), &options)
        .map_err(|error| Flaw { at: error.range().start, cause: error.kind().to_string().to_lowercase() })?;
    Ok(parsed.value.map_or(Node::NULL, node))
}

fn node(value: Value) -> Node {
    let span = value.start()..value.end();
    let member =
        |it: ObjectProp| Member { key_start: it.start(), key: it.name.into_string(), value: node(it.value) };
    let kind = match value {
        Value::Object(object) => {
            Kind::Map { members: object.properties.into_iter().map(member).collect(), bracketed: true }
        }
        Value::Array(array) => {
            Kind::List { items: array.elements.into_iter().map(node).collect(), bracketed: true }
        }
        Value::StringLit(text) => Kind::Text(text.value.into()),
        Value::NumberLit(number) => Kind::Text(number.value.into()),
        Value::BooleanLit(flag) => Kind::Text(flag.value.to_string()),
        Value::NullKeyword(_) => Kind::Null,
    };
    Node { span, kind }
}
