//! A person's own code pins: the tree that a server runs from, the data beside it, and what an upgrade offers.
//!
//! The pin says which tree. Resolving, installing and checking it are the lock's: see [`Request`].

mod cleanup;
mod data;
mod error;
mod first;
mod fit;
mod notes;
mod outlook;
mod strays;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fs2::FileExt;

pub use self::error::CodeError;
pub use self::first::Wanted;
pub use self::fit::fits;
pub use self::notes::Notes;
pub use self::outlook::{Offer, Outlook};
pub use self::strays::Stray;
use crate::advice::{Commands, Problem};
use crate::lockfile::{LockError, Request, Terms, installed};
use crate::options::{Denied, Policies};
use crate::store::disk::{self, Keep};
use crate::store::{Server, Store};
use crate::surface::{CodePin, PackageTree};
use crate::upstream::CommandSpec;

/// In a tree's home. Every session that runs from the tree holds a shared lock on it.
const IN_USE: &str = "in-use";

type Result<T> = std::result::Result<T, CodeError>;

/// Why a tree cannot be installed without running its packages' own code.
pub enum Need<'a> {
    /// These packages have install scripts. Many work without them.
    Scripts(&'a [String]),
    Build(&'static str),
}

/// Whoever is told of slow steps, and asked before a package's own code runs at its install.
pub trait Person {
    fn tell(&self, news: &str);

    /// `None` if there is nobody to ask.
    fn allows(&self, need: &Need) -> Option<bool>;
}

/// What the store keeps of one server's code.
#[derive(Clone, Copy)]
pub struct OwnCode<'a> {
    pub store: &'a Store,
    pub server: &'a Server,
}

impl OwnCode<'_> {
    /// Has the files of its trees.
    pub fn folder(&self) -> PathBuf {
        self.store.home().join("code.d").join(self.server.id.as_str())
    }

    fn denied(&self) -> Result<Denied> {
        let unreadable = |error| LockError::Denied(Problem::of(&error, &Commands::default()));
        Ok(Policies::read(Some(self.store)).map_err(unreadable)?.denied())
    }

    fn home_of(&self, package: &PackageTree) -> PathBuf {
        installed::home_of(self.store, Some(&self.server.id), package)
    }

    /// `None` if the file is lost.
    pub fn tree_text(&self, package: &PackageTree) -> Option<String> {
        package.read_tree(&self.folder()).ok()
    }

    pub fn keep_tree_text(&self, package: &PackageTree, text: &str) -> Result<()> {
        disk::create_folder(&self.folder())?;
        Ok(disk::replace(&self.folder().join(package.tree_file()), text.as_bytes(), Keep::Durably)?)
    }

    /// The launch that runs this tree, which is installed if need be. It has none of the server's data yet.
    pub fn install(&self, request: &Request, code: &CodePin, person: &dyn Person) -> Result<CommandSpec> {
        let (package, home) = (&code.package, self.home_of(&code.package));
        let (claim, denied) = (claim(&home)?, self.denied()?);
        let mut is_lost = false;
        let mut tree =
            || self.tree_text(package).map_or_else(|| resolve_again(request, code, &mut is_lost), Ok);
        let folder = package.require_allowed(&denied, &request.target(), &mut tree).and_then(|()| {
            request.install(package, &home, || {
                person.tell(&format!("installing {} {}", package.name, package.version));
                tree()
            })
        });
        let folder = folder.map_err(|error| if is_lost { CodeError::TreeLost } else { error.into() })?;
        Ok(CommandSpec { claim: Some(Arc::new(claim)), ..request.launch(package, folder) })
    }

    /// The same for a tree that nobody has approved yet, which may turn out to need a build on this machine.
    pub fn install_new(
        &self,
        request: &Request,
        code: &mut CodePin,
        person: &dyn Person,
    ) -> Result<CommandSpec> {
        match self.install(request, code, person) {
            Err(CodeError::Install(LockError::NeedsScripts(reason))) => {
                require_build(person, reason)?;
                code.package.install_scripts = true;
                self.install(request, code, person)
            }
            outcome => outcome,
        }
    }

    /// The launch for a session, with the server's data beside the code.
    pub fn launch(&self, request: &Request, code: &CodePin, person: &dyn Person) -> Result<CommandSpec> {
        let spec = self.install(request, code, person)?;
        if let Some(folder) = &spec.code {
            self.bring_data(&code.package, folder, &request.cwd(), person)?;
        }
        Ok(spec)
    }
}

/// The text of a tree whose file is lost. The same question to the registry nearly always has the same answer.
fn resolve_again(
    request: &Request,
    code: &CodePin,
    is_lost: &mut bool,
) -> std::result::Result<String, LockError> {
    let PackageTree { version, install_scripts, tree, .. } = &code.package;
    let terms = Terms { before: Some(code.as_of), scripts: *install_scripts, version: Some(version) };
    let (package, text) = request.resolve(terms)?;
    *is_lost = package.tree != *tree;
    if *is_lost { Err(LockError::Altered(String::new())) } else { Ok(text) }
}

fn require_build(person: &dyn Person, reason: &'static str) -> Result<()> {
    match person.allows(&Need::Build(reason)) {
        Some(true) => Ok(()),
        _ => Err(CodeError::NeedsConsent(reason)),
    }
}

fn claim(home: &Path) -> Result<File> {
    disk::create_folder(home)?;
    let path = home.join(IN_USE);
    let file = disk::open(&path)?;
    FileExt::lock_shared(&file).map_err(LockError::io("lock", &path))?;
    Ok(file)
}

/// `None` while a session runs from the tree. No new one can start from it until the file is dropped.
fn claim_alone(home: &Path) -> Option<File> {
    disk::open(&home.join(IN_USE)).ok().filter(|file| FileExt::try_lock_exclusive(file).is_ok())
}

#[cfg(test)]
mod tests;
