//! Turns JavaScript, TypeScript and Python into [tokens](Token), with each language's real parser.
//!
//! Both parsers call themselves for nested code, so only the [reader's](super::reader) helper process may run them.

use std::borrow::Cow;

use oxc_allocator::Allocator;
use oxc_parser::config::TokensParserConfig;
use oxc_parser::{Kind, ParseOptions, Parser};
use oxc_span::SourceType;
use ruff_python_ast::token::TokenKind as PythonKind;
use ruff_python_ast::{PySourceType, StringFlags};
use ruff_text_size::Ranged;
use unicode_normalization::UnicodeNormalization;

use super::rules::Language;
use super::tokens::{Token, TokenKind, unescape};

/// `None` if the source has a syntax error, after which a parser may have skipped some of it.
pub fn tokens(language: Language, source: &str) -> Option<Vec<Token<'_>>> {
    let first_that_fits = |kinds: &[SourceType]| kinds.iter().find_map(|kind| javascript(source, *kind));
    match language {
        Language::JavaScript => first_that_fits(&[SourceType::unambiguous(), SourceType::jsx()]),
        Language::TypeScript => first_that_fits(&[SourceType::ts(), SourceType::tsx()]),
        Language::Python => python(source),
        Language::Text | Language::Data => None,
    }
}

/// A template is the sum of its parts, so `a${b}c` gives the tokens of `"a" + b + "c"`.
fn plus(at: usize) -> Token<'static> {
    Token::new(TokenKind::Mark, "+", at..at)
}

fn javascript(source: &str, kind: SourceType) -> Option<Vec<Token<'_>>> {
    let (allocator, mut tokens) = (Allocator::default(), Vec::new());
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed =
        Parser::new(&allocator, source, kind).with_options(options).with_config(TokensParserConfig).parse();
    if parsed.panicked || !parsed.diagnostics.is_empty() {
        return None;
    }
    for token in parsed.tokens.iter() {
        let span = token.start() as usize..token.end() as usize;
        let spelled = source.get(span.clone())?;
        let inside = |closing: usize| {
            let text = spelled.get(1..spelled.len().saturating_sub(closing)).unwrap_or_default();
            Token::new(TokenKind::Text, unescape(text), span.clone())
        };
        match token.kind() {
            Kind::HashbangComment => {}
            Kind::Str | Kind::NoSubstitutionTemplate => tokens.push(inside(1)),
            Kind::TemplateHead => tokens.extend([inside(2), plus(span.end)]),
            Kind::TemplateMiddle => tokens.extend([plus(span.start), inside(2), plus(span.end)]),
            Kind::TemplateTail => tokens.extend([plus(span.start), inside(1)]),
            Kind::JSXText => tokens.push(Token::new(TokenKind::Text, spelled, span)),
            Kind::QuestionDot => tokens.push(Token::new(TokenKind::Mark, ".", span)),
            kind if kind.is_number() => tokens.push(Token::new(TokenKind::Number, spelled, span)),
            kind if kind.is_identifier_name() => {
                tokens.push(Token::new(TokenKind::Name, unescape(spelled), span))
            }
            _ => tokens.push(Token::new(TokenKind::Mark, spelled, span)),
        }
    }
    Some(tokens)
}

fn python(source: &str) -> Option<Vec<Token<'_>>> {
    let parsed = ruff_python_parser::parse_unchecked_source(source, PySourceType::Python);
    if parsed.has_invalid_syntax() {
        return None;
    }
    let mut tokens = Vec::<Token>::new();
    // For each open brace or f-string, whether it is an f-string or holds one of its fields.
    let mut open = Vec::new();
    for token in parsed.tokens().iter() {
        let span = usize::from(token.start())..usize::from(token.end());
        let spelled = source.get(span.clone())?;
        let is_raw = token.string_flags().is_some_and(|it| it.prefix().is_raw());
        let string = |text| {
            Token::new(
                TokenKind::Text,
                if is_raw { Cow::Borrowed(text) } else { unescape(text) },
                span.clone(),
            )
        };
        match token.kind() {
            PythonKind::Comment | PythonKind::NonLogicalNewline | PythonKind::Indent | PythonKind::Dedent => {
            }
            PythonKind::Newline => {
                drop_docstring(&mut tokens);
                tokens.push(Token::new(TokenKind::Mark, ";", span));
            }
            PythonKind::String => {
                let flags = token.string_flags()?;
                let end = spelled.len().checked_sub(flags.closer_len().to_usize())?;
                tokens.push(string(spelled.get(flags.opener_len().to_usize()..end)?));
            }
            PythonKind::FStringStart | PythonKind::TStringStart => {
                open.push(Open::String);
                tokens.push(string(""));
            }
            PythonKind::FStringMiddle | PythonKind::TStringMiddle => tokens.push(string(spelled)),
            PythonKind::FStringEnd | PythonKind::TStringEnd => drop(open.pop()),
            PythonKind::Lbrace if open.last() == Some(&Open::String) => {
                open.push(Open::Field);
                tokens.push(plus(span.start));
            }
            PythonKind::Rbrace if open.last() == Some(&Open::Field) => {
                open.pop();
                tokens.extend([plus(span.start), string("")]);
            }
            PythonKind::Int | PythonKind::Float => tokens.push(Token::new(TokenKind::Number, spelled, span)),
            // Python takes any letters that look like a name's for that name.
            PythonKind::Name if !spelled.is_ascii() => {
                tokens.push(Token::new(TokenKind::Name, String::from_iter(spelled.nfkc()), span));
            }
            kind if kind == PythonKind::Name || kind.is_keyword() => {
                tokens.push(Token::new(TokenKind::Name, spelled, span))
            }
            kind => {
                match kind {
                    PythonKind::Lbrace => open.push(Open::Brace),
                    PythonKind::Rbrace => drop(open.pop()),
                    _ => {}
                }
                tokens.push(Token::new(TokenKind::Mark, spelled, span));
            }
        }
    }
    Some(tokens)
}

#[derive(PartialEq)]
enum Open {
    String,
    Field,
    Brace,
}

/// A string that is a whole statement is documentation.
fn drop_docstring(tokens: &mut Vec<Token>) {
    let strings = tokens.iter().rev().take_while(|it| it.kind == TokenKind::Text).count();
    let start = tokens.len() - strings;
    if tokens[..start].last().is_none_or(|before| before.is(";")) {
        tokens.truncate(start);
    }
}
