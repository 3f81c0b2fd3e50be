//! Which packages bring a tree's new dependencies in. A new name is easier to judge when one knows who asked for it.

use std::collections::{BTreeMap, BTreeSet};

use super::files::PackageFiles;
use crate::launch::runner::python_name;

/// For each of `packages` that the approved tree had too, the new packages that it needs directly.
pub fn of_new_packages(
    packages: &[PackageFiles],
    is_new: impl Fn(&str) -> bool,
) -> BTreeMap<String, BTreeSet<String>> {
    let mut needs = BTreeMap::<_, BTreeSet<_>>::new();
    for package in packages.iter().filter(|it| !is_new(&it.name)) {
        for name in package.dependencies().into_iter().filter(|it| is_new(it)) {
            needs.entry(package.name.clone()).or_default().insert(name);
        }
    }
    needs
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
                        Requires-Dist: core2; extra == 'all'\n\nRequires-Dist: core2\n";
        let package = |name: &str, needs| PackageFiles {
            name: name.into(),
            is_python: true,
            needs,
            ..Default::default()
        };
        let packages = [package("sdk", in_metadata(metadata)), package("web-client2", vec!["core2".into()])];
        let needs = of_new_packages(&packages, |name| name.ends_with('2'));
        assert_eq!(needs, [("sdk".into(), ["web-client2".into()].into())].into());
    }
}
