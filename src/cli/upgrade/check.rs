//! `mcp-pin upgrade --check`: what is pinned and what is available. No package's code runs.

use serde_json::{Value, json};

use super::shown::{dated, held_back, warning, write_warning};
use super::{Args, problem_of};
use crate::base::advice::Problem;
use crate::base::text::{Page, Span, Style, rfc3339};
use crate::cli::code_pins::{Asker, Configured};
use crate::cli::console;
use crate::core::surface::CodePin;
use crate::ops::{Context, Error};
use crate::packages::Release;
use crate::store::Server;
use crate::trust::code_pin::{CodeError, Offer, Outlook, OwnCode};

/// As far as it could be told.
struct Checked<'a> {
    server: &'a Server,
    code: Option<CodePin>,
    outlook: Outlook,
    /// The inner `None` is for a tree that is up to date.
    offer: Option<Option<Offer>>,
    why_held_back: Option<String>,
    problem: Option<Problem>,
}

/// Says whether every server could be checked.
pub fn run(context: &Context, args: &Args, servers: &[Configured]) -> Result<bool, Error> {
    let all: Vec<_> = servers.iter().map(|configured| Checked::of(context, args, configured)).collect();
    if args.json {
        console::print_json(&all.iter().map(Checked::to_json).collect::<Value>())?;
    } else if !all.is_empty() {
        console::print(|page| write(page, context, &all))?;
    }
    let problems: Vec<_> = all.into_iter().filter_map(|it| it.problem).collect();
    console::report_problems(&problems);
    Ok(problems.is_empty())
}

fn write(page: &mut Page, context: &Context, all: &[Checked]) {
    let heading = ["SERVER", "CURRENT", "AVAILABLE", "HELD BACK"].map(|title| Style::Faint.of(title));
    page.table(&[heading.to_vec()].into_iter().chain(all.iter().map(Checked::row)).collect::<Vec<_>>());
    for it in all {
        if let Some(warning) = warning(it.outlook.current.as_ref()) {
            write_warning(page, &format!("{}: {warning}", it.server));
        }
    }
    for it in all {
        it.why_held_back.iter().for_each(|why| page.say(format!("{}: {why}", it.server)));
    }
    if all.iter().any(|it| matches!(it.offer, Some(Some(_)))) {
        page.say("To review what is available, and take it:");
        page.command(&context.commands.spell("upgrade"));
    }
}

impl<'a> Checked<'a> {
    fn of(context: &Context, args: &Args, configured: &'a Configured) -> Self {
        let server = &configured.server;
        let mut checked = Self {
            server,
            code: None,
            outlook: Outlook::default(),
            offer: None,
            why_held_back: None,
            problem: None,
        };
        checked.problem =
            checked.fill(context, args, configured).err().map(|it| problem_of(context, server, &it));
        checked
    }

    fn fill(&mut self, context: &Context, args: &Args, configured: &Configured) -> Result<(), Error> {
        let own = OwnCode { store: &context.store, server: self.server };
        let (pin, notes) = (context.store.read(|now| now.pin(&self.server.id))?, own.notes()?);
        let start = configured.leading(|launch| notes.code_for(pin.as_ref(), launch).is_some());
        self.code = notes.code_for(pin.as_ref(), &start.launch()).cloned();
        let Some(code) = &self.code else { return Ok(()) };
        let request =
            start.wanted()?.request()?.ok_or(CodeError::OtherVersion)?.with_main(&code.package.name);
        let cooldown = request.cooldown(args.cooldown).map_err(CodeError::from)?;
        self.outlook = Outlook::of(&request, code)?;
        let asker = Asker::about(self.server.handle());
        self.offer = match self.outlook.offer(own, &request, code, cooldown, &asker) {
            // It has said why. What is available cannot be told without a build.
            Err(CodeError::NeedsConsent(_)) => None,
            outcome => Some(outcome?),
        };
        self.why_held_back =
            self.held_back().map(|newest| held_back(newest, cooldown, request.main(), &start.config));
        Ok(own.note_check(&self.outlook)?)
    }

    /// The version that an upgrade would leave it at.
    fn available(&self) -> Option<(&str, Option<&Release>)> {
        Some(match self.offer.as_ref()? {
            Some(offer) => (&offer.code.package.version, offer.release.as_ref()),
            None => (&self.code.as_ref()?.package.version, self.outlook.current.as_ref()),
        })
    }

    fn held_back(&self) -> Option<&Release> {
        let offered = self.offer.as_ref().and_then(Option::as_ref).map(|it| &it.code);
        self.outlook.beyond(&offered.or(self.code.as_ref())?.package)
    }

    fn row(&self) -> Vec<Span> {
        let current = self.code.as_ref().map(|code| &code.package.version);
        let available = match (&self.offer, self.available()) {
            (Some(None), _) => Style::Plain.of("up to date"),
            (_, Some((version, _))) if current.is_some_and(|it| it == version) => {
                Style::Strong.of("newer dependencies")
            }
            (_, Some((version, release))) => Style::Strong.of(dated(version, release)),
            (_, None) => Style::Plain.of(if current.is_some() { "unknown" } else { "-" }),
        };
        vec![
            Style::Plain.of(self.server.handle()),
            Style::Plain
                .of(current.map_or("not pinned".into(), |it| dated(it, self.outlook.current.as_ref()))),
            available,
            Style::Plain.of(self.held_back().map_or("-".into(), |it| dated(&it.version, Some(it)))),
        ]
    }

    fn to_json(&self) -> Value {
        let published = |release: Option<&Release>| release?.published.map(rfc3339);
        let (package, current) =
            (self.code.as_ref().map(|code| &code.package), self.outlook.current.as_ref());
        let (available, newest) = (self.available(), self.outlook.newest.as_ref());
        json!({
            "id": self.server.id,
            "name": self.server.name,
            "package": package.map(|it| &it.name),
            "current": package.map(|it| &it.version),
            "currentPublished": published(current),
            "warning": current.map(|it| &it.warning),
            "available": available.map(|(version, _)| version),
            "availablePublished": published(available.and_then(|(_, release)| release)),
            "upToDate": self.offer.as_ref().map(Option::is_none),
            "newest": newest.map(|it| &it.version),
            "newestPublished": published(newest),
            "error": self.problem.as_ref().map(|it| &it.cause),
        })
    }
}
