//! Reads the files of one package that count: its code, and whatever that loads or names.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use super::files::{Content, PackageFile, PackageFiles, in_tree, is_binary};
use super::manifest::without_credits;
use super::reader::Readers;
use super::roles::{
    MANIFEST, is_a_document, is_aside, is_aside_folder, language_by_name, language_of_script,
};
use super::rules::{Language, Sighting, Sightings};
use crate::base::parallel::{cores, side_by_side};
use crate::core::surface::Digest;
use crate::packages::installed::{has_ending, is_native, split};

pub const NATIVE: &str = "a native binary";
const AFTER_A_MODULE: [&str; 12] = [
    "",
    ".js",
    ".cjs",
    ".mjs",
    ".json",
    ".node",
    ".ts",
    ".py",
    "/index.js",
    "/index.cjs",
    "/index.ts",
    "/__init__.py",
];

/// What is seen in each file that counts.
pub type Survey<'a> = BTreeMap<&'a str, Arc<Sightings>>;

/// Why a file is looked at. A later one says more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Reason {
    Shipped,
    Named,
    Loaded,
}

type Outcome = Option<Arc<Sightings>>;
/// A file's content, its name without the folder, and why it is read.
type FileKey = (Digest, String, Reason);

/// Most files are the same in both trees, and servers have many packages in common, so each file is read once.
static KNOWN: LazyLock<Mutex<HashMap<FileKey, Arc<OnceLock<Outcome>>>>> = LazyLock::new(Mutex::default);

#[derive(Default)]
pub struct Surveyor {
    readers: Readers,
}

impl Surveyor {
    /// `from_outside` are the paths in it that other packages load.
    pub fn survey<'a>(&self, package: &'a PackageFiles, from_outside: &BTreeSet<String>) -> Survey<'a> {
        let shipped =
            package.files.keys().filter(|it| !is_aside(it)).map(|it| (it.as_str(), Reason::Shipped));
        let mut reasons = BTreeMap::from_iter(shipped);
        let ways_in = package
            .ways_in()
            .into_iter()
            .chain(package.words_of_install_scripts())
            .chain(from_outside.clone());
        reasons.extend(ways_in.flat_map(|path| package.module("", &path)).map(|it| (it, Reason::Loaded)));
        let mut by_file_name = HashMap::<&str, Vec<&str>>::new();
        package.files.keys().for_each(|it| by_file_name.entry(split(it).1).or_default().push(it));
        let (mut waiting, mut survey) = (reasons.clone(), Survey::new());
        while !waiting.is_empty() {
            let read = |(name, reason): (&'a str, Reason)| {
                Some((name, self.read(name, &package.files[name], reason)?))
            };
            let found = Vec::from_iter(
                side_by_side(std::mem::take(&mut waiting), cores(), read).into_iter().flatten(),
            );
            for (name, reason) in
                found.iter().flat_map(|(name, seen)| package.reached(name, seen, &by_file_name))
            {
                // A file whose name says what it is reads the same for any reason.
                let is_read =
                    reasons.get(name).is_some_and(|it| *it >= reason || language_by_name(name).is_some());
                if !is_read {
                    reasons.insert(name, reason);
                    waiting.insert(name, reason);
                }
            }
            survey.extend(found);
        }
        survey
    }

    /// What is seen in the code of `package` that has both words of any pair. No other file can load what they name.
    pub fn survey_where<'a>(&self, package: &'a PackageFiles, pairs: &BTreeSet<[&str; 2]>) -> Survey<'a> {
        let code = package
            .files
            .iter()
            .filter(|(name, _)| !pairs.is_empty() && !is_aside(name) && language_by_name(name).is_some());
        let read = |(name, file): (&'a String, &PackageFile)| {
            let text = file.text(name)?;
            let has = |word: &&str| memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_some();
            let seen = pairs
                .iter()
                .any(|pair| pair.iter().all(has))
                .then(|| self.read(name, file, Reason::Shipped))??;
            Some((name.as_str(), seen))
        };
        side_by_side(code, cores(), read).into_iter().flatten().collect()
    }

    /// `None` if it does not count.
    fn read(&self, name: &str, file: &PackageFile, reason: Reason) -> Outcome {
        let key = (file.digest, split(name).1.to_owned(), reason);
        let known = KNOWN.lock().map(|mut all| all.entry(key).or_default().clone()).unwrap_or_default();
        if let Some(outcome) = known.get() {
            return outcome.clone();
        }
        // Another tree may still have a file that this one has lost, so that is not remembered.
        let content = file.content();
        let (Content::Whole(bytes) | Content::TooLarge(bytes)) = &content else {
            return language_by_name(name).map(|_| {
                Arc::new(vec![(Sighting::Unreadable("a file that could not be opened".into()), 0)])
            });
        };
        known
            .get_or_init(|| {
                self.search(name, bytes, matches!(content, Content::Whole(_)), reason).map(Arc::new)
            })
            .clone()
    }

    fn search(&self, name: &str, bytes: &[u8], is_whole: bool, reason: Reason) -> Option<Sightings> {
        let unreadable = |what: &str| Some(vec![(Sighting::Unreadable(what.into()), 0)]);
        if is_native(name, bytes) || (has_ending(name, "node so pyd pyc dylib jsc") && is_binary(bytes)) {
            return unreadable(NATIVE);
        }
        let language =
            language_by_name(name).or_else(|| language_of_script(bytes).filter(|_| !is_a_document(name)));
        let language = match (language, reason) {
            (Some(language), _) => language,
            // Node loads a file with any other ending as JavaScript.
            (None, Reason::Loaded) if !has_ending(name, "json css") => Language::JavaScript,
            (None, Reason::Shipped) => return None,
            (None, _) if is_a_document(name) => return None,
            (None, _) if is_binary(bytes) => {
                let is_for_people =
                    has_ending(name, "png jpg jpeg gif webp ico woff woff2 ttf otf eot mp3 mp4 wav pdf mo");
                return unreadable("a binary file that its code names").filter(|_| !is_for_people);
            }
            (None, _) => Language::Data,
        };
        if !is_whole {
            return unreadable("a file that is too large to read");
        }
        let text = String::from_utf8_lossy(bytes);
        Some(match split(name).1 {
            MANIFEST => self.readers.read(language, &without_credits(&text)),
            _ => self.readers.read(language, &text),
        })
    }
}

impl PackageFiles {
    fn file_called(&self, name: &str) -> Option<&str> {
        self.files.get_key_value(name).map(|(name, _)| name.as_str())
    }

    fn files_under(&self, folder: String) -> impl Iterator<Item = &str> {
        self.files
            .range(folder.clone()..)
            .map(|(name, _)| name.as_str())
            .take_while(move |it| it.starts_with(&folder))
    }

    /// The files that loading `path` from `folder` may run. Python also runs the `__init__.py` of each folder above.
    pub(super) fn module(&self, folder: &str, path: &str) -> Vec<&str> {
        let Some(whole) = in_tree(folder.as_ref(), path) else { return Vec::new() };
        let above = whole.match_indices('/').map(|(at, _)| format!("{}/__init__.py", &whole[..at]));
        let names = AFTER_A_MODULE
            .iter()
            .map(|ending| format!("{whole}{ending}").trim_start_matches('/').into())
            .chain(above);
        names.filter_map(|it: String| self.file_called(&it)).collect()
    }

    /// The files that the code in `from` loads or names.
    fn reached<'a>(
        &'a self,
        from: &str,
        seen: &Sightings,
        by_file_name: &HashMap<&str, Vec<&'a str>>,
    ) -> Vec<(&'a str, Reason)> {
        let (folder, is_python, mut reached) = (split(from).0, has_ending(from, "py pth"), Vec::new());
        let names = || {
            seen.iter().filter_map(|(it, _)| if let Sighting::Names(path) = it { Some(path) } else { None })
        };
        let named_folders =
            BTreeSet::from_iter(names().flat_map(|it| it.split('/')).filter(|it| is_aside_folder(it)));
        for (sighting, _) in seen {
            let (path, reason) = match sighting {
                Sighting::Loads(path) => (path, Reason::Loaded),
                Sighting::Names(path) => (path, Reason::Named),
                _ => continue,
            };
            let mut files = match path.strip_prefix(&format!("{}/", self.name)) {
                _ if path.starts_with(['.', '/']) => self.module(folder, path),
                Some(inside) if !is_python => self.module("", inside),
                _ if is_python || path.contains('/') => self.module("", path),
                _ => Vec::new(),
            };
            // The rest of the path is worked out as it runs.
            if path.ends_with('/') && path.split('/').any(is_aside_folder) {
                files.extend(
                    in_tree(folder.as_ref(), path).into_iter().flat_map(|it| self.files_under(it + "/")),
                );
            }
            // A path is often joined from its parts, as in `join(here, "test", "a.js")`.
            let is_in_named_folders = |name: &&&str| {
                split(name).0.split('/').all(|it| !is_aside_folder(it) || named_folders.contains(it))
            };
            let same_name = by_file_name
                .get(split(path).1)
                .filter(|_| reason == Reason::Named && split(path).1.contains('.'));
            files.extend(same_name.into_iter().flatten().filter(is_in_named_folders));
            reached.extend(files.into_iter().map(|it| (it, reason)));
        }
        reached
    }
}
