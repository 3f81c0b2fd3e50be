//! Puts the proxy in front of each entry, or brings it up to date there.

use std::collections::HashMap;
use std::path::{Component, Path};

use super::allowlist::Allowlist;
use super::editor::Editor;
use super::file::LAYOUT;
use super::history::WrapHistory;
use super::obstacle::setting_against_wrap;
use super::own_binary::is_lasting;
use super::own_sandbox::OwnSandbox;
use super::plan::AS_IT_SHOULD_BE;
use super::plugins::copy::{Copies, Original, is_edited, users_location};
use super::repository::is_kept_in_a_repository;
use super::undo::Undo;
use super::unwrapping::{before_wrap, load_undo};
use super::windows_start::cut_by_cmd;
use super::{
    COPY_VARIABLE, Config, ConfigOwner, ConfigSet, Edited, Entry, EntryPlace, EntryRole, Import, Location,
    Machine, Names, OtherMcpPin, Step, Transport, WrapMethod, Wrapped, Wrapper, plugin_of_copy, remote,
    sandboxing, slug,
};
use crate::base::advice::Problem;
use crate::base::paths::is_same_file;
use crate::base::text::shell_word;
use crate::base::variables::has_variable;
use crate::options::{EffectiveOptions, WrittenOptions};
use crate::store::{Server, Store};

pub struct Home {
    pub path: String,
    /// Whether a proxy finds it with no `--home`.
    pub is_default: bool,
}

pub struct Wrapping<'a> {
    pub machine: &'a Machine,
    pub store: &'a Store,
    pub history: WrapHistory,
    pub program: String,
    /// For every entry, wrapped before or not.
    pub options: WrittenOptions,
    /// What an entry comes to as it is, or would once it is wrapped.
    pub in_force: &'a dyn Fn(&Location, &Entry) -> Option<EffectiveOptions>,
    /// The names of the options to take off.
    pub unset: Vec<String>,
    /// For newly wrapped entries only: moving an entry to another store would lose its pin.
    pub home: Home,
    pub names: Names,
    /// The remote entries that the proxy could not serve, each with the reason.
    pub unserved: HashMap<EntryPlace, String>,
    /// The servers to edit, or none for all.
    pub only: &'a [String],
    /// Whether the person named the files, which is their leave to edit a plugin's.
    pub are_files_named: bool,
}

/// A copy that waits to be put in, with the step that promises it.
struct PendingCopy {
    location: Location,
    name: String,
    copy: serde_json::Value,
    step: (usize, usize),
}

impl Wrapping<'_> {
    pub fn apply(&mut self, config_set: &ConfigSet) -> Vec<Edited> {
        let (mut plan, mut pending) = (Vec::new(), Vec::<PendingCopy>::new());
        for (place, config) in config_set.configs.iter().enumerate() {
            let allowlist = Allowlist::of(self.machine, config.location.row());
            let sandbox = OwnSandbox::of(self.machine, config, Path::new(&self.home.path));
            let mut edited = Edited::untouched(config.clone());
            edited.steps = edited.config.edit_each(|index, editor| {
                let (original, imports) = (Original { config, index }, edited.imports.len());
                let known_as = original.place_of_copy().map_or(editor.entry.name.clone(), |(_, name)| name);
                let mut copy = None;
                let step = self.step(config_set, original, editor, &mut copy, &mut edited.imports)?;
                let after = copy.as_ref().map_or(&editor.entry, |(entry, _)| entry);
                let against_a_first_wrap = || {
                    let entry = Some(original.entry()).filter(|it| it.wrapper().is_none())?;
                    setting_against_wrap(self.machine, &config.location, entry, &sandbox)
                        .map(Problem::in_one_line)
                };
                if after.transport != original.entry().transport
                    && let Some(objection) = allowlist
                        .objection(&known_as, original.entry(), after)
                        .or_else(|| cut_by_cmd(self.machine, &config.location, original.entry(), after))
                        .or_else(against_a_first_wrap)
                {
                    edited.imports.truncate(imports);
                    return Some(Step::Cannot(objection));
                }
                if let Some(((_, copy), (path, name))) = copy.zip(original.place_of_copy()) {
                    if pending.iter().any(|it| it.name == name && it.location.path == path) {
                        return Some(Step::Leave(
                            "another plugin's server has its name, and is started in its place",
                        ));
                    }
                    pending.push(PendingCopy {
                        location: users_location(&config.location, path),
                        name,
                        copy,
                        step: (place, index),
                    });
                }
                Some(step)
            });
            plan.push(edited);
        }
        put_copies_in(&mut plan, &pending);
        plan
    }

    /// `copy` takes what a plugin's server gets in the user's config.
    fn step(
        &mut self,
        config_set: &ConfigSet,
        original: Original,
        editor: &mut Editor,
        copy: &mut Option<(Entry, serde_json::Value)>,
        imports: &mut Vec<Import>,
    ) -> Option<Step> {
        let Original { config, index } = original;
        let entry = original.entry();
        let old_copy = config_set.in_place_of(original).filter(|it| plugin_of_copy(it).is_some());
        if !entry.is_among(self.only) && !old_copy.is_some_and(|it| it.is_among(self.only)) {
            return Some(Step::Skip);
        }
        let part = config_set.part(config, index);
        let is_own_copy =
            |it: &&Entry| plugin_of_copy(it) == config.location.plugin().map(|it| it.id.as_str());
        let outdated = old_copy.filter(is_own_copy).filter(|it| !original.is_served_by(it));
        match (part, entry.wrapper()) {
            (EntryRole::Orphaned, _) => return Some(Step::Remove),
            (EntryRole::Outdated, _) if is_edited(entry) => {
                return Some(Step::Cannot(format!(
                    "its plugin has changed, and a new copy would lose your edits; run `mcp-pin unwrap --server {}`, wrap, and make them again",
                    shell_word(&entry.name)
                )));
            }
            // Its plugin's file is in the plan too, unless only this one was named.
            (EntryRole::Outdated, _) if !self.are_files_named => return Some(Step::Remove),
            (_, Some(wrapper)) => return self.update(editor, &wrapper, imports),
            (EntryRole::Adjusts, _) => return Some(Step::Leave("it only has settings for another entry")),
            (EntryRole::Off, _) => return Some(Step::Leave("it is turned off")),
            (EntryRole::Replaced, _) if outdated.is_some_and(is_edited) => return Some(Step::Skip),
            (EntryRole::Replaced, _) if outdated.is_none() && old_copy.is_some() && !self.are_files_named => {
                return Some(Step::Skip);
            }
            (EntryRole::Replaced, _) if outdated.is_none() => {
                return Some(Step::Leave("an entry of yours is started in its place"));
            }
            _ => {}
        }
        let earlier = self.history.options_of(&config.location, entry);
        let is_own_file = config.location.plugin().is_some_and(|plugin| plugin.list.is_empty());
        let in_place = is_own_file && (self.are_files_named || earlier.is_some());
        let earlier = earlier.or(outdated.and_then(Entry::wrapper).map(|it| it.own_options()));
        let place = entry.place_in(&config.location);
        match config_set.remedy(config, index) {
            WrapMethod::None(reason) => Some(Step::Cannot(reason)),
            WrapMethod::AfterStep(problem) => Some(Step::Cannot(problem.in_one_line())),
            WrapMethod::Copy if !in_place => {
                let mut draft = Editor::of_json(&config.location, &original.source(), &entry.name)?;
                let goes_in = users_location(&config.location, original.place_of_copy()?.0);
                let step = self.wrap(&mut draft, &goes_in, place, earlier, imports)?;
                let Step::Wrap(wrapped) = step else { return Some(step) };
                *copy = Some((draft.entry.clone(), original.copy(&draft)?));
                Some(Step::Copy(wrapped))
            }
            WrapMethod::UntilUpdate(reason) if !in_place => Some(Step::Cannot(format!(
                "{reason}; `mcp-pin wrap --config {}` wraps it until the next update",
                shell_word(&config.location.path.to_string_lossy())
            ))),
            _ => self.wrap(editor, &config.location, place, earlier, imports),
        }
    }

    /// `earlier` are the options that this server had before an update of its plugin.
    fn wrap(
        &mut self,
        editor: &mut Editor,
        goes_in: &Location,
        place: EntryPlace,
        earlier: Option<WrittenOptions>,
        imports: &mut Vec<Import>,
    ) -> Option<Step> {
        let (before, text) = (editor.entry.clone(), editor.text.clone());
        let target = before.target()?;
        let other_mcp_pin = OtherMcpPin::of(target.command());
        if let Some(other_mcp_pin) = &other_mcp_pin {
            editor.strip_to(other_mcp_pin.command)?;
        }
        let launch = editor.entry.target()?.launch();
        let options = match earlier.filter(|it| it.has("--name")) {
            Some(earlier) => self.without_unset(&earlier),
            None => self.first_options(editor, goes_in),
        };
        let name = options.value("--name")?.to_owned();
        let mut wrapped = Wrapped { name: name.clone(), launch, remark: None };
        let program = self.program_in(goes_in);
        if before.is_remote() {
            if let Some(reason) = self.unserved.get(&place) {
                return Some(Step::Cannot(reason.clone()));
            }
            remote::wrap(editor, &program, options.updated(&self.options.for_remote()))?;
            let is_hosted = wrapped.launch.program.starts_with("https:");
            wrapped.remark = editor.location.row().remark_on_hosted.filter(|_| is_hosted).map(Into::into);
            return Some(Step::Wrap(wrapped));
        }
        editor.prepend(&program, &self.options_for(&before, editor.location, &options), false)?;
        let Some(other_mcp_pin) = other_mcp_pin else {
            editor.spent_undo = Some(name);
            return Some(Step::Wrap(wrapped));
        };
        editor.undo = Some(Undo::new(&name, &text, &editor.text, None));
        Some(match self.import(editor, &other_mcp_pin, &name) {
            Ok((import, remark)) => {
                imports.extend(Some(import).filter(|it| it.pin.is_some()));
                wrapped.remark = Some(remark);
                Step::Wrap(wrapped)
            }
            Err(reason) => Step::Cannot(reason),
        })
    }

    fn program_in(&self, location: &Location) -> String {
        let portable = self
            .machine
            .home_variable(location)
            .and_then(|home| self.machine.with_home_as(home, &self.program));
        portable.filter(|_| is_kept_in_a_repository(&location.path)).unwrap_or_else(|| self.program.clone())
    }

    /// Its name and, where a proxy would not find it, the store.
    fn first_options(
        &mut self,
        Editor { entry, location, .. }: &Editor,
        goes_in: &Location,
    ) -> WrittenOptions {
        let mut options = WrittenOptions::default();
        // The lock knows a server by its entry's name, and holds no path of this machine.
        if self.options.has("--lock") {
            options.add("--name", Some(slug(&entry.name)));
            return options;
        }
        options.add("--name", Some(self.names.choose(entry, location)));
        let moves_store =
            |(name, _): &(String, String)| ["HOME", "USERPROFILE", "MCP_PIN_HOME"].contains(&name.as_str());
        // An administrator's entry is for every user, each with a store of their own.
        if location.owner != ConfigOwner::Administrator
            && (!self.home.is_default || entry.env.iter().any(moves_store))
        {
            let portable = self.machine.with_home_as("~", &self.home.path);
            let portable = portable
                .filter(|_| !entry.env.iter().any(moves_store) && is_kept_in_a_repository(&goes_in.path));
            options.add("--home", Some(portable.as_ref().unwrap_or(&self.home.path)));
        }
        options
    }

    /// What the store is to take in, and what the plan says of it. The error is why the entry must stay.
    fn import(
        &self,
        editor: &Editor,
        other_mcp_pin: &OtherMcpPin,
        name: &str,
    ) -> Result<(Import, String), String> {
        let project = editor.entry.project_folder(editor.location);
        let pin =
            if self.options.has("--lock") { None } else { other_mcp_pin.pin(&editor.entry, &project)? };
        let mut remark = match &pin {
            Some(_) if !self.store.read(|now| Ok(now.is_first_use(&Server::named(name).id))).unwrap_or(true) => {
                "in place of the npm package mcp-pin; the pin that it has here already stays, and none is imported".into()
            }
            Some(pin) => format!("in place of the npm package mcp-pin, with its pin of {}", pin.summary()),
            None => "in place of the npm package mcp-pin, which has no pin for this command, so its next start is a first use".into(),
        };
        if other_mcp_pin.has_lock {
            remark += "; that package's lock no longer applies, and `mcp-pin lock` writes ours";
        }
        Ok((
            Import { server: Server::named(name), launch: other_mcp_pin.launch(&project), nested: None, pin },
            remark,
        ))
    }

    fn update(&self, editor: &mut Editor, wrapper: &Wrapper, imports: &mut Vec<Import>) -> Option<Step> {
        // A bare name that PATH finds is someone's choice, and the right one in a shared file.
        let is_bare = !wrapper.program.contains(['/', '\\']);
        let is_from_home =
            self.machine.home_variable(editor.location).is_some_and(|it| wrapper.program.starts_with(it));
        let is_there = || wrapper.filled_program(".".as_ref()).is_file();
        let client_fills_it =
            has_variable(wrapper.program) && !self.machine.cannot_fill_home(editor.location, wrapper.program);
        let own = self.program_in(editor.location);
        let stays = (if is_from_home { is_there() } else { client_fills_it })
            || (is_bare && which::which(wrapper.program).is_ok_and(|it| is_lasting(&it)));
        let to_be_shared = self.options.has("--lock");
        let options = self.options_for(&editor.entry, editor.location, &self.without_unset(&wrapper.options));
        let options = options.kept(|name| !to_be_shared || name != "--home");
        let program = if !to_be_shared && (stays || options.has("--lock")) { wrapper.program } else { &own };
        if options.has("--lock") && options.has("--first-use") {
            return Some(Step::Cannot("it is under a lock, which has no first use".into()));
        }
        // A lock has the command with the other package in it.
        let nested =
            OtherMcpPin::of(wrapper.command).filter(|it| !it.command.is_empty() && !options.has("--lock"));
        if let Some((other_mcp_pin, name)) = nested.zip(options.value("--name")) {
            let launch = editor.entry.target()?.launch();
            editor.strip_to(wrapper.command)?;
            let text = editor.text.clone();
            editor.strip_to(other_mcp_pin.command)?;
            editor.prepend(program, &options, wrapper.uses_run)?;
            editor.undo = Some(Undo::new(name, &text, &editor.text, None));
            return Some(self.import(editor, &other_mcp_pin, name).map_or_else(
                Step::Cannot,
                |(import, remark)| {
                    let wrapped =
                        Wrapped { name: name.into(), launch: import.launch.clone(), remark: Some(remark) };
                    imports.push(Import { nested: Some(launch), ..import });
                    Step::Wrap(wrapped)
                },
            ));
        }
        let mut set = options.beyond(&wrapper.options);
        let mends_name = editor.hides_name_of(wrapper) && editor.location.owner != ConfigOwner::Project;
        let is_respelled = options != wrapper.options || mends_name;
        if !is_respelled && program == wrapper.program {
            return Some(AS_IT_SHOULD_BE);
        }
        let undo = load_undo(editor, self.store).ok().flatten();
        let before = undo.and_then(|undo| Some((before_wrap(editor, &undo)?.0, undo.shape)));
        if is_respelled && options.has("--url") {
            remote::rewrite(editor, program, &options)?;
        } else if is_respelled {
            editor.strip_to(wrapper.command)?;
            editor.prepend(program, &options, wrapper.uses_run)?;
        } else {
            let Transport::Command(words) = &editor.entry.transport else { return None };
            let expected = [&[program.into()], &words[1..]].concat();
            editor.respell(expected, |splicer, spelling| splicer.replace_word(spelling, 0, program))?;
        }
        editor.undo = before
            .zip(options.value("--name"))
            .map(|((text, shape), name)| Undo::new(name, &text, &editor.text, shape));
        if mends_name {
            set.add(&format!("--name={}", options.value("--name")?), None::<String>);
        }
        let taken_off = wrapper.options.kept(|name| !options.has(name));
        Some(Step::Update { moved: program != wrapper.program, set, taken_off })
    }

    fn without_unset(&self, options: &WrittenOptions) -> WrittenOptions {
        self.unset.iter().fold(options.clone(), |options, name| options.without(name))
    }

    /// A clean environment still passes the variables that the entry itself sets.
    fn options_for(&self, entry: &Entry, location: &Location, present: &WrittenOptions) -> WrittenOptions {
        if present.has("--url") {
            return present.updated(&self.options.for_remote());
        }
        let cwd = entry.cwd.as_deref().unwrap_or_default();
        let in_force = self.options.speaks_of_sandbox().then(|| (self.in_force)(location, entry)).flatten();
        let asked = sandboxing::for_entry(
            &sandboxing::placed(&self.options, location),
            entry,
            present,
            in_force.as_ref(),
        );
        let mut options = present.updated(&asked.mapped("--lock", |path| seen_from(cwd, path.into())));
        for (name, _) in
            entry.env.iter().filter(|(name, _)| self.options.has("--clean-env") && name != COPY_VARIABLE)
        {
            if !options.values("--env").any(|passed| passed == name) {
                options.add("--env", Some(name));
            }
        }
        options
    }
}

/// Also takes out the copies that are to be removed.
fn put_copies_in(plan: &mut Vec<Edited>, pending: &[PendingCopy]) {
    let is_for =
        |it: &PendingCopy, edited: &Edited| is_same_file(&it.location.path, &edited.config.location.path);
    for it in pending {
        if !plan.iter().any(|edited| is_for(it, edited)) {
            let config = if it.location.path.exists() {
                Config::read(&it.location)
            } else {
                Config::new(&it.location)
            };
            plan.extend(config.ok().map(Edited::untouched));
        }
    }
    let mut done = Vec::new();
    for edited in plan.iter_mut() {
        let added: Vec<_> = pending.iter().filter(|it| is_for(it, edited)).collect();
        let mut copies = Copies {
            added: added.iter().map(|it| (it.name.clone(), it.copy.clone())).collect(),
            ..Copies::default()
        };
        // The row of the plugin's server speaks for a copy that is written anew.
        for (entry, step) in edited.entries.iter().zip(&mut edited.steps) {
            if plugin_of_copy(entry).is_some() && added.iter().any(|it| it.name == entry.name) {
                *step = Step::Skip;
                copies.removed.push(entry.name.clone());
            }
        }
        if edited.settle_copies(copies) {
            done.extend(added.iter().map(|it| it.step));
        }
    }
    for PendingCopy { step: (place, index), location, .. } in
        pending.iter().filter(|it| !done.contains(&it.step))
    {
        plan[*place].steps[*index] =
            Step::Cannot(format!("no copy can be put in {}: {LAYOUT}", location.path.display()));
    }
}

/// A path in the project, as a proxy finds it that the client starts in the project's folder `cwd`.
fn seen_from(cwd: &str, path: String) -> String {
    let cwd = cwd.strip_prefix("${workspaceFolder}").map_or(cwd, |rest| rest.trim_start_matches(['/', '\\']));
    let steps: Vec<_> = Path::new(cwd).components().filter(|step| *step != Component::CurDir).collect();
    let goes_down = steps.iter().all(|step| matches!(step, Component::Normal(_))) && !has_variable(cwd);
    if goes_down && Path::new(&path).is_relative() && !has_variable(&path) {
        "../".repeat(steps.len()) + &path
    } else {
        path
    }
}
