//! Whether an added file would be loaded in place of approved code, or at every start.

use std::fs;

use serde_json::Value;

use super::kinds::{has_ending, is_program_folder};
use super::{Tree, split};
use crate::launch::runner::{LINK, python_name};

/// What a start looks for on the PATH before any approved code runs.
const INTERPRETERS: [&str; 4] = ["node", "python", "env", "sh"];
const AT_EVERY_PYTHON_START: [&str; 2] = ["sitecustomize", "usercustomize"];

impl Tree {
    pub fn is_shadowed_by(&self, name: &str) -> bool {
        let name = name.trim_end_matches(LINK);
        let (folder, file) = split(name);
        let takes_its_place = self.record.has_folder(name)
            || self.record.files.contains_key(name)
            || self.record.files.contains_key(&format!("{name}{LINK}"));
        let is_interpreter = is_program_folder(folder)
            && INTERPRETERS.contains(&stem(file).trim_end_matches(|c: char| c.is_ascii_digit()));
        takes_its_place || is_interpreter || self.shadows_for_node(name) || self.shadows_for_python(name)
    }

    fn shadows_for_node(&self, name: &str) -> bool {
        let (folder, file) = split(name);
        let is_shipped = |name: String| self.record.files.contains_key(&name);
        // `require("./a")` tries `a`, `a.js`, `a.json`, `a.node` and then the folder `a`.
        let comes_before = |module: &str, endings: &[&str]| {
            endings
                .iter()
                .chain(&["/index.js", "/package.json"])
                .any(|it| is_shipped(format!("{module}{it}")))
        };
        let is_tried_first = match (name.strip_suffix(".js"), name.strip_suffix(".node")) {
            (Some(module), _) => comes_before(module, &[".json", ".node"]),
            (_, Some(module)) => comes_before(module, &[]),
            _ => !file.contains('.') && comes_before(name, &[".js", ".node"]),
        };
        let redirects_a_folder = file == "package.json" && self.record.has_code_in(folder);
        is_tried_first || redirects_a_folder || self.is_in_a_nearer_package(name)
    }

    /// Node takes a package from the nearest `node_modules` that has one of that name.
    fn is_in_a_nearer_package(&self, name: &str) -> bool {
        name.match_indices("/node_modules/").any(|(at, separator)| {
            let (importer, rest) = (&name[..at], &name[at + separator.len()..]);
            let length = rest.match_indices('/').nth(rest.starts_with('@').into()).map(|(at, _)| at);
            let package =
                length.map_or(rest.trim_end_matches(".js").trim_end_matches(".node"), |at| &rest[..at]);
            let has_it = |folder: &str| self.record.has_folder(&format!("{folder}node_modules/{package}"));
            let mut above = importer.match_indices('/').map(|(at, _)| &importer[..=at]).chain([""]);
            !package.starts_with('.')
                && !has_it(&format!("{importer}/"))
                && above.any(has_it)
                && self.record.has_code_in(importer)
                && !self.is_meant_for_npm_install(importer)
        })
    }

    /// A subfolder that was shipped with a list of dependencies of its own, which its code expects to find there.
    fn is_meant_for_npm_install(&self, folder: &str) -> bool {
        let parent = split(folder).0;
        let is_a_package = split(parent).1 == "node_modules" || split(parent).1.starts_with('@');
        let manifest = format!("{folder}/package.json");
        let read = || serde_json::from_slice::<Value>(&fs::read(self.folder.join(&manifest)).ok()?).ok();
        !is_a_package
            && self.record.files.contains_key(&manifest)
            && read().is_some_and(|it| it["dependencies"].is_object())
    }

    fn shadows_for_python(&self, name: &str) -> bool {
        let (folder, file) = split(name);
        if let Some((packages, inner)) = name.split_once("/site-packages/") {
            let top = inner.split('/').next().unwrap_or(inner);
            let is_second_release = top.ends_with(".dist-info") && self.has_another_release(packages, top);
            let runs_at_start = (inner == file && has_ending(file, "pth egg-link"))
                || AT_EVERY_PYTHON_START.contains(&stem(top));
            if is_second_release || runs_at_start {
                return true;
            }
        }
        if !name.starts_with("venv/") || !has_ending(file, "py pyc so pyd") {
            return false;
        }
        let is_shipped = |name: String| self.record.files.contains_key(&name);
        let module = match folder.strip_suffix("/__pycache__").unwrap_or(folder) {
            folder if stem(file) == "__init__" => folder.into(),
            folder => format!("{folder}/{}", stem(file)),
        };
        let compiled = format!("{module}.");
        // The folder of the script that is run comes first in Python's own path.
        name.starts_with("venv/bin/")
            || is_shipped(format!("{module}.py"))
            || self.record.names_from(&compiled).any(|it| has_ending(it, "so pyd"))
            || self.record.has_code_in(&module)
    }

    fn has_another_release(&self, packages: &str, record_folder: &str) -> bool {
        let package = |folder: &str| folder.split('-').next().map(python_name);
        let prefix = format!("{packages}/site-packages/");
        let manifests = self.record.names_from(&prefix).filter_map(|it| it.strip_suffix("/METADATA"));
        let mut others = manifests.map(|it| split(it).1).filter(|it| *it != record_folder);
        others.any(|it| package(it) == package(record_folder))
    }
}

fn stem(file: &str) -> &str {
    file.split('.').next().unwrap_or(file)
}
