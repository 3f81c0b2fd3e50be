//! `mcp-pin wrap` and `mcp-pin unwrap`

mod afterwards;
mod plan;

use std::path::PathBuf;

use self::plan::{apps, write_plan};
use super::terminal::Terminal;
use super::values::OPPOSITES_HELP;
use super::{Outcome, console};
use crate::base::audience::Audience;
use crate::base::exit;
use crate::base::text::count;
use crate::clients::Step;
use crate::ops::watch::note_shown_in;
use crate::ops::wrap::{LogIn, Plan, Saved, Selection, WrapRequest, plan_unwrap, plan_wrap};
use crate::ops::{Approver, Context, Error, Question};
use crate::options::{Layer, option_name};
use crate::packages::data::HandedBack;

#[derive(clap::Args)]
pub struct Files {
    /// Only this file, which may be a project's or a plugin's; can be repeated [default: every client's own]
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// Only this server, by its name in the config; can be repeated [default: all]
    #[arg(long, value_name = "SERVER")]
    server: Vec<String>,
    /// Show the plan and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
#[command(after_help = OPPOSITES_HELP)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Set on-drift to graded in your policy, so that a server goes on if it was only reworded
    #[arg(long)]
    recommended: bool,
    /// Take this option off the entries, so that your policy decides; can be repeated
    #[arg(long, value_name = "OPTION", value_parser = option_name, allow_hyphen_values = true)]
    unset: Vec<String>,
    #[command(flatten)]
    layer: Layer,
}

impl Files {
    fn selection(&self) -> Selection {
        Selection { files: self.config.clone(), servers: self.server.clone() }
    }
}

pub fn wrap(context: &Context, Args { files, recommended, unset, layer }: Args) -> Outcome {
    let mut request = WrapRequest { selection: files.selection(), layer, unset, is_recommended: recommended };
    let terminal = Terminal::new(files.yes);
    #[cfg(feature = "remote")]
    let log_in: LogIn = &|server, spec| super::login::log_in(context, server, spec, None, &terminal);
    #[cfg(not(feature = "remote"))]
    let log_in: LogIn = &|_, _| Ok(());
    // With nobody to agree to it, the plan is only shown.
    let may_be_carried_out = !files.dry_run && (files.yes || console::is_attended());
    let plan = plan_wrap(context, &mut request, &terminal, may_be_carried_out.then_some(log_in))?;
    let question = if plan.loosens(&context.store) { Question::Loosen } else { Question::Wrap };
    let (saved, mut all_well) = carry_out(context, &files, &plan, question)?;
    if request.selection.is_everything() {
        afterwards::write_left_to_others(context, &plan.config_set)?;
    }
    if !files.dry_run {
        let configs = plan.configs_after(&saved);
        afterwards::write_not_in_force(context, &request, &plan, &configs)?;
        all_well &= afterwards::install_ahead(context, &files, &configs)?;
        afterwards::write_sandboxes(context, &request, &configs)?;
        // It comes last, since a client that is restarted during the installs would wait for them.
        ask_for_restart(&saved)?;
    }
    Ok(if all_well { exit::OK } else { exit::FAILURE })
}

pub fn unwrap(context: &Context, files: Files) -> Outcome {
    let plan = plan_unwrap(context, &files.selection(), &Terminal::new(files.yes))?;
    let (saved, all_well) = carry_out(context, &files, &plan, Question::Unwrap)?;
    ask_for_restart(&saved)?;
    if files.selection().is_everything() {
        afterwards::write_still_wrapped(context, &plan.config_set)?;
    }
    Ok(if all_well { exit::OK } else { exit::FAILURE })
}

/// Shows the plan, asks, and does it. Also says whether all went well.
fn carry_out(
    context: &Context,
    files: &Files,
    plan: &Plan,
    question: Question,
) -> Result<(Saved, bool), Error> {
    console::print(|page| write_plan(page, plan))?;
    if files.dry_run && plan.files_to_change() > 0 {
        let greets = if plan.converts_a_remote_entry() {
            " A remote server is converted only if it answers a greeting."
        } else {
            ""
        };
        console::say(format!("This would change {}.{greets}", count(plan.files_to_change(), "file")))?;
    }
    if files.dry_run || (plan.files_to_change() == 0 && plan.hand_backs.is_empty()) {
        if !files.dry_run {
            note_shown(context, files, plan, question);
        }
        return Ok((Saved::default(), plan.is_complete));
    }
    let terminal = Terminal::new(files.yes);
    terminal.confirm(question)?;
    plan.prepare(context)?;
    // Nothing is printed until all is done, so that a closed pipe cannot stop the work halfway.
    let (mut done, mut problems) = (Vec::new(), Vec::new());
    if let Some(policy) = plan.new_policy() {
        done.push(format!("Wrote {}. A server reads it at its next start.", policy.path.display()));
    }
    note_shown(context, files, plan, question);
    let saved = plan.save_configs(context, &terminal);
    if !saved.changed.is_empty() {
        let (files, backups) = (count(saved.changed.len(), "file"), context.store.backups_folder());
        done.push(format!("Changed {files}, with backups in {}", backups.display()));
    }
    for (server, outcome) in plan.hand_back(context, &saved, &terminal) {
        match outcome {
            Ok(HandedBack::Nothing) => {}
            Ok(HandedBack::Done) => done.push(format!(
                "{server} has its data with its runner, which erases it when it installs a newer release. The store keeps a copy."
            )),
            Ok(HandedBack::NoPlace(tree)) => done.push(format!("{server}: {}", HandedBack::no_place(&tree))),
            Err(problem) => problems.push(problem),
        }
    }
    let printed = done.into_iter().try_for_each(console::say);
    console::report_problems(&problems);
    printed?;
    let all_well = plan.is_complete && saved.failed.is_empty() && problems.is_empty();
    Ok((saved, all_well))
}

/// What only an agent has seen is still news to its person.
fn note_shown(context: &Context, files: &Files, plan: &Plan, question: Question) {
    if context.audience == Audience::Person
        && plan.edits.iter().any(|it| it.steps.iter().any(|step| *step != Step::Skip))
    {
        let is_whole = files.selection().is_everything() && !matches!(question, Question::Unwrap);
        note_shown_in(&context.store, plan, is_whole);
    }
}

fn ask_for_restart(saved: &Saved) -> Result<(), Error> {
    apps(saved.changed.iter()).iter().try_for_each(|apps| console::say(format!("Restart {apps} to finish.")))
}
