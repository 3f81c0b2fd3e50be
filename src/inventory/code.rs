//! Whether an entry's code is held by a person's own pin.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::ServerEntry;
use crate::clients::variables::has_variable;
use crate::codepin::{CodeError, OwnCode, Wanted, fits};
use crate::store::{Pin, Store};
use crate::surface::CodePin;
use crate::text::{age, rfc3339, shorten};
use crate::upstream::CommandSpec;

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
    pub checked: Option<Timestamp>,
}

impl PinnedCode {
    pub fn in_pin(store: &Store, pin: &Pin) -> Option<Self> {
        let checked = || OwnCode { store, server: pin.server() }.notes().ok()?.checked;
        Some(Self { code: pin.trust().code.clone()?, checked: checked() })
    }

    pub fn summary(&self) -> String {
        let checked =
            self.checked.map_or("never checked".into(), |time| format!("checked {} ago", age(time)));
        format!("{}, {checked}", shorten(&self.code.package.version, 40))
    }

    pub fn to_json(&self) -> Value {
        let package = &self.code.package;
        json!({
            "package": package.name,
            "version": package.version,
            "tree": package.tree,
            "installScripts": package.install_scripts,
            "checkedAt": self.checked.map(rfc3339),
        })
    }
}

impl CodeStanding {
    pub fn pinned(&self) -> Option<&PinnedCode> {
        if let Self::Pinned(pinned) = self { Some(pinned) } else { None }
    }
}

/// Sets the entry's standing. The error is why it does not run from a pinned tree although the option is on.
pub fn check_code(it: &mut ServerEntry, store: &Store, pin: Option<&Pin>) -> Result<(), CodeError> {
    let Some(options) = it.options().filter(|options| options.pin_code) else { return Ok(()) };
    let spec = CommandSpec::new(it.command().iter().map(Into::into).collect());
    let wanted = Wanted { spec: &spec, secrets: &options.secret, cooldown: None };
    // Only the client can tell which package that is.
    if it.packages().iter().any(|package| has_variable(&package.spec)) {
        return Ok(());
    }
    let Some(request) = wanted.request()? else { return Ok(()) };
    let notes = OwnCode { store, server: &it.server() }.notes()?;
    let Some(code) = notes.code_for(pin, &wanted.launch()) else {
        if let Some(obstacle) = notes.obstacle {
            return Err(CodeError::Unpinnable(obstacle));
        }
        it.code = CodeStanding::Pending;
        return Ok(());
    };
    it.code = CodeStanding::Pinned(Box::new(PinnedCode { code: code.clone(), checked: notes.checked }));
    match (fits(&request, &code.package), pin.and_then(|pin| pin.trust().code.as_ref())) {
        (true, _) => {}
        (false, Some(_)) => return Err(CodeError::OtherVersion),
        (false, None) => it.code = CodeStanding::Pending,
    }
    Ok(())
}
