//! Holds the code to what the architecture page and the threat model say of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::world::files_in;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Each Rust file in a folder of the project, or the one file of that name.
fn sources(name: &str) -> Vec<String> {
    let path = root().join(name);
    let files = files_in(&path).into_iter().chain([path.with_extension("rs")]);
    files
        .filter(|file| file.extension().is_some_and(|ending| ending == "rs"))
        .filter_map(|file| fs::read_to_string(file).ok())
        .collect()
}

/// What stands in backticks in one column of a page's tables.
fn named_in(page: &str, column: usize) -> impl Iterator<Item = &str> {
    let cells =
        page.lines().filter(|line| line.starts_with('|')).filter_map(move |row| row.split('|').nth(column));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2))
}

const ARCHITECTURE: &str = include_str!("../../docs/architecture.md");

/// The first name of each path that starts with `start`. `crate::{a::b, c}` gives `a` and `c`.
fn names_after<'a>(code: &'a str, start: &str) -> BTreeSet<&'a str> {
    let first_name =
        |item: &'a str| item.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    let items = |path: &'a str| match path.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![path],
    };
    code.split(start).skip(1).flat_map(items).map(first_name).collect()
}

#[test]
fn a_folder_imports_only_what_the_architecture_page_lists_for_it() {
    let rows = ARCHITECTURE.lines().skip_while(|line| !line.ends_with("| May import |")).skip(2);
    let mut above = Vec::new();
    for row in rows.take_while(|line| line.starts_with('|')) {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let (folder, listed) = (cells[1].trim_matches(['`', '/']), cells[3]);
        let allowed: Vec<_> = match listed.strip_prefix("all above") {
            Some(but) => above.iter().copied().filter(|it| !but.contains(it)).collect(),
            None => listed.split(", ").filter(|it| above.contains(it)).collect(),
        };
        let code = sources(&format!("src/{folder}")).concat();
        let top = fs::read_to_string(root().join(format!("src/{folder}/mod.rs"))).unwrap();
        assert!(
            !top.contains("use super::") && !code.contains("super::super::super"),
            "{folder} leaves by `super`"
        );
        for used in names_after(&code, "crate::") {
            assert!(used == folder || allowed.contains(&used), "{folder} imports {used}");
        }
        above.push(folder);
    }
    let declared = include_str!("../../src/main.rs").lines().filter_map(|line| line.strip_prefix("mod "));
    assert_eq!(BTreeSet::from_iter(above), declared.map(|it| it.trim_end_matches(';')).collect());
}

#[test]
fn the_core_does_no_input_or_output_and_an_operation_prints_nothing() {
    let rules: [(_, &[_]); 2] = [
        ("src/core", &["std::fs", "std::net", "std::process", "std::thread", "tokio", "stdout", "stderr()"]),
        ("src/ops", &["println!", "print!", "stdout()", "stderr()", "stdin()"]),
    ];
    for (folder, forbidden) in rules {
        let files = files_in(&root().join(folder));
        assert!(!files.is_empty());
        let is_test = |file: &Path| file.strip_prefix(root()).unwrap().to_string_lossy().contains("tests");
        for file in files.iter().filter(|file| file.is_file() && !is_test(file)) {
            let text = fs::read_to_string(file).unwrap();
            let code = String::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//")));
            forbidden.iter().for_each(|word| assert!(!code.contains(word), "{} has {word}", file.display()));
        }
    }
}

#[test]
fn the_gates_data_knows_nothing_of_its_transitions_and_has_no_circle_of_imports() {
    let mut left = BTreeMap::new();
    for file in files_in(&root().join("src/core/gate/data")).iter().filter(|it| !it.ends_with("mod.rs")) {
        let text = fs::read_to_string(file).unwrap();
        let imports = String::from_iter(text.lines().filter(|line| line.starts_with("use ")));
        assert!(!imports.contains("core::gate") && !imports.contains("super::super"), "{}", file.display());
        let used: Vec<_> = names_after(&imports, "use super::").into_iter().map(String::from).collect();
        left.insert(file.file_stem().unwrap().to_string_lossy().into_owned(), used);
    }
    assert!(left.values().any(|used| !used.is_empty()));
    while let Some(leaf) =
        left.keys().find(|name| left[*name].iter().all(|used| !left.contains_key(used))).cloned()
    {
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn every_kind_of_finding_is_in_the_manual() {
    let manual = [include_str!("../../docs/output.md"), include_str!("../../docs/formats.md")]
        .concat()
        .replace('-', "");
    let lines = include_str!("../../src/ops/audit/finding.rs").lines();
    let kinds = lines.skip_while(|it| !it.contains("enum FindingKind")).skip(1).take_while(|it| *it != "}");
    let kinds = Vec::from_iter(kinds.map(|it| it.trim_matches([' ', ',']).to_lowercase()));
    assert!(kinds.len() > 30);
    kinds.iter().for_each(|kind| assert!(manual.contains(&format!("`{kind}`")), "{kind}"));
}

#[test]
fn every_source_file_that_the_manual_names_exists() {
    let mut checked = 0;
    for page in files_in(&root().join("docs")).into_iter().chain([root().join("fixtures/README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        let is_source = |path: &&str| {
            let in_src = path.split_once('/').is_some_and(|(top, _)| root().join("src").join(top).is_dir());
            let is_rust = path.ends_with(".rs") && path.contains('/');
            !path.contains([' ', '*'])
                && (is_rust || path.starts_with("src/") || (in_src && page.ends_with("architecture.md")))
        };
        for path in text.split('`').filter(is_source) {
            assert!(
                root().join(path).exists() || root().join("src").join(path).exists(),
                "{}: {path}",
                page.display()
            );
            checked += 1;
        }
    }
    assert!(checked > 30);
}

#[test]
fn every_link_in_the_manual_leads_to_a_page_and_a_heading() {
    let root = root();
    let anchor = |line: &str| {
        let words = line.strip_prefix('#')?.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        Some(words.replace(|c: char| !c.is_alphanumeric() && c != '-', ""))
    };
    let mut checked = 0;
    for page in files_in(&root.join("docs")).into_iter().chain(
        ["README.md", "CHANGELOG.md", "tests/README.md", "tests/conformance/README.md"]
            .map(|it| root.join(it)),
    ) {
        for link in
            fs::read_to_string(&page).unwrap().split("](").skip(1).filter_map(|it| it.split(')').next())
        {
            let (file, heading) = link.split_once('#').map_or((link, None), |(file, it)| (file, Some(it)));
            let text =
                fs::read_to_string(if file.is_empty() { page.clone() } else { page.with_file_name(file) });
            let leads_there = text.is_ok_and(|text| {
                heading.is_none_or(|heading| text.lines().filter_map(anchor).any(|it| it == heading))
            });
            assert!(leads_there, "{}: {link}", page.display());
            checked += 1;
        }
    }
    assert!(checked > 50);
}

#[test]
fn every_test_that_the_index_of_attacks_names_exists() {
    let code = [sources("src"), sources("tests/cli")].concat().concat();
    let names: Vec<_> =
        named_in(include_str!("../README.md"), 3).filter(|name| name.matches('_').count() > 2).collect();
    assert!(names.len() > 30);
    names.iter().for_each(|name| assert!(code.contains(&format!("fn {name}()")), "{name}"));
}
