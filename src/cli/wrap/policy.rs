//! `wrap --recommended`, and the offer of it.

use crate::cli::error::Error;
use crate::cli::{Context, console};
use crate::clients::replace_keeping_backup;
use crate::options::Recommendation;
use crate::store::disk::{self, Keep};
use crate::text::{Page, Style};

/// For a person who has no policy yet. Says whether it was taken.
pub fn offer(context: &Context, recommendation: &Recommendation) -> Result<bool, Error> {
    if recommendation.old.is_some() || !console::is_attended() {
        return Ok(false);
    }
    console::print(|page| {
        page.blank();
        page.say("As it is, any change stops a server until you approve it and restart your client. These settings get in your way less, and the model still reads only what you approved:");
        page.blank();
        write_plan(page, recommendation);
    })?;
    if console::agrees("Use them? [y/N]")? {
        return save(context, recommendation).map(|()| true);
    }
    console::say(format!("To add them later, {}.", context.commands.run("wrap --recommended")))
        .map(|()| false)
}

pub fn write_plan(page: &mut Page, recommendation: &Recommendation) {
    page.line(&[
        Style::Strong.of(recommendation.path.display().to_string()),
        Style::Faint.of("  your policy"),
    ]);
    for addition in &recommendation.additions {
        let setting = format!("{} = {}", addition.key, addition.value());
        page.wrapped(
            "  ",
            &" ".repeat(26),
            &[Style::Added.of(format!("{setting:24}")), Style::Plain.of(addition.effect)],
        );
    }
    if recommendation.additions.is_empty() {
        page.line(&[Style::Faint.of("  It has a value for every recommended setting.")]);
    }
    page.blank();
}

pub fn save(context: &Context, Recommendation { path, old, new, .. }: &Recommendation) -> Result<(), Error> {
    match old {
        Some(old) => replace_keeping_backup(&context.store, path, old, new)?,
        None => {
            disk::create_folder(context.store.home())?;
            disk::replace(path, new.as_bytes(), Keep::Durably)?;
        }
    }
    console::say(format!("Wrote {}. A server reads it at its next start.", path.display()))
}
