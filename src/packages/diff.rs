//! Which packages differ between two trees.

use std::collections::{BTreeMap, BTreeSet};

use super::TreeContents;
use crate::base::text::{Page, Style, count};
use crate::core::surface::{Installer, PackageTree};

/// Of each sort of change. Up to twice as many are all named, sooner than leave a few out.
const MOST_NAMED: usize = 12;

pub struct PackageDiff {
    /// The server's own package, whose versions a heading gives.
    pub main: String,
    installer: Installer,
    /// For each package that differs, its versions before and after. An npm tree can have several of one package.
    pub versions: BTreeMap<String, [Vec<String>; 2]>,
    /// The releases that are in both trees, with other bytes in the second.
    pub swapped: Vec<String>,
    /// How many packages the second tree has, if there is no first.
    first_size: Option<usize>,
}

impl PackageDiff {
    pub fn between(tree: &PackageTree, before: &TreeContents, after: &TreeContents) -> Self {
        let mut versions = BTreeMap::<String, [Vec<String>; 2]>::new();
        for (side, contents) in [before, after].into_iter().enumerate() {
            for (name, version) in contents.keys().filter_map(|release| release.split_once(' ')) {
                versions.entry(name.into()).or_default()[side].push(version.into());
            }
        }
        versions.retain(|_, [old, new]| old != new);
        let has_other_bytes = |(release, hashes): &(&String, &BTreeSet<_>)| {
            after.get(*release).is_some_and(|now| !hashes.is_subset(now))
        };
        let swapped = before.iter().filter(has_other_bytes).map(|(release, _)| release.clone()).collect();
        Self {
            main: tree.name.clone(),
            installer: tree.installer,
            versions,
            swapped,
            first_size: before.is_empty().then_some(after.len()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.versions.is_empty() && self.swapped.is_empty()
    }

    /// The releases that go and those that come, each as "name version".
    pub fn releases(&self) -> [Vec<String>; 2] {
        if let Some(size) = self.first_size {
            return [Vec::new(), vec![count(size, "package")]];
        }
        [(0, ""), (1, OTHER_BYTES)].map(|(side, mark)| {
            let only_here = self.versions.iter().flat_map(|(name, sides)| {
                let versions = sides[side].iter().filter(move |it| !sides[1 - side].contains(it));
                versions.map(move |version| format!("{name} {version}"))
            });
            let swapped = self.swapped.iter().map(|release| format!("{release}{mark}"));
            BTreeSet::from_iter(only_here.chain(swapped)).into_iter().collect()
        })
    }

    /// A tree can have hundreds, so only new packages, new major versions and those that go back are named.
    pub fn write(&self, page: &mut Page) {
        if let Some(size) = self.first_size {
            page.line(&[Style::Strong.of("packages")]);
            return page.list("  + ", Style::Added, &[count(size, "package")]);
        }
        let ([mut added, mut gone, mut major, mut lowered], mut updated) = ([const { Vec::new() }; 4], 0);
        // A heading has room for one version on each side.
        let is_in_heading =
            |name: &str, sides: &[Vec<_>; 2]| name == self.main && sides.iter().all(|it| it.len() < 2);
        for (name, [old, new]) in self.versions.iter().filter(|(name, sides)| !is_in_heading(name, sides)) {
            let moved = format!("{name} {} -> {}", old.join(" and "), new.join(" and "));
            let mut coming = new.iter().filter(|it| !old.contains(it));
            match (old.is_empty(), new.is_empty()) {
                (true, _) => added.push(format!("{name} {}", new.join(" and "))),
                (_, true) => gone.push(name.clone()),
                _ if coming.clone().any(|new| old.iter().all(|old| self.installer.is_lower(new, old))) => {
                    lowered.push(moved)
                }
                _ if coming.any(|new| old.iter().all(|old| major_of(old) != major_of(new))) => {
                    major.push(moved)
                }
                _ => updated += 1,
            }
        }
        let swapped = Vec::from_iter(self.swapped.iter().map(|release| format!("{release}{OTHER_BYTES}")));
        // Beside new packages they are worth naming, since those may only take their place.
        let removed = if added.is_empty() { std::mem::take(&mut gone).len() } else { 0 };
        let named = [
            ("  ! ", "", Style::Warning, swapped),
            ("  + ", "", Style::Added, added),
            ("  - ", "", Style::Removed, gone),
            ("  ~ ", "new major version: ", Style::Plain, major),
            ("  ~ ", "goes back: ", Style::Plain, lowered),
        ];
        let counted =
            [(updated, "updated"), (removed, "removed")].into_iter().filter(|(number, _)| *number > 0);
        let counted = Vec::from_iter(counted.map(|(number, what)| format!("{number} {what}"))).join(", ");
        match (named.iter().all(|(.., list)| list.is_empty()), counted.is_empty()) {
            (true, true) => return page.say("No dependency changes."),
            (true, false) => {
                return page.line(&[Style::Strong.of("dependencies: "), Style::Plain.of(counted)]);
            }
            _ => page.line(&[Style::Strong.of("dependencies")]),
        }
        for (margin, title, style, mut list) in named.into_iter().filter(|(.., list)| !list.is_empty()) {
            list[0].insert_str(0, title);
            if list.len() > 2 * MOST_NAMED {
                let more = list.split_off(MOST_NAMED).len();
                list.push(format!("and {more} more, which the diff names"));
            }
            page.list(margin, style, &list);
        }
        if !counted.is_empty() {
            page.line(&[Style::Plain.of(format!("    and {counted}"))]);
        }
    }

    /// Every package that differs, each on a line.
    pub fn write_all(&self, page: &mut Page) {
        let spelled =
            |versions: &[String]| if versions.is_empty() { "none".into() } else { versions.join(" and ") };
        page.line(&[Style::Strong.of("packages")]);
        for (name, [old, new]) in &self.versions {
            page.wrapped(
                "  ",
                "    ",
                &[Style::Plain.of(format!("{name} {} -> {}", spelled(old), spelled(new)))],
            );
        }
    }
}

fn major_of(version: &str) -> Option<&str> {
    version.split('.').next()
}

const OTHER_BYTES: &str = ", with other bytes";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::text::Look;
    use crate::core::surface::samples;

    fn tree(releases: &[(&str, &str)]) -> TreeContents {
        releases.iter().map(|(release, hash)| (release.to_string(), [hash.to_string()].into())).collect()
    }

    fn between(before: &TreeContents, after: &TreeContents) -> PackageDiff {
        PackageDiff::between(
            &PackageTree { name: "server".into(), ..samples::code("1.0.0").package },
            before,
            after,
        )
    }

    fn written(diff: &PackageDiff) -> String {
        let mut page = Page::new(Look { colour: false, width: None });
        diff.write(&mut page);
        page.to_string()
    }

    #[test]
    fn what_is_new_or_goes_back_is_named_and_the_rest_is_counted() {
        let before = ["server 1.0.0", "gone 1.0.0", "major 1.9.0", "minor 1.0.0", "back 1.3.2", "same 1.0.0"];
        let after = ["server 2.0.0", "new 1.0.0", "major 2.0.0", "minor 1.1.0", "back 1.3.1", "same 1.0.0"];
        let [mut before, mut after] = [before, after].map(|it| tree(&it.map(|release| (release, "a"))));
        before.extend(tree(&[("swap 1.0.0", "b")]));
        after.extend(tree(&[("swap 1.0.0", "c")]));
        let diff = between(&before, &after);
        let expected = [
            "dependencies",
            "  ! swap 1.0.0, with other bytes",
            "  + new 1.0.0",
            "  - gone",
            "  ~ new major version: major 1.9.0 -> 2.0.0",
            "  ~ goes back: back 1.3.2 -> 1.3.1",
            "    and 1 updated",
        ];
        assert_eq!(Vec::from_iter(written(&diff).lines()), expected);
        let [gone, come] = diff.releases();
        assert_eq!((gone.len(), come.last().unwrap().as_str()), (6, "swap 1.0.0, with other bytes"));
        assert!(between(&after, &after).is_empty());
    }

    #[test]
    fn hundreds_of_packages_take_a_few_lines() {
        let numbered = |name: &str, version: &str| {
            TreeContents::from_iter((0..200).map(|it| (format!("{name}{it} {version}"), [].into())))
        };
        let mut after = numbered("old", "1.1.0");
        assert_eq!(written(&between(&numbered("old", "1.0.0"), &after)), "dependencies: 200 updated\n");
        after.extend(numbered("new", "1.0.0"));
        let text = written(&between(&numbered("old", "1.0.0"), &after));
        assert!(text.len() < 300 && text.contains("and 188 more"), "{text}");
    }

    #[test]
    fn a_dependency_with_the_servers_own_name_is_told() {
        let before = tree(&[("server 2.0.0", "a")]);
        let after = tree(&[("server 2.0.0", "a"), ("server 0.1.0", "b")]);
        assert_eq!(
            written(&between(&before, &after)),
            "dependencies\n  ~ goes back: server 2.0.0 -> 0.1.0 and 2.0.0\n"
        );
    }
}
