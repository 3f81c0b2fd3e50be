//! Whether an entry's code is held by a person's own pin.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{ServerEntry, options_in_force, server_of, store_of};
use crate::base::text::{age, rfc3339, shorten};
use crate::base::variables::has_variable;
use crate::clients::{self, Config, Entry};
use crate::core::surface::CodePin;
use crate::launch::upstream::CommandSpec;
use crate::packages::{Request, fits};
use crate::store::{Pin, Server, Store};
use crate::trust::code_pin::{CodeError, Notes, OwnCode, Wanted};

#[derive(Clone, Default)]
pub enum CodeStanding {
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
    checked: Option<Timestamp>,
    /// What it then called this one.
    warning: Option<String>,
}

/// Why an entry does not run the tree that its pin has.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Unused {
    Bypassed,
    OtherVersion,
}

impl Unused {
    pub fn text(self) -> &'static str {
        match self {
            Self::Bypassed => "an entry runs without pin-code",
            Self::OtherVersion => "an entry asks for another version",
        }
    }
}

impl PinnedCode {
    fn new(code: &CodePin, notes: &Notes) -> Self {
        let warning = notes.warnings.get(&code.package.version).cloned();
        Self { code: code.clone(), checked: notes.checked, warning }
    }

    pub fn in_pin(store: &Store, pin: &Pin) -> Option<Self> {
        let code = pin.trust().code.as_ref()?;
        Some(Self::new(code, &OwnCode { store, server: pin.server() }.notes().unwrap_or_default()))
    }

    /// Going by every config that is known.
    pub fn unused(&self, store: &Store, server: &Server) -> Option<Unused> {
        let locations = [clients::all_locations(), clients::history::locations(store).unwrap_or_default()];
        let configs: Vec<_> = locations.iter().flatten().filter_map(|it| Config::read(it).ok()).collect();
        let judge = |config: &Config, entry: &Entry| {
            let target = entry.target()?;
            let Some(wrapper) = entry.wrapper() else {
                let is_same = server.name.as_ref() == Some(&entry.name) && self.code.is_for(&target.launch());
                return is_same.then_some(Unused::Bypassed);
            };
            if server_of(entry).id != server.id || store_of(&wrapper, store).home() != store.home() {
                return None;
            }
            let options = options_in_force(&config.location, entry, &wrapper, store).ok()?.options;
            if !options.pin_code || options.lock.is_some() {
                return options.lock.is_none().then_some(Unused::Bypassed);
            }
            let request = Request::of(&spec_of(target.command())).ok()??;
            let is_certain = !request.packages().iter().any(|it| has_variable(&it.spec));
            (is_certain && !fits(&request, &self.code.package)).then_some(Unused::OtherVersion)
        };
        configs.iter().flat_map(|it| it.entries().iter().filter_map(move |entry| judge(it, entry))).min()
    }

    pub fn summary(&self) -> String {
        let checked = self.checked.map_or("unchecked".into(), |time| format!("checked {} ago", age(time)));
        let warning = self.warning.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        format!("{}{warning}, upgrades {checked}", shorten(&self.code.package.version, 40))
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

impl CodeStanding {
    pub fn pinned(&self) -> Option<&PinnedCode> {
        if let Self::Pinned(pinned) = self { Some(pinned) } else { None }
    }
}

fn spec_of(command: &[String]) -> CommandSpec {
    CommandSpec::new(command.iter().map(Into::into).collect())
}

/// Sets the entry's standing. The error is why it does not run from a pinned tree although the option is on.
pub fn check_code(it: &mut ServerEntry, store: &Store, pin: Option<&Pin>) -> Result<(), CodeError> {
    let Some(options) = it.options().filter(|options| options.pin_code).cloned() else { return Ok(()) };
    let spec = spec_of(it.command());
    let wanted = Wanted { spec: &spec, options: &options, cooldown: None };
    // Only the client can tell which package that is.
    if it.own_packages().iter().any(|package| has_variable(&package.spec)) {
        return Ok(());
    }
    let (launch, request) = (wanted.launch(), wanted.request());
    if matches!(request, Ok(None)) {
        return Ok(());
    }
    let notes = OwnCode { store, server: &it.server() }.notes()?;
    let standing = |code| CodeStanding::Pinned(Box::new(PinnedCode::new(code, &notes)));
    if let Some(code) = pin.and_then(|pin| pin.code_for(&launch)) {
        it.code = standing(code);
        let does_fit = request?.is_some_and(|request| fits(&request, &code.package));
        return if does_fit { Ok(()) } else { Err(CodeError::OtherVersion) };
    }
    let request = request?;
    if let Some(obstacle) = &notes.obstacle {
        return Err(CodeError::Unpinnable(obstacle.clone()));
    }
    let first =
        notes.code_for(pin, &launch).filter(|code| request.is_some_and(|it| fits(&it, &code.package)));
    // A pin that has not taken its first tree is waiting for a start or a review.
    it.code = first.filter(|_| pin.is_none()).map_or(CodeStanding::Pending, standing);
    notes
        .failure
        .clone()
        .filter(|_| first.is_none())
        .map_or(Ok(()), |cause| Err(CodeError::NotInstalled(cause)))
}
