//! `mcp-pin review`

use std::slice;

use serde_json::{Value, json};

use super::prompt::{self, Key, NO};
use super::{Outcome, agent, approve, console, pager, reject, unprotected};
use crate::base::advice::Problem;
use crate::base::audience::Audience;
use crate::base::exit;
use crate::base::text::{Page, Style, count, quoted, rfc3339, when};
use crate::ops::audit::{SandboxDenial, sandbox_denials};
use crate::ops::watch::NewsOfServer;
use crate::ops::{Context, Error};
use crate::store::{
    ApproveOptions, Change, Explanation, FailureCause, LastFailure, Server, StoreError, is_recent,
};
use crate::trust::review::{Asked, Review, write_overview};

#[derive(clap::Args)]
pub struct Args {
    /// A name, an id or the start of an id [default: every server]
    server: Option<String>,
    /// Print JSON, and ask nothing
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Outcome {
    let mut troubles = context.store.read(|now| Ok(now.troubles()))?;
    // One that was refused at its first start is known by nothing else.
    let refused = |typed: &str| troubles.iter().map(|(it, _)| it).find(|it| it.handle() == typed).cloned();
    let server =
        args.server.map(|typed| refused(&typed).map_or_else(|| context.server(&typed), Ok)).transpose()?;
    let changes: Vec<Change> = match &server {
        Some(server) => context.store.read(|now| now.waiting(server))?.into_iter().collect(),
        None => context.for_each_server(|now, server| now.waiting(server))?.into_iter().flatten().collect(),
    };
    let reviews = changes.iter().map(|change| Review::with_history(change, &context.store));
    let mut reviews = reviews.collect::<Result<Vec<_>, _>>()?;
    let mut denied = sandbox_denials(context);
    denied.retain(|it| server.as_ref().map_or(is_recent(it.time), |only| only.id == it.server.id));
    if args.json {
        let mut reviews = reviews.iter().map(|it| it.to_json(context.audience));
        console::print_json(&match server {
            Some(server) => {
                let mut review = reviews.next().unwrap_or_else(|| Review::nothing_to_json(&server));
                troubles.retain(|(it, _)| it.id == server.id);
                review["refusal"] = refusal_to_json(context, &troubles)?;
                review["sandboxDenied"] = denied.iter().map(SandboxDenial::to_json).collect();
                review
            }
            None => reviews.collect::<Value>(),
        })?;
        return Ok(exit::OK);
    }
    reviews.sort_by_key(|review| (!review.is_alarming(), review.is_routine(), !review.has_signal()));
    let mut all_took_effect = true;
    if reviews.is_empty() {
        let nothing = |it: &Server| format!("No change waits for {it}.");
        console::say(server.as_ref().map_or("No change waits for review.".into(), nothing))?;
    } else if context.audience == Audience::Agent {
        console::print(|page| write_for_an_agent(page, context, &reviews))?;
    } else if console::is_attended() {
        all_took_effect = ask_about_all(context, &reviews)?;
    } else {
        console::print(|page| {
            write_overview(page, &reviews);
            for review in &reviews {
                page.blank();
                review.write(page, &context.commands);
            }
        })?;
    }
    write_rejected(context, server.as_ref(), &changes)?;
    troubles.retain(|(it, trouble)| server.as_ref().map_or(trouble.is_news(), |only| only.id == it.id));
    write_troubles(context, &troubles)?;
    console::print(|page| SandboxDenial::write_all(page, &denied))?;
    let mut news = NewsOfServer::all(context);
    news.retain(|it| server.as_ref().is_none_or(|only| only.id == it.server.id));
    console::print(|page| news.iter().for_each(|it| write_news(page, context, it)))?;
    unprotected::write(context, server.is_some() || !reviews.is_empty())?;
    Ok(if all_took_effect { exit::OK } else { exit::FAILURE })
}

/// A server that has just been `shown` needs no reminder.
fn write_rejected(context: &Context, only: Option<&Server>, shown: &[Change]) -> Result<(), Error> {
    let mut servers = match only {
        Some(server) => vec![context.store.read(|now| now.status(server))?],
        None => {
            context.store.read(|now| Ok(now.servers()?.iter().flat_map(|it| now.status(it)).collect()))?
        }
    };
    servers.retain(|it| shown.iter().all(|change| change.server.id != it.server.id));
    console::print(|page| {
        for status in &servers {
            if let Some(time) = context.store.rejected_at(status) {
                page.say(format!(
                    "You rejected the change to {} at {}. Its calls are refused until its approved version is back.",
                    status.server,
                    when(time)
                ));
            }
        }
    })
}

fn write_news(page: &mut Page, Context { commands, .. }: &Context, said: &NewsOfServer) {
    let waiting = said.waiting_upgrade().map(|cause| Problem::new(cause, said.upgrade_step(commands)));
    let problems =
        Vec::from_iter([said.advisories(commands), said.withdrawal(commands), waiting].into_iter().flatten());
    let Some(Problem { next, .. }) = problems.first() else { return };
    page.blank();
    for Problem { cause, .. } in &problems {
        page.wrapped("", "  ", &[Style::Warning.of(format!("{}: ", said.server)), Style::Plain.of(cause)]);
    }
    page.next_step(next);
}

fn write_for_an_agent(page: &mut Page, context: &Context, reviews: &[Review]) {
    reviews.iter().for_each(|review| page.say(review.heading()));
    page.blank();
    page.say(format!(
        "A person must {} in their own terminal, to read what changed and decide.",
        context.commands.run("review")
    ));
}

fn refusal_to_json(context: &Context, troubles: &[(Server, LastFailure)]) -> Result<Value, Error> {
    let [(_, LastFailure { time, cause: FailureCause::Refused(reason) })] = troubles else {
        return Ok(Value::Null);
    };
    let explained = context.store.explanations(troubles)?.pop().flatten();
    let said = explained.as_ref().and_then(|it| context.audience.may_read(it.server_said.clone()?));
    let (cause, next) = explained.map(|it| (it.cause, it.next)).unzip();
    Ok(json!({ "time": rfc3339(*time), "reason": reason, "cause": cause, "next": next, "serverSaid": said }))
}

/// People come here from a client that says only "Disconnected", which has other causes too.
fn write_troubles(context: &Context, troubles: &[(Server, LastFailure)]) -> Result<(), Error> {
    let explanations = context.store.explanations(troubles)?;
    console::print(|page| {
        for ((server, trouble), explained) in troubles.iter().zip(explanations) {
            let what = match &trouble.cause {
                FailureCause::Refused(reason) if !trouble.is_with_lock() => format!("failed ({reason})"),
                _ => "was not as a team's lock has it".into(),
            };
            page.blank();
            let when = Style::Plain.of(format!(" {what} at {}.", when(trouble.time)));
            page.wrapped("", "  ", &[Style::Warning.of(server.to_string()), when]);
            match explained.filter(|_| matches!(trouble.cause, FailureCause::Refused(_))) {
                Some(Explanation { cause, next, server_said }) => {
                    page.report(&cause);
                    if let Some(words) = server_said.filter(|_| !page.is_for_an_agent()) {
                        page.verbatim("  the server said: ", "  > ", &[Style::Plain.of(quoted(&words))]);
                    }
                    page.next_step(&next);
                }
                None if trouble.is_with_lock() => {
                    page.next_step("run `mcp-pin lock` in the project's folder")
                }
                None => page.next_step("read the cause in the client's log for this server"),
            }
        }
    })
}

/// What a person has said to a change that was shown.
#[derive(Clone, Copy)]
enum Answer {
    Approve(ApproveOptions),
    Reject,
    NotNow,
}

/// `reviews` has the routine ones last. Returns false if an answer came too late for its change.
fn ask_about_all(context: &Context, reviews: &[Review]) -> Result<bool, Error> {
    let mut screen = Screen { overview: Some(reviews) };
    let routine = reviews.iter().filter(|review| review.is_routine()).count();
    let (singly, together) = reviews.split_at(reviews.len() - if routine > 1 { routine } else { 0 });
    let mut all_took_effect = true;
    for review in singly {
        all_took_effect &= carry_out(context, review, ask_about_one(&mut screen, review)?)?;
    }
    if !together.is_empty() {
        let answer = ask_about_several(&mut screen, together)?;
        for review in together {
            let answer = answer.map_or_else(|| ask_about_one(&mut screen, review), Ok)?;
            all_took_effect &= carry_out(context, review, answer)?;
        }
    }
    Ok(all_took_effect)
}

/// The overview goes with the first diffs, or their pager would push it off the screen unread.
struct Screen<'a> {
    overview: Option<&'a [Review<'a>]>,
}

impl Screen<'_> {
    /// Says whether a pager showed them.
    fn show(&mut self, reviews: &[Review]) -> Result<bool, Error> {
        pager::show(|page| {
            if let Some(all) = self.overview.take() {
                write_overview(page, all);
            }
            for review in reviews {
                page.blank();
                review.write_diff(page);
                review.write_advice(page, Asked::AtThePrompt);
            }
        })
    }
}

fn ask_about_one(screen: &mut Screen, review: &Review) -> Result<Answer, Error> {
    let was_paged = screen.show(slice::from_ref(review))?;
    console::print(Page::blank)?;
    if was_paged {
        console::say(review.heading())?;
    }
    let (plain, key) = (ApproveOptions::default(), |word, meaning, answer| Key { word, meaning, answer });
    let keys = [
        Some(key("yes", "Approve it. The model reads the new text from now on.", Answer::Approve(plain))),
        Some(key(NO, "Decide later. The change goes on waiting.", Answer::NotNow)),
        Some(key("reject", REJECT, Answer::Reject)),
        review
            .can_be_kept()
            .then(|| key("keep", KEEP, Answer::Approve(ApproveOptions { keep: true, ..plain }))),
        review
            .suggests_live()
            .then(|| key("live", LIVE, Answer::Approve(ApproveOptions { live: true, ..plain }))),
        review
            .suggests_varying()
            .then(|| key("varying", VARYING, Answer::Approve(ApproveOptions { varying: true, ..plain }))),
    ];
    agent::require_a_person()?;
    prompt::ask(
        &format!("Approve the change to {}?", review.change.server),
        &Vec::from_iter(keys.into_iter().flatten()),
    )
}

const REJECT: &str = "You do not trust it. Its calls are refused until its approved version is back.";
const KEEP: &str = "Approve it, and keep the old text approved too. This is for a server that shows each client other tools.";
const LIVE: &str = "Approve it, and let any later answer of this prompt pass unread. This is for a prompt with your own data in it.";
const VARYING: &str = "Approve it, and let the dates and counts in these fields move without a review.";

/// `None` if the person would rather be asked about each.
fn ask_about_several(screen: &mut Screen, reviews: &[Review]) -> Result<Option<Answer>, Error> {
    if screen.show(reviews)? {
        // A person can leave the pager early, and should see what the answer is for.
        console::print(|page| {
            page.blank();
            write_overview(page, reviews);
        })?;
    }
    let names: Vec<_> = reviews.iter().map(|review| review.change.server.to_string()).collect();
    console::print(Page::blank)?;
    console::say(format!("{} with no alarming signal: {}.", count(names.len(), "change"), names.join(", ")))?;
    let keys = [
        ("yes", "Approve them all.", Some(Answer::Approve(ApproveOptions::default()))),
        (NO, "Decide later. The changes go on waiting.", Some(Answer::NotNow)),
        ("one by one", "Ask about each, so that you can reject some.", None),
    ];
    agent::require_a_person()?;
    prompt::ask("Approve them all?", &keys.map(|(word, meaning, answer)| Key { word, meaning, answer }))
}

/// The answer is to the change that was shown. If another waits by now, it is told, and the rest go on.
fn carry_out(context: &Context, Review { change, .. }: &Review, answer: Answer) -> Result<bool, Error> {
    let outcome = match answer {
        Answer::Approve(how) => approve::approve(context, change, how),
        Answer::Reject => reject::reject(context, change),
        Answer::NotNow => console::say(format!(
            "The change to {} still waits. To decide, {} again.",
            change.server,
            context.commands.run("review")
        )),
    };
    if let Err(stale @ Error::Store(StoreError::Stale(_))) = &outcome {
        console::report_problems(&[Problem::of(stale, &context.commands)]);
        return Ok(false);
    }
    outcome.map(|()| true)
}
