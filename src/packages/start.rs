//! From a package's tree to a launch that runs it: installed, checked, and with its server's data. Pins and locks
//! both start their servers here.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::data::ServerData;
use super::installed::{self, CheckedTree, Tree, TreeOwner};
use super::{CommandLine, PackageError, PackageRequest, Person, Result, background};
use crate::base::text::count;
use crate::core::surface::{Installer, PackageTree};
use crate::launch::upstream::CommandSpec;

/// The first argument by which mcp-pin knows that it is to install a tree.
pub const INSTALL: &str = "__install";

#[derive(Clone, Copy)]
pub struct TreeStart<'a> {
    pub owner: TreeOwner<'a>,
    pub request: &'a PackageRequest,
    pub package: &'a PackageTree,
    pub person: &'a dyn Person,
}

#[derive(Serialize, Deserialize)]
struct InstallJob {
    command: CommandLine,
    package: PackageTree,
    home: OsString,
    tree: String,
}

/// Is asked for a tree's text only if that has to be installed.
pub type TreeText<'a> = &'a mut dyn FnMut() -> Result<String>;

impl<'a> TreeStart<'a> {
    /// The launch that runs the tree, which is installed if need be. It has none of the server's data yet.
    pub fn install(&self, tree: TreeText) -> Result<CommandSpec> {
        if self.package.program.contains(['/', '\\']) {
            return Err(PackageError::Unpinnable(
                "the program that it runs is not one of its package's".into(),
            ));
        }
        let home = self.owner.home(self.package);
        let Some(node) = self.other_node(&home) else { return self.in_home(&home, tree) };
        let for_node = self.owner.home_for_node(self.package, &node);
        match (!installed::has_failed_lately(&for_node)).then(|| self.in_home(&for_node, tree)) {
            // Many servers can do without their native modules.
            None | Some(Err(PackageError::Installer(_))) => {
                self.person.tell("its native modules could not be built for this Node, so it has another's");
                self.in_home(&home, tree)
            }
            Some(outcome) => outcome,
        }
    }

    /// The launch for a session, with the server's data beside the code.
    pub fn launch(&self, tree: TreeText) -> Result<CommandSpec> {
        let (spec, request) = (self.install(tree)?, self.request.with_main(&self.package.name));
        if let Some(folder) = &spec.code {
            self.data().bring_to(folder, || request.cached().ok()?, self.person)?;
        }
        if let Some(passed_over) = request.passed_over_copy(self.package) {
            self.person.tell(&passed_over);
        }
        Ok(spec)
    }

    pub fn data(&self) -> ServerData<'a> {
        ServerData { owner: self.owner, package: &self.package.name }
    }

    /// The Node that would run the tree in `home`, if its native modules were built for another.
    fn other_node(&self, home: &Path) -> Option<String> {
        let may_be_built = self.package.install_scripts && self.package.installer == Installer::Npm;
        let built_for = may_be_built.then(|| Tree::in_home(home).ok()??.record.node)??;
        self.request.node_kind().filter(|node| *node != built_for)
    }

    fn in_home(&self, home: &Path, text: TreeText) -> Result<CommandSpec> {
        let CheckedTree { tree, claim, put_back } = installed::check(self.owner, home)?;
        if put_back > 0 {
            let files = count(put_back, "file");
            self.person
                .tell(&format!("it had changed {files} of its own code; it starts with the approved ones"));
        }
        let tree = match tree {
            Some(tree) => tree,
            None => {
                self.person.tell(&format!(
                    "installing {} {} and its dependencies",
                    self.package.name, self.package.version
                ));
                self.fill(home, text()?)?;
                let lost = || PackageError::Altered(format!("the install in {} is gone", home.display()));
                Tree::in_home(home)?.ok_or_else(lost)?
            }
        };
        let (claim, marks) = (Some(Arc::new(claim)), Some(installed::marks_in(home)));
        Ok(CommandSpec { claim, marks, ..self.request.launch(self.package, tree.folder) })
    }

    fn fill(&self, home: &Path, tree: String) -> Result<()> {
        if !self.person.is_a_client() {
            return self.request.install(self.package, home, &tree);
        }
        let (command, package) = (CommandLine::of(&self.request.spec), self.package.clone());
        background::run_in_background(INSTALL, &InstallJob { command, package, home: home.into(), tree })?
    }
}

/// The helper's `main`.
pub fn install_in_background(arguments: &[OsString]) -> i32 {
    background::serve(INSTALL, arguments, |InstallJob { command, package, home, tree }| {
        let request = PackageRequest::of(&command.into_spec())?
            .ok_or_else(|| PackageError::in_helper("its command names no package"))?;
        request.install(&package, &PathBuf::from(home), &tree)
    })
}
