//! One server's upgrade: resolve, show, try, show again, and ask.

use std::path::Path;

use jiff::Timestamp;

use super::trial::Trial;
use super::{Args, approve, shown};
use crate::cli::code_pins::{Asker, Configured};
use crate::cli::console;
use crate::core::surface::CodePin;
use crate::ops::{Context, Error};
use crate::packages::{Need, Person, Release, Request, fits, swapped};
use crate::store::{Move, OTHER_LAUNCH, Pin};
use crate::trust::code_pin::{CodeError, Offer, Outlook, OwnCode, Wanted};

struct Upgrade<'a> {
    context: &'a Context,
    args: &'a Args,
    configured: &'a Configured,
    /// The file with the entry that bounds the upgrade.
    config: &'a Path,
    own: OwnCode<'a>,
    request: Request,
    current: CodePin,
    /// Its end, by the stricter of --cooldown and the installer's own settings.
    cooldown: Timestamp,
}

pub fn run(context: &Context, args: &Args, configured: &Configured) -> Result<(), Error> {
    let (store, server) = (&context.store, &configured.server);
    let (own, mut pin) = (OwnCode { store, server }, store.read(|now| now.pin(&server.id))?);
    let is_approved = |launch: &_| pin.as_ref().is_none_or(|pin| pin.trust().launches.contains(launch));
    let has_code = |launch: &_| {
        pin.as_ref().is_none_or(|pin| pin.trust().code.is_none() || pin.code_for(launch).is_some())
    };
    let start = configured.leading(|launch| is_approved(launch) && has_code(launch));
    if !is_approved(&start.launch()) {
        let next = format!("start it in its client, then {}", context.commands.run_review(server.handle()));
        return Err(Error::new(OTHER_LAUNCH, next));
    }
    let wanted = Wanted { cooldown: Some(args.cooldown), ..start.wanted()? };
    let tree = match pin.as_ref().and_then(|pin| pin.code_for(&start.launch())) {
        Some(code) => wanted.request()?.map(|request| (request.with_main(&code.package.name), code.clone())),
        // Its runner would have run a first tree's scripts.
        None => {
            let asker =
                Asker { server: server.handle(), is_allowed: args.yes || args.allow_scripts, may_ask: true };
            own.tree_for(&wanted, &mut pin, &asker)?.map(|chosen| (chosen.request, chosen.code))
        }
    };
    // Its trial could show other definitions, and the approval would end that review unseen.
    let waiting = store.read(|now| now.waiting(server))?.filter(|it| it.seen.is_some());
    if waiting.is_some() && pin.as_ref().is_some_and(|pin| pin.trust().code.is_none()) {
        return Err(Error::new(
            "a change waits, and its code is not pinned until that is settled",
            context.commands.run_review(server.handle()),
        ));
    }
    let Some((request, current)) = tree else { return Ok(()) };
    let cooldown = request.cooldown(args.cooldown).map_err(CodeError::from)?;
    Upgrade { context, args, configured, config: &start.config, own, request, current, cooldown }
        .run(pin.as_ref())
}

impl Upgrade<'_> {
    /// `--yes` stands for the answer that was given before. A release that brings new scripts is not covered by it.
    fn asker(&self, scripted: &[String]) -> Asker<'_> {
        let was_allowed = self.current.package.install_scripts && !self.has_new(scripted);
        let is_allowed = self.args.allow_scripts || (self.args.yes && was_allowed);
        Asker { server: self.own.server.handle(), is_allowed, may_ask: !self.args.yes }
    }

    fn has_new(&self, scripted: &[String]) -> bool {
        scripted.iter().any(|name| !self.current.scripted.contains(name))
    }

    fn run(&self, pin: Option<&Pin>) -> Result<(), Error> {
        let Self { own, request, current, .. } = self;
        let outlook = Outlook::of(request, current)?;
        let offer = outlook.offer(*own, request, current, self.cooldown, &self.asker(&[]))?;
        own.note_check(&outlook)?;
        let is_unpinned = pin.is_some_and(|pin| pin.trust().code.is_none());
        let Some(Offer { mut code, tree, release }) = offer.or_else(|| self.same_tree(&outlook, is_unpinned))
        else {
            own.install(request, current, &self.asker(&[]))?;
            return self.say_up_to_date(&outlook);
        };
        let before = own.tree_text(&current.package).map(|text| current.package.contents(&text));
        let after = code.package.contents(&tree);
        let why_lowered = |before| request.why_lowered(&code.package.name, before, &after, self.cooldown);
        let lowered = before.as_ref().map(why_lowered).unwrap_or_default();
        console::print(|page| {
            shown::write_versions(
                page,
                own.server,
                (current, outlook.current.as_ref()),
                (&code, release.as_ref()),
            );
            outlook.beyond(&code.package).iter().for_each(|newest| page.say(self.held_back(newest)));
            before
                .iter()
                .for_each(|before| shown::write_dependencies(page, &code.package.name, before, &after));
            lowered.iter().for_each(|why| page.say(why));
        })?;
        self.require_same_origin(&code)?;
        if let Some(release) = before.as_ref().and_then(|before| swapped(before, &after)) {
            let cause = format!("the registry now serves other bytes for {release} than were pinned");
            return Err(Error::new(
                cause,
                "find out why; to accept it, forget the server with `mcp-pin forget`",
            ));
        }
        self.require_every_entry_to_fit(&code)?;
        code.package.install_scripts = self.runs_scripts(&code)?;
        own.keep_tree_text(&code.package, &tree)?;
        // While this is held, no other command cleans the tree up.
        let installed = own.install_new(request, &mut code, &self.asker(&[]))?;
        let version = code.package.version.clone();
        let is_taken = match pin {
            Some(pin) => self.review(pin, code, &installed.code.clone().unwrap_or_default())?,
            None => self.replace_first(code)?,
        };
        if is_taken {
            console::say(format!("{} runs {version} from its next start.", own.server))
        } else {
            Ok(())
        }
    }

    /// The tree that runs, if the pin lacks it, or for a person who now allows the scripts that were declined.
    fn same_tree(&self, outlook: &Outlook, is_unpinned: bool) -> Option<Offer> {
        let is_wanted =
            is_unpinned || (self.args.allow_scripts && !self.current.skipped_scripts().is_empty());
        let tree = self.own.tree_text(&self.current.package).filter(|_| is_wanted)?;
        Some(Offer { code: self.current.clone(), tree, release: outlook.current.clone() })
    }

    fn say_up_to_date(&self, outlook: &Outlook) -> Result<(), Error> {
        let version = &self.current.package.version;
        let (server, dated) = (self.own.server, shown::dated(version, outlook.current.as_ref()));
        let sentences = match outlook.beyond(&self.current.package) {
            None => format!("{server} is up to date at {dated}."),
            Some(newest) if newest.published > Some(self.cooldown) && self.request.main().floats() => {
                format!("{server} is up to date at {dated}. {}", self.held_back(newest))
            }
            Some(newest) => format!("{server} stays at {dated}. {}", self.held_back(newest)),
        };
        console::print(|page| {
            page.say(sentences);
            shown::warning(outlook.current.as_ref()).iter().for_each(|text| shown::write_warning(page, text));
        })
    }

    fn held_back(&self, newest: &Release) -> String {
        shown::held_back(newest, self.cooldown, self.request.main(), self.config)
    }

    /// A client can have registry settings in its environment that this terminal lacks.
    fn require_same_origin(&self, new: &CodePin) -> Result<(), Error> {
        let Some((old, new)) =
            self.current.origin.as_ref().zip(new.origin.as_ref()).filter(|(old, new)| old != new)
        else {
            return Ok(());
        };
        let cause = format!("it was pinned from {old}, and would now come from {new}");
        if !self.args.yes {
            console::print(|page| shown::write_warning(page, &cause))?;
            if console::agrees("A package of the same name there can be a stranger's. Go on? [y/N]")? {
                return Ok(());
            }
        }
        Err(Error::new(
            cause,
            "name its registry in its entry; if it has really moved, run this without --yes and agree",
        ))
    }

    fn require_every_entry_to_fit(&self, new: &CodePin) -> Result<(), Error> {
        let mut same_package = self.configured.starts.iter().filter(|start| new.is_for(&start.launch()));
        match same_package.find(|it| it.request().is_some_and(|it| !fits(&it, &new.package))) {
            Some(other) => Err(Error::new(
                format!(
                    "its entries ask for different versions; the one in {} would be held",
                    other.config.display()
                ),
                "make them agree, or give each a --name of its own",
            )),
            None => Ok(()),
        }
    }

    fn runs_scripts(&self, new: &CodePin) -> Result<bool, Error> {
        let were_declined =
            !self.current.package.install_scripts && !self.has_new(&new.scripted) && !self.args.allow_scripts;
        if new.skipped_scripts().is_empty()
            || were_declined
            || self.request.forbids_scripts().map_err(CodeError::from)?
        {
            return Ok(new.package.install_scripts);
        }
        let answer = self.asker(&new.scripted).allows(&Need::Scripts(&new.scripted));
        Ok(answer.ok_or(CodeError::NeedsConsent("it has new install scripts".into()))?)
    }

    fn review(&self, pin: &Pin, code: CodePin, tree: &Path) -> Result<bool, Error> {
        let Self { context, args, own, .. } = *self;
        let mut sightings = Vec::new();
        let is_new_code = pin.trust().code.as_ref().is_none_or(|it| !it.package.installs_as(&code.package));
        for start in self.configured.starts.iter().filter(|it| is_new_code && code.is_for(&it.launch())) {
            sightings.extend(Trial { args, own, start, pin, code: &code }.list()?);
        }
        let data = own.data(&code.package).preview(tree)?;
        shown::show_with_waiting_change(own.store, own.server, |page| {
            shown::write_definitions(page, pin.approved(), sightings.iter().map(|it| &it.surface));
            shown::write_data(page, &data);
        })?;
        let question = format!("Upgrade {}? [y/N]", own.server.handle());
        approve(context, args, pin, Move::forward(pin, code, &sightings), &question)
    }

    /// With no pin there is nothing to compare with. Its next start is a first use, as it would have been.
    fn replace_first(&self, code: CodePin) -> Result<bool, Error> {
        console::say(
            "It has never started under mcp-pin, so there are no definitions to compare, and --back cannot undo this.",
        )?;
        let is_taken =
            self.args.yes || console::agrees(&format!("Upgrade {}? [y/N]", self.own.server.handle()))?;
        if is_taken {
            self.own.note(|notes| notes.first = Some(code))?;
        }
        Ok(is_taken)
    }
}
