//! The modules that code imports, and the files that it names.

use super::{Cursor, Language, Seen, Sighting};
use crate::packages::inspect::roles::is_aside_folder;
use crate::packages::inspect::tokens::Token;

const LONGEST_PATH: usize = 200;

pub struct Module<'a> {
    /// As it is written: a path in JavaScript, and a dotted name in Python.
    pub name: String,
    pub is_python: bool,
    pub token: &'a Token<'a>,
}

pub fn in_string(string: &Token, seen: &mut Seen) {
    let text = &*string.text;
    let may_be_a_path = text.contains(['.', '/']) || is_aside_folder(text);
    if may_be_a_path
        && text.len() <= LONGEST_PATH
        && !text.contains("://")
        && !text.contains(char::is_whitespace)
    {
        seen.add(Sighting::Names(text.replace('\\', "/")), string);
    }
}

pub fn in_modules(modules: &[Module], seen: &mut Seen) {
    for Module { name, is_python, token } in modules {
        let dots = name.len() - name.trim_start_matches('.').len();
        let path = match (is_python, dots) {
            (false, _) => name.clone(),
            (true, 0) => name.replace('.', "/"),
            (true, _) => format!("./{}{}", "../".repeat(dots - 1), name[dots..].replace('.', "/")),
        };
        seen.add(Sighting::Loads(path), token);
    }
}

pub fn modules<'a>(language: Language, code: &'a [Token<'a>]) -> Vec<Module<'a>> {
    let mut found = Vec::new();
    for (here, token) in Cursor::over(code) {
        let mut add = |name: String, is_python| found.push(Module { name, is_python, token });
        match token.string().filter(|it| it.len() <= LONGEST_PATH) {
            Some(name) if here.has(-1, "(") && here.has(-2, "__import__ import_module run_module") => {
                add(name.into(), true)
            }
            Some(name) if language != Language::Python && is_a_specifier(here) => add(name.into(), false),
            None if matches!(language, Language::Python | Language::Text) && token.is("import") => {
                python_imports(here).into_iter().for_each(|name| add(name, true));
            }
            _ => {}
        }
    }
    found
}

fn is_a_specifier(here: Cursor) -> bool {
    if here.has(-1, "from import") {
        // TypeScript's `import type` is gone before anything runs.
        let start = (2..200).map(|steps| -steps).find(|steps| here.has(*steps, "import export ;"));
        return !start.is_some_and(|at| here.has(at + 1, "type") && !here.has(at + 2, "from ,"));
    }
    let name = here.token(-2).and_then(Token::name).unwrap_or_default().to_lowercase();
    let is_a_loader = name.contains("require") || ["import", "getbuiltinmodule", "_load"].contains(&&*name);
    // A minifier gives `require` a short name, and `createRequire(url)("net")` has none.
    let may_be_one = (here.has(-2, ")")
        || (matches!(name.len(), 1..=2) && name != "if" && !here.has(-3, ".")))
        && here.has(1, ")");
    here.has(-1, "(") && (is_a_loader || may_be_one)
}

/// For the `import` of a statement. `from a import b` gives `a` and `a.b`, since `b` can be a module too.
fn python_imports(here: Cursor) -> Vec<String> {
    let is_in_name = |it: &&Token| {
        (it.name().is_some() && !it.is("from") && !it.is("import")) || it.is(".") || it.is("...")
    };
    let (before, after) = (&here.code[..here.at], &here.code[here.at + 1..]);
    let start = before.len() - before.iter().rev().take_while(is_in_name).count();
    let dotted =
        |tokens: &[Token]| String::from_iter(tokens.iter().take_while(|it| !it.is("as")).map(|it| &*it.text));
    let owner = before[..start].last().filter(|it| it.is("from")).map(|_| dotted(&before[start..]));
    let length = after.iter().take_while(|it| is_in_name(it) || it.is(",") || it.is("(")).count();
    let names = after[..length].split(|it| it.is(",") || it.is("(")).map(dotted).filter(|it| !it.is_empty());
    let whole = |name: String| match &owner {
        Some(owner) if owner.ends_with('.') => format!("{owner}{name}"),
        Some(owner) => format!("{owner}.{name}"),
        None => name,
    };
    names.map(whole).chain(owner.clone()).filter(|it| it.len() <= LONGEST_PATH).collect()
}
