//! Which files of a package count as its code, by their names. Names start at the package's root, and have `/`.

use super::rules::Language;
use crate::base::text::is_among;
use crate::packages::installed::{has_ending, split};

const ASIDE_FOLDERS: &str = "test tests __tests__ __test__ testing spec specs __mocks__ fixtures __fixtures__ e2e \
    example examples demo demos samples bench benchmark benchmarks coverage doc docs .github";
const ASIDE_IN_NAME: [&str; 9] =
    [".test.", ".spec.", ".bench.", ".stories.", ".config.", ".d.ts", ".d.mts", ".d.cts", "_test.py"];
pub const MANIFEST: &str = "package.json";
/// Stands for that file in a Python package's `.dist-info`, whose name has the version.
pub const ENTRY_POINTS: &str = "entry_points.txt";

pub fn is_aside_folder(name: &str) -> bool {
    is_among(name, ASIDE_FOLDERS)
}

/// A test, an example, a document or a tool's settings. It counts only if code that counts loads it.
pub fn is_aside(name: &str) -> bool {
    let (folder, file) = split(name);
    let stem = file.split('.').next().unwrap_or_default();
    // Python runs these at every start, whatever they are called.
    !is_run_at_every_start(name)
        && (folder.split('/').any(is_aside_folder)
            || ASIDE_IN_NAME.iter().any(|it| file.contains(it))
            || ["test", "tests", "example", "conftest"].contains(&stem)
            || file.starts_with(".eslintrc")
            || (file.starts_with("test_") && file.ends_with(".py")))
}

/// A word that any import of such a file has: its folder's name, or else its own.
pub fn word_in_import_of(aside: &str) -> &str {
    let (folder, file) = split(aside);
    folder.split('/').find(|it| is_aside_folder(it)).or(file.split('.').next()).unwrap_or_default()
}

pub fn is_run_at_every_start(name: &str) -> bool {
    let module = name.split(['.', '/']).next().unwrap_or_default();
    ["sitecustomize", "usercustomize"].contains(&module)
        || (!name.contains('/') && has_ending(name, "pth start"))
}

/// `None` if the name does not say that it is code.
pub fn language_by_name(name: &str) -> Option<Language> {
    [
        ("js cjs mjs jsx", Language::JavaScript),
        ("ts cts mts tsx", Language::TypeScript),
        ("py pyw", Language::Python),
        ("sh bash zsh bat cmd ps1 vbs applescript rb pl php lua gyp pth", Language::Text),
    ]
    .into_iter()
    .find_map(|(endings, language)| has_ending(name, endings).then_some(language))
}

/// By the program that its first line names.
pub fn language_of_script(content: &[u8]) -> Option<Language> {
    let first_line = content.strip_prefix(b"#!")?.split(|it| *it == b'\n').next()?;
    let has = |word: &str| memchr::memmem::find(first_line, word.as_bytes()).is_some();
    let known = [("node", Language::JavaScript), ("python", Language::Python)];
    Some(known.into_iter().find(|(word, _)| has(word)).map_or(Language::Text, |(_, language)| language))
}

/// Nothing runs these, and what they hold is for people, debuggers or TLS.
pub fn is_a_document(name: &str) -> bool {
    let file = split(name).1.to_lowercase();
    has_ending(name, "md markdown mdx rst map pyi pem crt")
        || ["license", "licence", "notice", "readme", "changelog", "authors", "thirdparty"]
            .iter()
            .any(|it| file.starts_with(it))
}
