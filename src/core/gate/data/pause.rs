//! What the gate answers in the place of a paused server: approved definitions, and words of its own.

use serde_json::{Value, json};

use super::answers::Greeting;
use super::config::GateConfig;
use super::conversation::{Conversation, SettingChange};
use super::refusal::Refusal;
use super::view::with_reminder;
use crate::core::surface::{Definition, Disabled, Kind, Surface};
use crate::core::wire::protocol::{
    HANDSHAKE_REVISION, SERVER_INFO, client_meta, is_revision, stated_revision,
};
use crate::core::wire::{Id, Message, members};

pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// Whether a request with this method gets a result during a pause. A client that cannot connect or list gives
/// the server up, and would not notice the end of the pause.
pub fn is_answered_in_pause(method: &str) -> bool {
    const KEEPS_CONNECTED: [&str; 8] = [
        "initialize",
        "server/discover",
        "ping",
        "resources/list",
        "logging/setLevel",
        "resources/subscribe",
        "resources/unsubscribe",
        "subscriptions/listen",
    ];
    KEEPS_CONNECTED.contains(&method) || Kind::LISTED.iter().any(|kind| kind.list_method() == method)
}

/// The params of a notification that belongs to a subscription.
pub fn on_subscription(id: &Id) -> Value {
    json!({ "_meta": { SUBSCRIPTION_ID: id.to_value() } })
}

/// The subscription that this message acknowledges.
pub fn acknowledged_by(message: &Message) -> Option<Id> {
    let meta = (message.method() == Some(ACKNOWLEDGED)).then(|| members::find(message.body(), "_meta"))??;
    Id::from_json(members::find(meta, SUBSCRIPTION_ID)?)
}

#[derive(Clone)]
pub struct Pause {
    pub refusal: Refusal,
    /// If not, its change was rejected. A later approval still ends the pause.
    pub can_be_approved: bool,
    /// What the client is shown meanwhile.
    pub approved: Surface,
    /// `None` until the client has been greeted.
    pub conversation: Option<Conversation>,
}

impl Pause {
    pub fn result_for(
        &mut self,
        request: &Message,
        config: &GateConfig,
        disabled: &Disabled,
    ) -> Option<Value> {
        let method = request.method().filter(|method| is_answered_in_pause(method))?;
        if method == "initialize" {
            return Some(self.handshake(request, config));
        }
        let meta = client_meta(request);
        let is_stateless = self.conversation.as_ref().map(|it| !it.has_handshake());
        // Most servers need a handshake, and a client whose probe is declined goes on to one.
        if method == "server/discover" && !is_stateless.unwrap_or(config.expects_stateless) {
            return None;
        }
        if meta.is_some() || method == "server/discover" {
            let opened = || Conversation::stateless(None, Greeting::default());
            self.conversation.get_or_insert_with(opened).adopt(meta.clone());
        }
        let listed = Kind::LISTED.into_iter().find(|kind| kind.list_method() == method);
        let mut result = match (method, listed) {
            ("server/discover", _) => self.discovery(meta.as_ref(), config)?,
            ("resources/list", _) => json!({ "resources": [] }),
            // A cursor is the stopped server's.
            (_, Some(kind)) if members::find(request.body(), "cursor").is_some() => {
                json!({ kind.member(): [] })
            }
            (_, Some(kind)) => json!({ kind.member(): self.listing(kind, config, disabled) }),
            _ => {
                let setup = self.conversation.as_mut().and_then(Conversation::setup);
                setup.zip(SettingChange::of(request)).into_iter().for_each(|(setup, it)| setup.adjust(it));
                json!({})
            }
        };
        if meta.is_some() {
            result["resultType"] = "complete".into();
            if method.ends_with("/list") || method == "server/discover" {
                // A cached answer would outlast the approval.
                (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
            }
        }
        Some(result)
    }

    fn listing(&self, kind: Kind, config: &GateConfig, disabled: &Disabled) -> Vec<Value> {
        let is_shown = |item: &&Definition| {
            config.scope.includes(kind, item.name()) && !disabled.covers(kind, item.name())
        };
        self.approved[kind].iter().filter(is_shown).map(Definition::value).collect()
    }

    fn handshake(&mut self, request: &Message, config: &GateConfig) -> Value {
        let greeting = self.conversation.take().map(|it| it.greeting).unwrap_or_default();
        let asked = members::find_text(request.body(), "protocolVersion");
        let asked = asked.filter(|it| is_revision(it) && it.as_str() <= HANDSHAKE_REVISION);
        let revision = greeting.agreed_revision.clone().or(asked).unwrap_or(HANDSHAKE_REVISION.into());
        let conversation = Conversation::after_handshake(request.clone(), greeting);
        let mut result = self.greeting(&conversation, config);
        (result["protocolVersion"], result["serverInfo"]) = (revision.into(), server_info(config));
        self.conversation = Some(conversation);
        result
    }

    fn discovery(&self, meta: Option<&Value>, config: &GateConfig) -> Option<Value> {
        let conversation = self.conversation.as_ref()?;
        let mut result = self.greeting(conversation, config);
        result["supportedVersions"] = match conversation.greeting.revisions.as_slice() {
            [] => json!(Vec::from_iter(meta.and_then(stated_revision))),
            named => json!(named),
        };
        result["_meta"] = json!({ SERVER_INFO: server_info(config) });
        Some(result)
    }

    /// What both generations' greetings have.
    fn greeting(&self, conversation: &Conversation, config: &GateConfig) -> Value {
        json!({
            "capabilities": conversation.greeting.plain_capabilities(&conversation.kinds_with(&self.approved)),
            "instructions": with_reminder(self.approved.instructions.clone(), config),
        })
    }
}

fn server_info(config: &GateConfig) -> Value {
    json!({ "name": config.label, "version": concat!("mcp-pin ", env!("CARGO_PKG_VERSION")) })
}
