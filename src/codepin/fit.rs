//! Whether an entry may run from a pinned tree.

use crate::lockfile::Request;
use crate::runner::Package;
use crate::surface::PackageTree;

/// An entry that names no version fits any, since for it the pin says which. One that names a version or a
/// range fits the tree that was resolved for it, or that has exactly that version.
pub fn fits(request: &Request, tree: &PackageTree) -> bool {
    let allows = |(place, (asked, resolved_for)): (usize, (&Package, &String))| {
        let is_pinned_version = place == 0 && asked.exact_version() == Some(&tree.version);
        let is_same_package = || {
            let earlier = Package::parse(asked.ecosystem, resolved_for);
            (&earlier.name, extras(&earlier)) == (&asked.name, extras(asked))
        };
        asked.spec == *resolved_for || ((asked.is_open() || is_pinned_version) && is_same_package())
    };
    request.installer == tree.installer
        && request.python() == tree.python
        && request.program().is_none_or(|program| program == tree.program)
        && request.packages().len() == tree.requested.len()
        && request.packages().iter().zip(&tree.requested).enumerate().all(allows)
}

/// The `cli` of `package[cli]`, which brings more packages.
fn extras(package: &Package) -> Option<&str> {
    Some(package.spec.split_once('[')?.1.split_once(']')?.0)
}
