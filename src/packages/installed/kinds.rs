//! Which files of a tree are code. All others are data. Names start at the tree's root, and have `/`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::launch::runner::LINK;

const CODE_ENDINGS: &str = "js cjs mjs jsx ts cts mts tsx node wasm py pyc pyw pyz pyd pth egg-link so dylib dll exe com jar \
                            class sh bash zsh bat cmd ps1 vbs scpt applescript rb pl php lua";
const MANIFESTS: &str = "package.json package-lock.json .package-lock.json npm-shrinkwrap.json pyvenv.cfg";
/// These come first on the server's PATH.
const PROGRAM_FOLDERS: [&str; 3] = ["node_modules/.bin", "venv/bin", "venv/Scripts"];
const OF_JAVASCRIPT: [&str; 9] =
    ["require(", "exports", "import ", "export ", "function", "=>", "process.", "console.", "global"];
/// ELF, Mach-O in its three forms, and WebAssembly.
const NATIVE_STARTS: [&[u8]; 5] =
    [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm"];

/// A name's folder, and the rest.
pub fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('/').unwrap_or(("", name))
}

pub fn has_ending(name: &str, endings: &str) -> bool {
    let ending = split(name).1.rsplit_once('.').map(|(_, ending)| ending);
    ending.is_some_and(|ending| endings.split(' ').any(|it| it.eq_ignore_ascii_case(ending)))
}

pub(super) fn is_program_folder(folder: &str) -> bool {
    PROGRAM_FOLDERS.contains(&folder)
}

pub fn is_code_by_name(name: &str) -> bool {
    let (folder, file) = split(name);
    has_ending(file, CODE_ENDINGS)
        || name.ends_with(LINK)
        || MANIFESTS.split(' ').any(|it| it == file)
        || (is_program_folder(folder) && !file.contains('.'))
        || folder.contains(".dist-info")
        || folder.contains(".egg-info")
}

pub fn is_native(name: &str, start: &[u8]) -> bool {
    has_ending(name, "exe dll") || NATIVE_STARTS.iter().any(|it| start.starts_with(it))
}

/// A program can have any name. Its mode says nothing, since many packages make every file executable.
pub(super) fn is_code_by_content(name: &str, start: &[u8]) -> bool {
    is_native(name, start) || (start.starts_with(b"#!") && !has_ending(name, "md txt"))
}

/// Node loads a file with no ending as JavaScript.
pub(super) fn is_a_bare_script(name: &str, content: &[u8]) -> bool {
    let has = |word: &&str| memchr::memmem::find(content, word.as_bytes()).is_some();
    !name.starts_with("venv/") && !split(name).1.contains('.') && OF_JAVASCRIPT.iter().any(has)
}

/// As much of an added file as is read to tell what it is.
pub(super) fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(4).read_to_end(&mut start));
    start
}
