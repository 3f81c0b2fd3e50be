//! Holds the code to what the architecture page and the threat model say of it.

use std::fs;
use std::path::Path;

use crate::world::files_in;

/// Each Rust file in a folder of the project, or the one file of that name.
fn sources(name: &str) -> Vec<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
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

#[test]
fn a_module_uses_only_those_below_it_on_the_architecture_page() {
    let page = include_str!("../../docs/architecture.md");
    let order: Vec<_> =
        named_in(page, 1).map(|name| name.trim_end_matches('/').trim_end_matches(".rs")).collect();
    for line in include_str!("../../src/main.rs").lines().filter_map(|line| line.strip_prefix("mod ")) {
        assert!(order.contains(&line.trim_end_matches(';')), "{line} is not on the page");
    }
    for (place, module) in order.iter().enumerate() {
        let code = sources(&format!("src/{module}")).concat();
        assert!(!code.is_empty(), "{module} does not exist");
        for path in code.split("crate::").skip(1) {
            let list =
                path.strip_prefix('{').map_or(path.split([',', ';']).next(), |list| list.split('}').next());
            let used = list
                .unwrap()
                .split(',')
                .filter_map(|item| item.trim().split(|c: char| !c.is_alphabetic()).next());
            used.for_each(|used| assert!(!order[..place].contains(&used), "{module} uses {used}"));
        }
    }
}

#[test]
fn every_link_in_the_manual_leads_to_a_page_and_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let anchor = |line: &str| {
        let words = line.strip_prefix('#')?.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        Some(words.replace(|c: char| !c.is_alphanumeric() && c != '-', ""))
    };
    let mut checked = 0;
    for page in
        files_in(&root.join("docs")).into_iter().chain([root.join("README.md"), root.join("CHANGELOG.md")])
    {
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
fn every_test_that_the_threat_model_names_exists() {
    let code = [sources("src"), sources("tests/cli")].concat().concat();
    let names: Vec<_> = named_in(include_str!("../../docs/threat-model.md"), 3)
        .filter(|name| name.matches('_').count() > 2)
        .collect();
    assert!(names.len() > 30);
    names.iter().for_each(|name| assert!(code.contains(&format!("fn {name}()")), "{name}"));
}
