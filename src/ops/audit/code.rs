//! Whether an entry's code is held by a person's own pin.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::base::text::{age, rfc3339, shorten};
use crate::clients::{self, Config, Entry};
use crate::core::surface::CodePin;
use crate::packages::{PackageRequest, fits};
use crate::store::{Pin, Server, Store};
use crate::trust::code_pin::{CodeError, PinnedPackages};
use crate::trust::news::NewsFile;
use crate::trust::{ResolvedServer, resolve_entry, server_of, store_of};

#[derive(Clone, Default)]
pub enum CodeStatus {
    /// The option is off, or this is no launch that it applies to.
    #[default]
    Unpinned,
    /// Its next start takes a first tree.
    Pending,
    Pinned(Box<PinnedCode>),
}

#[derive(Clone)]
pub struct PinnedCode {
    pub code: CodePin,
    /// When the registry was last asked for a newer release.
    pub checked: Option<Timestamp>,
    /// What it then called this one.
    warning: Option<String>,
}

/// Why an entry does not run the tree that its pin has.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum WhyTreeUnused {
    Bypassed,
    OtherVersion,
}

impl WhyTreeUnused {
    pub fn text(self) -> &'static str {
        match self {
            Self::Bypassed => "an entry runs without pin-code",
            Self::OtherVersion => "an entry asks for another version",
        }
    }
}

/// The clients' own, and all that `wrap` has edited. One that cannot be read is left out.
pub fn known_configs(store: &Store) -> Vec<Config> {
    let locations = [clients::all_locations(), clients::history::locations(store).unwrap_or_default()];
    locations.iter().flatten().filter_map(|it| Config::read(it).ok()).collect()
}

impl PinnedCode {
    fn new(packages: PinnedPackages, code: &CodePin) -> Self {
        let notes = packages.notes().unwrap_or_default();
        let news = NewsFile::of(packages.store, packages.server, &code.package).read().unwrap_or_default();
        let withdrawn = news.is_withdrawn.then(|| "withdrawn".into());
        let warning = withdrawn.or(notes.warnings.get(&code.package.version).cloned());
        Self { code: code.clone(), checked: notes.checked.max(news.checked), warning }
    }

    pub fn in_pin(store: &Store, pin: &Pin) -> Option<Self> {
        let code = pin.trust().code.as_ref()?;
        Some(Self::new(PinnedPackages { store, server: pin.server() }, code))
    }

    pub fn unused(&self, store: &Store, server: &Server, configs: &[Config]) -> Option<WhyTreeUnused> {
        let judge = |config: &Config, entry: &Entry| {
            let target = entry.target()?;
            if entry.wrapper().is_none() {
                let is_same = server.name.as_ref() == Some(&entry.name) && self.code.is_for(&target.launch());
                return is_same.then_some(WhyTreeUnused::Bypassed);
            }
            if server_of(entry).id != server.id || store_of(entry, store).home() != store.home() {
                return None;
            }
            let resolved =
                resolve_entry(store, &config.location, entry).ok().filter(|it| it.lock.is_none())?;
            if !resolved.options().pin_code {
                return Some(WhyTreeUnused::Bypassed);
            }
            let request = PackageRequest::of(resolved.wanted()?.spec).ok()??;
            (!fits(&request, &self.code.package)).then_some(WhyTreeUnused::OtherVersion)
        };
        configs.iter().flat_map(|it| it.entries().iter().filter_map(move |entry| judge(it, entry))).min()
    }

    /// With what its registry has said against it.
    pub fn version(&self) -> String {
        let warning = self.warning.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        format!("{}{warning}", shorten(&self.code.package.version, 40))
    }

    /// When the registry was last asked for a newer release.
    pub fn last_check(&self) -> String {
        self.checked.map_or("not checked yet".into(), |time| format!("checked {} ago", age(time)))
    }

    pub fn to_json(&self) -> Value {
        let package = &self.code.package;
        json!({
            "package": package.name,
            "version": package.version,
            "tree": package.tree,
            "installScripts": package.install_scripts,
            "checkedAt": self.checked.map(rfc3339),
            "warning": self.warning,
        })
    }
}

impl CodeStatus {
    pub fn pinned(&self) -> Option<&PinnedCode> {
        if let Self::Pinned(pinned) = self { Some(pinned) } else { None }
    }

    /// The error is why the last try at a first tree failed.
    pub(super) fn find(
        &mut self,
        server: &ResolvedServer,
        store: &Store,
        pin: Option<&Pin>,
    ) -> Result<(), CodeError> {
        let Some(wanted) = server.wanted().filter(|_| server.target.runs_package()) else { return Ok(()) };
        let packages = PinnedPackages { store, server: &server.server };
        let (launch, notes) = (server.target.launch(), packages.notes()?);
        let pinned = |code| Self::Pinned(Box::new(PinnedCode::new(packages, code)));
        if let Some(code) = pin.and_then(|pin| pin.code_for(&launch)) {
            *self = pinned(code);
            return Ok(());
        }
        let request = wanted.request()?;
        if let Some(obstacle) = &notes.obstacle {
            return Err(CodeError::Unpinnable(obstacle.clone()));
        }
        let first =
            notes.code_for(pin, &launch).filter(|code| request.is_some_and(|it| fits(&it, &code.package)));
        // A pin that has not taken its first tree is waiting for a start or a review.
        *self = first.filter(|_| pin.is_none()).map_or(Self::Pending, pinned);
        let failure = notes.failure.clone().filter(|_| first.is_none());
        failure.map_or(Ok(()), |cause| Err(CodeError::NotInstalled(cause)))
    }

    /// The proxy holds a server to the `deny` lists once more, when it knows its first tree or that it gets none.
    pub(super) fn require_allowed(&self, server: &ResolvedServer, store: &Store) -> Result<(), CodeError> {
        let tree = self
            .pinned()
            .map(|it| PinnedPackages { store, server: &server.server }.tree_file(&it.code.package));
        match self {
            Self::Pending => Ok(()),
            _ => Ok(server.denied.require_allowed(&server.target, tree.as_ref())?),
        }
    }
}
