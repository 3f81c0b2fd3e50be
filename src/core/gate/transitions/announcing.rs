//! Tells the client when what it is served has changed.

use crate::core::change::Clearance;
use crate::core::gate::data::pause::on_subscription;
use crate::core::gate::data::view::View;
use crate::core::gate::{Action, Gate};
use crate::core::surface::{Disabled, Kind};
use crate::core::wire::Message;

impl Gate {
    pub(super) fn view<'a>(&'a self, clearance: &'a Clearance) -> View<'a> {
        View { clearance, disabled: &self.disabled, config: &self.config }
    }

    pub(super) fn disable(&mut self, disabled: Disabled) {
        let former = std::mem::replace(&mut self.disabled, disabled);
        if let Some((clearance, conversation)) = self.clearance().zip(self.state.conversation()) {
            let changed =
                View { disabled: &former, ..self.view(clearance) }.differences(&self.view(clearance));
            self.announce(conversation.has_handshake(), changed);
        } else if former != self.disabled {
            self.announce_in_pause();
        }
    }

    pub(super) fn announce(&mut self, has_handshake: bool, kinds: Vec<Kind>) {
        // Skills are resources, and are announced as those are.
        for kind in
            Kind::CORE.into_iter().filter(|it| kinds.iter().any(|kind| kind.capability() == it.capability()))
        {
            if has_handshake {
                self.actions.push(Action::ToClient(Message::notification(kind.changed_method(), None)));
                continue;
            }
            // With no handshake a client hears only of what it subscribed to.
            for id in self.requests.listening_for(kind) {
                let params = on_subscription(&id);
                let announcement = Message::notification(kind.changed_method(), Some(&params));
                self.actions.push(Action::ToClient(announcement));
            }
        }
    }
}
