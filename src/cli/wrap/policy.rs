//! `wrap --recommended`

use crate::base::text::{Page, Style};
use crate::cli::console;
use crate::clients::replace_keeping_backup;
use crate::ops::{Context, Error};
use crate::options::{RECOMMENDED, Recommendation};
use crate::store::disk::{self, Keep};

pub fn write_plan(page: &mut Page, recommendation: &Recommendation) {
    page.line(&[
        Style::Strong.of(recommendation.path.display().to_string()),
        Style::Faint.of("  your policy"),
    ]);
    let setting = format!("{} = \"{}\"  ", RECOMMENDED.key, RECOMMENDED.value);
    match recommendation.is_new {
        true => page.wrapped("  ", "    ", &[Style::Added.of(setting), Style::Plain.of(RECOMMENDED.effect)]),
        false => page.line(&[Style::Faint.of(format!("  It has its own value for {}.", RECOMMENDED.key))]),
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
