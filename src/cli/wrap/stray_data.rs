//! Tells of data that stays behind when a server moves between its runner and its pinned tree.

use super::{Files, install};
use crate::cli::Context;
use crate::cli::code_pins::Configured;
use crate::clients::Config;
use crate::codepin::{OwnCode, Stray};
use crate::store::Server;
use crate::text::{Page, Style, count};

const MOST_FILES: usize = 5;

pub struct StrayData {
    news: String,
    stray: Stray,
}

impl StrayData {
    pub fn with_runner(server: &Server, stray: Stray) -> Self {
        let news =
            format!("{server} has newer data in its runner's copy, which its pinned code will not see:");
        Self { news, stray }
    }

    /// For each of these servers that runs from a pinned tree now, and is about to leave it.
    pub fn in_trees(context: &Context, files: &Files, configs: &[Config]) -> Vec<Self> {
        let in_tree = |Configured { server, starts }: &Configured| {
            let own = OwnCode { store: &context.store, server };
            let (pin, notes) = (context.store.read(|now| now.pin(&server.id)).ok()?, own.notes().ok()?);
            let (start, code) =
                starts.iter().find_map(|it| Some((it, notes.code_for(pin.as_ref(), &it.launch())?)))?;
            let stray = own.data_in_own_tree(&code.package, || start.request()?.cached().ok()?).ok()??;
            let news =
                format!("{server} keeps data beside its pinned code, and will not see it without pin-code:");
            Some(Self { news, stray })
        };
        install::chosen(context, files, configs).iter().filter_map(in_tree).collect()
    }

    pub fn write(&self, page: &mut Page) {
        let Stray { files, place } = &self.stray;
        page.wrapped("", "", &[Style::Warning.of(&self.news)]);
        // A path is not wrapped, so that it can be copied.
        let line = |text: String| [Style::Plain.of(format!("  {text}"))];
        files.iter().take(MOST_FILES).for_each(|file| page.line(&line(file.display().to_string())));
        if files.len() > MOST_FILES {
            page.line(&line(format!("and {}", count(files.len() - MOST_FILES, "older file"))));
        }
        match place {
            Some(place) => {
                let which = if files.len() > 1 { "the first" } else { "that" };
                page.say(format!("Nothing is deleted. To go on with it, copy or merge {which} into:"));
                page.line(&line(place.display().to_string()));
            }
            None => page.say("Nothing is deleted, and it is there again with pin-code."),
        }
    }
}
