//! What is approved for one server, and the file that holds it.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::error::Result;
use super::event::Bulk;
use super::{LogTime, Server, ServerId, StoreError, WholeEntry, other_mcp_pin, require_known_version};
use crate::base::text::readable_json;
use crate::core::surface::{Approved, Client, CodePin, Digest, Kind, Launch, Set, Surface, Varying};

/// That of a pin file, and of each log entry that holds a pin or a change. Earlier ones only lack members.
pub const VERSION: u64 = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    /// Who was shown this surface.
    pub client: Client,
    pub surface: Surface,
}

/// Everything that is approved for a server. One log entry carries all of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    pub launches: Vec<Launch>,
    pub variants: Vec<Variant>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub varying: Vec<Varying>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<CodePin>,
}

impl Trust {
    /// `None` if there is no variant.
    pub fn approved(&self) -> Option<Approved> {
        let approved = Approved::new(self.variants.iter().map(|variant| variant.surface.clone()).collect());
        approved.map(|approved| approved.with_varying(&self.varying))
    }

    /// A definition that comes back under the same name is read afresh.
    pub(super) fn drop_marks_on_what_is_gone(&mut self) {
        let has = |kind, name: &str| self.variants.iter().any(|it| it.surface[kind].has_name(name));
        self.varying
            .retain(|Varying { field, .. }| field.kind.is_none_or(|kind: Kind| has(kind, &field.name)));
    }

    /// Gives each variant those of the bodies or pages that it has a prompt or a tool for.
    pub(super) fn put_content(&mut self, kind: Kind, content: &Set) {
        for surface in self.variants.iter_mut().map(|it| &mut it.surface) {
            let own =
                content.iter().filter(|it| kind != Kind::Body || surface[Kind::Prompt].has_name(it.name()));
            surface[kind] = surface[kind].overlaid(&own.cloned().collect());
            surface.drop_pages_that_no_tool_names();
        }
    }

    pub fn digest(&self, server: &Server) -> Digest {
        let variant =
            |variant: &Variant| json!({ "client": variant.client, "surface": variant.surface.digest() });
        let variants: Vec<_> = self.variants.iter().map(variant).collect();
        let mut summary =
            json!({ "id": server.id, "name": server.name, "launches": self.launches, "variants": variants });
        if !self.varying.is_empty() {
            summary["varying"] = json!(self.varying);
        }
        if let Some(code) = &self.code {
            summary["code"] = json!(code);
        }
        Digest::of_json(&summary)
    }
}

/// The log entry that approved a pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    pub seq: u64,
    pub hash: Digest,
    #[serde(serialize_with = "as_in_the_log")]
    pub time: Timestamp,
}

fn as_in_the_log<S: serde::Serializer>(time: &Timestamp, to: S) -> std::result::Result<S::Ok, S::Error> {
    LogTime(*time).serialize(to)
}

/// Made only from a log entry or a pin file, so a pin cannot be written before its entry exists.
#[derive(Clone, Debug)]
pub struct Pin {
    server: Server,
    trust: Trust,
    digest: Digest,
    approved: Approved,
    approval: Approval,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PinFile {
    version: u64,
    id: ServerId,
    name: Option<String>,
    entry: Approval,
    trust: Digest,
    pin: Trust,
}

impl Pin {
    fn checked(server: Server, trust: Trust, digest: Digest, approval: Approval) -> Option<Self> {
        let approved = trust.approved()?;
        (trust.digest(&server) == digest).then_some(Self { server, trust, digest, approved, approval })
    }

    pub fn from_entry(entry: &WholeEntry) -> Option<Self> {
        let (digest, server) = (entry.event.trusted()?.trust, entry.server.clone()?);
        let approval = Approval { seq: entry.place.seq, hash: entry.place.hash, time: entry.time };
        Self::checked(server, entry.bulk(Bulk::Pin)?, digest, approval)
    }

    /// Reads a pin file and checks it against itself.
    pub fn from_file(bytes: &[u8], path: &Path) -> Result<Self> {
        let file = serde_json::from_slice::<PinFile>(bytes);
        if !file.as_ref().is_ok_and(|file| file.version <= VERSION) {
            require_known_version(bytes, VERSION, path)?;
            if other_mcp_pin::is_its_pin(bytes) {
                return Err(StoreError::NamesakesPin(path.into()));
            }
        }
        let file = file.map_err(|error| {
            let cause =
                if error.is_data() { "the pin was edited or is incomplete" } else { "the pin is not JSON" };
            StoreError::damaged(path, Some(error.line() as u64), cause)
        })?;
        Self::checked(Server { id: file.id, name: file.name }, file.pin, file.trust, file.entry)
            .ok_or_else(|| StoreError::damaged(path, None, "the pin does not match its digest"))
    }

    pub(super) fn to_file(&self) -> String {
        readable_json(&PinFile {
            version: VERSION,
            id: self.server.id.clone(),
            name: self.server.name.clone(),
            entry: self.approval,
            trust: self.digest,
            pin: self.trust.clone(),
        })
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    pub fn trust(&self) -> &Trust {
        &self.trust
    }

    /// The tree that this launch has to run from, if there is one.
    pub fn code_for(&self, launch: &Launch) -> Option<&CodePin> {
        self.trust.code.as_ref().filter(|code| code.is_for(launch))
    }

    /// Whether it has another tree in the place of the one that is `running`.
    pub fn replaces(&self, running: Option<&CodePin>) -> bool {
        let both = self.trust.code.as_ref().zip(running);
        both.is_some_and(|(pinned, running)| !pinned.package.installs_as(&running.package))
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn approved(&self) -> &Approved {
        &self.approved
    }

    /// A line for each thing that is approved and yet held to no text.
    pub fn not_pinned(&self, pins_prompts: bool) -> BTreeSet<String> {
        let why = if pins_prompts {
            "which are pinned when you first use them"
        } else {
            "because pin-prompts is off"
        };
        &self.approved.not_pinned(pins_prompts, why)
            | &self.approved.pages_not_pinned("until each is first shown")
    }

    pub fn approval(&self) -> Approval {
        self.approval
    }
}
