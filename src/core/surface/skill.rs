//! A skill's files. Its definition names each with a digest, so approving the one approves the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::json;

use super::{Definition, Digest, Kind, Surface};
use crate::base::text::shorten;
use crate::core::wire::strict::items;

pub const SKILLS_EXTENSION: &str = "io.modelcontextprotocol/skills";

/// A definition of [`Kind::Skill`]. Its name is the URI of its `SKILL.md`.
#[derive(Clone, Copy)]
pub struct Skill<'a>(pub &'a Definition);

pub struct SkillFile {
    pub uri: String,
    pub digest: Digest,
    pub size: u64,
}

impl Skill<'_> {
    /// Its text is made anew for each reading, and cannot be pinned.
    pub fn is_dynamic(self) -> bool {
        self.0.value()["resources"] == "dynamic"
    }

    /// One whose digest cannot be read is left out, and so is never delivered.
    pub fn files(self) -> Vec<SkillFile> {
        let file = |file: &serde_json::Value| {
            let digest = file["digest"].as_str()?.strip_prefix("sha256:")?.parse().ok()?;
            Some(SkillFile {
                uri: file["uri"].as_str()?.into(),
                digest,
                size: file["size"].as_u64().unwrap_or(0),
            })
        };
        items(&self.0.value()["resources"]).iter().filter_map(file).collect()
    }

    /// Whether the file is in its folder or its list.
    pub fn has_place_for(self, uri: &str) -> bool {
        let folder =
            self.0.name().rfind('/').map(|end| &self.0.name()[..=end]).filter(|it| !it.ends_with("//"));
        uri == self.0.name()
            || folder.is_some_and(|folder| uri.starts_with(folder))
            || (self.0.text().contains(uri) && self.digest_of(uri).is_some())
    }

    /// Whether this is the list of its files that FastMCP serves beside them. Its entry does not name that list, but
    /// has every word of it.
    pub fn has_manifest(self, uri: &str, text: &str) -> bool {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Manifest {
            skill: String,
            files: Vec<Line>,
        }
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Line {
            path: String,
            size: u64,
            hash: String,
        }
        let Some(folder) = uri.strip_suffix("/_manifest").filter(|_| self.has_place_for(uri)) else {
            return false;
        };
        let files = self.files();
        let is_named = |line: &Line| {
            let (uri, hash) = (format!("{folder}/{}", line.path), line.hash.strip_prefix("sha256:"));
            let is_at = |file: &SkillFile| percent_decode_str(&file.uri).eq(uri.bytes());
            files.iter().any(|it| is_at(it) && it.size == line.size && hash == Some(&it.digest.to_string()))
        };
        serde_json::from_str(text).is_ok_and(|it: Manifest| {
            folder.ends_with(&format!("/{}", it.skill)) && it.files.iter().all(is_named)
        })
    }

    pub fn digest_of(self, uri: &str) -> Option<Digest> {
        self.files().into_iter().find(|file| file.uri == uri).map(|file| file.digest)
    }
}

/// A definition of [`Kind::File`]. Its name is the file's URI.
#[derive(Clone, Copy)]
pub struct LateFile<'a>(pub &'a Definition);

impl LateFile<'_> {
    const MAX_SHOWN: usize = 1 << 20;

    pub fn with_text(uri: &str, digest: Option<Digest>, text: &str) -> Definition {
        let file = json!({ "name": uri, "digest": digest, "text": shorten(text, Self::MAX_SHOWN) });
        Definition::from_value(&file).expect("it has a name")
    }

    pub fn digest(self) -> Option<Digest> {
        self.0.value()["digest"].as_str()?.parse().ok()
    }
}

/// Files' texts, for a review to show. They are kept by their digests, and so approve nothing by themselves.
#[derive(Clone, Debug, Default)]
pub struct Texts(BTreeMap<Digest, Arc<str>>);

impl Texts {
    pub fn add(&mut self, text: &str) -> Digest {
        let digest = Digest::of(text);
        self.0.insert(digest, text.into());
        digest
    }

    pub fn get(&self, digest: Digest) -> Option<&str> {
        self.0.get(&digest).map(|text| &**text)
    }
}

impl Surface {
    pub fn skills(&self) -> impl Iterator<Item = Skill<'_>> {
        self[Kind::Skill].iter().map(Skill)
    }

    /// The texts that it has of its skills' files.
    pub fn texts_in_use(&self) -> BTreeMap<Digest, &str> {
        let files = self.skills().flat_map(Skill::files);
        files.filter_map(|file| Some((file.digest, self.texts.get(file.digest)?))).collect()
    }
}
