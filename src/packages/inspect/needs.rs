//! Which packages bring a tree's new dependencies in. A new name is easier to judge when one knows who asked for it.

use std::collections::{BTreeMap, BTreeSet};

use super::files::PackageFiles;
use crate::launch::runner::python_name;

/// For each of `packages` that the approved tree had too, the new packages that it needs, itself or through other new ones.
pub fn of_new_packages(
    packages: &[PackageFiles],
    is_new: impl Fn(&str) -> bool,
) -> BTreeMap<String, BTreeSet<String>> {
    let mut direct = BTreeMap::<_, Vec<_>>::new();
    for package in packages {
        direct
            .entry(&package.name)
            .or_default()
            .extend(package.dependencies().into_iter().filter(|it| is_new(it)));
    }
    let all_behind = |first: &[String]| {
        let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(first));
        while let Some(name) = open.pop() {
            if found.insert(name.clone()) {
                open.extend(direct.get(name).into_iter().flatten());
            }
        }
        found
    };
    let known = direct.iter().filter(|(name, first)| !is_new(name) && !first.is_empty());
    known.map(|(name, first)| ((*name).clone(), all_behind(first))).collect()
}

/// What a Python package's METADATA asks for, apart from its extras.
pub fn in_metadata(metadata: &str) -> Vec<String> {
    let headers = metadata.lines().take_while(|line| !line.is_empty());
    let wanted =
        headers.filter_map(|line| line.strip_prefix("Requires-Dist:")).filter(|it| !it.contains("extra =="));
    let name = |text: &str| {
        text.trim().split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next().map(python_name)
    };
    wanted.filter_map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_package_is_put_down_to_the_known_one_that_needs_it() {
        let metadata = "Name: sdk\nRequires-Dist: Web_Client2[h2]>=2; python_version >= '3.10'\nRequires-Dist: old\n\
                        Requires-Dist: extra2; extra == 'all'\n\nRequires-Dist: readme2\n";
        let package = |name: &str, needs| PackageFiles {
            name: name.into(),
            is_python: true,
            needs,
            ..Default::default()
        };
        let packages = [
            package("sdk", in_metadata(metadata)),
            package("web-client2", vec!["core2".into()]),
            package("core2", vec!["web-client2".into()]),
        ];
        let needs = of_new_packages(&packages, |name| name.ends_with('2'));
        assert_eq!(needs, [("sdk".into(), ["core2".into(), "web-client2".into()].into())].into());
    }
}
