//! Which packages differ between two trees.

use std::collections::{BTreeMap, BTreeSet};

use super::TreeContents;
use crate::base::text::{Page, Style, count};

pub struct PackageDiff {
    /// The server's own package, whose versions a heading gives.
    pub main: String,
    /// For each package that differs, its versions before and after. An npm tree can have several of one package.
    pub versions: BTreeMap<String, [Vec<String>; 2]>,
    /// The releases that are in both trees, with other bytes in the second.
    pub swapped: Vec<String>,
    /// How many packages the second tree has, if there is no first.
    first_size: Option<usize>,
}

impl PackageDiff {
    pub fn between(main: &str, before: &TreeContents, after: &TreeContents) -> Self {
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
        Self { main: main.into(), versions, swapped, first_size: before.is_empty().then_some(after.len()) }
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

    /// A tree can have hundreds, so each sort of change is one paragraph.
    pub fn write(&self, page: &mut Page) {
        let [mut added, mut changed, mut removed] = [Vec::new(), Vec::new(), Vec::new()];
        // A heading has room for one version on each side.
        let is_in_heading =
            |name: &str, sides: &[Vec<_>; 2]| name == self.main && sides.iter().all(|it| it.len() < 2);
        for (name, sides) in self.versions.iter().filter(|(name, sides)| !is_in_heading(name, sides)) {
            match sides.each_ref().map(|versions| versions.join(" and ")) {
                [old, new] if old.is_empty() => added.push(format!("{name} {new}")),
                [_, new] if new.is_empty() => removed.push(name.clone()),
                [old, new] => changed.push(format!("{name} {old} -> {new}")),
            }
        }
        let swapped = Vec::from_iter(self.swapped.iter().map(|release| format!("{release}{OTHER_BYTES}")));
        let (title, added) = match self.first_size {
            Some(size) => ("packages", vec![count(size, "package")]),
            None => ("dependencies", added),
        };
        let sorts = [
            ("  ! ", Style::Warning, swapped),
            ("  + ", Style::Added, added),
            ("  ~ ", Style::Plain, changed),
            ("  - ", Style::Removed, removed),
        ];
        if sorts.iter().all(|(.., list)| list.is_empty()) {
            return page.say("No dependency changes.");
        }
        page.line(&[Style::Strong.of(title)]);
        for (margin, style, list) in sorts.iter().filter(|(.., list)| !list.is_empty()) {
            page.list(margin, *style, list);
        }
    }
}

const OTHER_BYTES: &str = ", with other bytes";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::text::Look;

    fn tree(releases: &[(&str, &str)]) -> TreeContents {
        releases.iter().map(|(release, hash)| (release.to_string(), [hash.to_string()].into())).collect()
    }

    #[test]
    fn each_sort_of_change_is_told_and_other_bytes_come_first() {
        let before =
            tree(&[("server 1", "a"), ("gone 1", "b"), ("moved 1", "c"), ("same 1", "d"), ("swap 1", "e")]);
        let after =
            tree(&[("server 2", "f"), ("new 1", "g"), ("moved 2", "h"), ("same 1", "d"), ("swap 1", "i")]);
        let diff = PackageDiff::between("server", &before, &after);
        let mut page = Page::new(Look { colour: false, width: None });
        diff.write(&mut page);
        assert_eq!(
            page.to_string(),
            "dependencies\n  ! swap 1, with other bytes\n  + new 1\n  ~ moved 1 -> 2\n  - gone\n"
        );
        let [gone, come] = diff.releases();
        assert_eq!(gone, ["gone 1", "moved 1", "server 1", "swap 1"]);
        assert_eq!(come, ["moved 2", "new 1", "server 2", "swap 1, with other bytes"]);
        assert!(PackageDiff::between("server", &after, &after).is_empty());
    }

    #[test]
    fn a_dependency_with_the_servers_own_name_is_told() {
        let (before, after) = (tree(&[("server 2", "a")]), tree(&[("server 2", "a"), ("server 0", "b")]));
        let mut page = Page::new(Look { colour: false, width: None });
        PackageDiff::between("server", &before, &after).write(&mut page);
        assert_eq!(page.to_string(), "dependencies\n  ~ server 2 -> 0 and 2\n");
    }
}
