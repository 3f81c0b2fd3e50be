//! The files in a repository that `mcp-pin.toml` names as a server's code.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use glob::Pattern;

use super::{LockError, Result};
use crate::base::advice::Problem;
use crate::base::text::{count, shorten};
use crate::core::surface::Digest;
use crate::options::PROJECT_POLICY;

/// Each file's digest, by its path from the project's folder.
pub type Sources = BTreeMap<String, Digest>;

/// These change without anyone editing the server.
fn is_never_code(part: &str) -> bool {
    [".git", "__pycache__", ".DS_Store", PROJECT_POLICY].contains(&part) || part.starts_with(super::LOCK_FILE)
}

/// A folder stands for all that is in it.
fn matching(project: &Path, glob: &str) -> Result<Sources> {
    let (start, mut sources) = (Pattern::escape(&project.to_string_lossy()), Sources::new());
    let glob = glob.trim_end_matches("/**");
    for pattern in [format!("{start}/{glob}"), format!("{start}/{glob}/**/*")] {
        for found in glob::glob(&pattern).into_iter().flatten() {
            let path = found.map_err(|error| Problem::io("read", project)(error.into()))?;
            let name = path.strip_prefix(project).unwrap_or(&path).to_string_lossy();
            let name = name.replace(std::path::MAIN_SEPARATOR, "/");
            if path.is_file() && !name.split('/').any(is_never_code) {
                sources.insert(name, Digest::of(fs::read(&path).map_err(Problem::io("read", project))?));
            }
        }
    }
    Ok(sources)
}

/// `project` is absolute.
pub fn pin(project: &Path, globs: &[String]) -> Result<Sources> {
    let mut sources = Sources::new();
    for glob in globs {
        let found = matching(project, glob)?;
        if found.is_empty() {
            let next = "correct its `files` in mcp-pin.toml, which start from that file's folder";
            return Err(Problem::new(format!("no file matches {glob}"), next).into());
        }
        sources.extend(found);
    }
    Ok(sources)
}

/// A new file counts too, since an import can find it in place of another.
pub fn check(locked: &Sources, project: &Path, globs: &[String]) -> Result<()> {
    let mut now = Sources::new();
    for glob in globs {
        now.extend(matching(project, glob)?);
    }
    if let Some((name, digest)) = locked.iter().find(|(name, digest)| now.get(*name) != Some(digest)) {
        return Err(differing(&shorten(name, 80), &project.join(name), *digest));
    }
    // Their names are left out, since this reaches the client and a server may have written them.
    match now.len() - locked.len() {
        0 => Ok(()),
        more => Err(LockError::Changed(format!("its code has {} that the lock lacks", count(more, "file")))),
    }
}

/// Why the file at `path` does not have the `locked` digest.
pub fn differing(name: &str, path: &Path, locked: Digest) -> LockError {
    let has_other_ends = |text: &str| {
        let plain = text.replace("\r\n", "\n");
        [Digest::of(plain.replace('\n', "\r\n")), Digest::of(plain)].contains(&locked)
    };
    let fault = match fs::read(path) {
        Ok(bytes) if str::from_utf8(&bytes).is_ok_and(has_other_ends) => {
            "has other line ends than were locked; give it `-text` in .gitattributes"
        }
        Ok(_) => "is not the one that was locked",
        Err(_) => "is missing or cannot be read",
    };
    LockError::Changed(format!("its file {name} {fault}"))
}
