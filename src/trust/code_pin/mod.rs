//! A person's own code pins: the tree that a server runs from, and what an upgrade offers.
//!
//! The pin says which tree. Resolving, installing and starting it are the lock's: see [`PackageRequest`] and [`TreeStart`].

mod choose;
mod cleanup;
mod error;
mod first;
mod notes;
mod registry;

use std::cell::Cell;
use std::path::PathBuf;

pub use self::choose::{ChosenTree, FIRST_TREE, RequestedCode, first_tree_in_background};
pub use self::error::CodeError;
pub use self::notes::{Certainty, CodeNotes};
pub use self::registry::{RegistryStatus, ResolvedTree};
use crate::base::advice::{Commands, Problem};
use crate::core::surface::{CodePin, PackageTree};
use crate::launch::upstream::CommandSpec;
use crate::options::Policies;
use crate::packages::data::{self, ServerData};
use crate::packages::installed::TreeOwner;
use crate::packages::{
    DenyList, InstallNeed, PackageError, PackageRequest, Person, ResolveLimits, TreeContents, TreeFile,
    TreeStart, TreeText,
};
use crate::store::disk::{self, Keep};
use crate::store::{Server, Store};

type Result<T> = std::result::Result<T, CodeError>;

/// What the store keeps of one server's code.
#[derive(Clone, Copy)]
pub struct PinnedPackages<'a> {
    pub store: &'a Store,
    pub server: &'a Server,
}

impl<'a> PinnedPackages<'a> {
    /// Has the files of its trees.
    pub fn folder(&self) -> PathBuf {
        data::folder_of(self.store, self.server)
    }

    pub fn tree_file(&self, package: &PackageTree) -> TreeFile {
        TreeFile { package: package.clone(), folder: self.folder() }
    }

    pub fn owner(&self) -> TreeOwner<'a> {
        TreeOwner { store: self.store, server: self.server, is_under_lock: false }
    }

    pub fn data(&self, package: &'a PackageTree) -> ServerData<'a> {
        ServerData { owner: self.owner(), package: &package.name }
    }

    pub fn denied(&self) -> Result<DenyList> {
        let unreadable = |error| PackageError::Denied(Problem::of(&error, &Commands::default()));
        Ok(Policies::read(Some(self.store)).map_err(unreadable)?.denied())
    }

    /// Whether a `deny` rules this tree out.
    pub fn is_denied(&self, request: &PackageRequest, package: &PackageTree) -> Result<bool> {
        Ok(package.is_denied(&self.denied()?, &request.target, || package.read_tree(&self.folder())))
    }

    /// `None` if the file is lost.
    pub fn tree_text(&self, package: &PackageTree) -> Option<String> {
        package.read_tree(&self.folder()).ok()
    }

    /// `None` if the file is lost.
    pub fn tree_contents(&self, package: &PackageTree) -> Option<TreeContents> {
        self.tree_text(package).map(|text| package.contents(&text))
    }

    pub fn keep_tree_text(&self, package: &PackageTree, text: &str) -> Result<()> {
        disk::create_folder(&self.folder())?;
        Ok(disk::replace(&self.folder().join(package.tree_file()), text.as_bytes(), Keep::Durably)?)
    }

    /// Starts off with another server's tree and a copy of its data, unless this one has a first tree already.
    pub fn take_after(&self, relative: &Server, code: &CodePin) -> Result<()> {
        let (theirs, package) = (PinnedPackages { server: relative, ..*self }, &code.package);
        if self.notes()?.first.is_some() {
            return Ok(());
        }
        theirs.tree_text(package).map(|text| self.keep_tree_text(package, &text)).transpose()?;
        self.data(package).start_from(theirs.data(package))?;
        self.note(|notes| _ = notes.first.get_or_insert(code.clone()))
    }

    /// The launch that runs this tree, which is installed if need be. It has none of the server's data yet.
    pub fn install(
        &self,
        request: &PackageRequest,
        code: &CodePin,
        person: &dyn Person,
    ) -> Result<CommandSpec> {
        self.start(request, code, person, |start, tree| start.install(tree))
    }

    fn start(
        &self,
        request: &PackageRequest,
        code: &CodePin,
        person: &dyn Person,
        how: impl FnOnce(TreeStart, TreeText) -> std::result::Result<CommandSpec, PackageError>,
    ) -> Result<CommandSpec> {
        let (package, is_lost) = (&code.package, Cell::new(false));
        let mut tree = || self.tree_text(package).map_or_else(|| resolve_again(request, code, &is_lost), Ok);
        let allowed = package.require_allowed(&self.denied()?, &request.target, tree);
        let spec = allowed
            .and_then(|()| how(TreeStart { owner: self.owner(), request, package, person }, &mut tree));
        spec.map_err(|error| if is_lost.get() { CodeError::TreeLost } else { error.into() })
    }

    /// The same for a tree that nobody has approved yet, which may turn out to need a build on this machine.
    pub fn install_new(
        &self,
        request: &PackageRequest,
        code: &mut CodePin,
        person: &dyn Person,
    ) -> Result<CommandSpec> {
        match self.install(request, code, person) {
            Err(CodeError::Install(PackageError::NeedsScripts(reason))) => {
                require_build(person, &reason)?;
                code.package.install_scripts = true;
                self.install(request, code, person)
            }
            outcome => outcome,
        }
    }

    /// The launch for a session, with the server's data beside the code.
    pub fn launch(
        &self,
        request: &PackageRequest,
        code: &CodePin,
        person: &dyn Person,
    ) -> Result<CommandSpec> {
        if self.notes()?.cwd.is_none() {
            self.note(|notes| notes.cwd = request.cwd().to_str().map(Into::into))?;
        }
        self.start(request, code, person, |start, tree| start.launch(tree))
    }
}

/// The text of a tree whose file is lost. The same question to the registry nearly always has the same answer.
fn resolve_again(
    request: &PackageRequest,
    code: &CodePin,
    is_lost: &Cell<bool>,
) -> std::result::Result<String, PackageError> {
    let PackageTree { version, install_scripts, tree, .. } = &code.package;
    let terms = ResolveLimits { before: Some(code.as_of), scripts: *install_scripts, version: Some(version) };
    let (package, text) = request.with_main(&code.package.name).resolve(terms)?;
    is_lost.set(package.tree != *tree);
    if is_lost.get() { Err(PackageError::Altered(String::new())) } else { Ok(text) }
}

fn require_build(person: &dyn Person, reason: &str) -> Result<()> {
    match person.allows(&InstallNeed::Build(reason)) {
        Some(true) => Ok(()),
        _ => Err(CodeError::NeedsConsent(reason.into())),
    }
}

#[cfg(test)]
mod tests;
