//! What `wrap` and `unwrap` do to each entry, worked out in memory.

use std::path::{Component, Path};

use super::undo::Undo;
use super::variables::has_variable;
use super::{Config, Entry, Names, Transport, Wrapper, remote, slug};
use crate::options::Spelled;
use crate::runner::may_hold_arguments;
use crate::store::Store;
use crate::surface::Launch;

const LAYOUT: &str = "its layout cannot be edited safely; edit this entry by hand";

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Wrap {
        name: String,
        launch: Launch,
    },
    WrapRemote {
        name: String,
        launch: Launch,
        may_need_login: bool,
    },
    /// It is wrapped already, and gets another path to mcp-pin or other options.
    Update {
        moved: bool,
        set: Spelled,
        taken_off: Spelled,
    },
    Unwrap,
    Nothing,
    /// It is not among the servers that were asked for.
    Skip,
    Cannot(&'static str),
}

pub struct Edited {
    pub config: Config,
    /// One for each entry.
    pub steps: Vec<Step>,
}

pub struct Home {
    pub path: String,
    pub is_default: bool,
}

pub struct Wrapping {
    program: String,
    /// For every entry, wrapped before or not.
    options: Spelled,
    /// The names of the options to take off.
    unset: Vec<String>,
    /// For newly wrapped entries only: moving an entry to another store would lose its pin.
    home: Home,
    names: Names,
}

impl Wrapping {
    pub fn new(program: String, options: Spelled, unset: Vec<String>, home: Home, names: Names) -> Self {
        Self { program, options, unset, home, names }
    }

    pub fn apply(&mut self, config: Config, only: &[String]) -> Edited {
        each_entry(config, only, |config, index, entry| match &entry.transport {
            Transport::Unknown(reason) => Some(Step::Cannot(reason)),
            Transport::Remote { obstacle: Some(reason), .. } => Some(Step::Cannot(reason)),
            Transport::Remote { .. } if !cfg!(feature = "remote") => {
                Some(Step::Cannot("this mcp-pin was built without remote servers"))
            }
            Transport::Remote { shape, .. }
                if shape.kind.is_none() && config.location.client == Some("Cline") =>
            {
                Some(Step::Cannot("with no type, Cline uses the older HTTP+SSE transport"))
            }
            Transport::Remote { .. } => self.wrap(config, index, entry),
            Transport::Command(words) => match Wrapper::of(words) {
                Some(wrapper) => self.update(config, index, words, &wrapper),
                None if holds_arguments(&words[0]) => {
                    Some(Step::Cannot("its command holds arguments; move them to `args`"))
                }
                None => self.wrap(config, index, entry),
            },
        })
    }

    fn wrap(&mut self, config: &mut Config, index: usize, entry: &Entry) -> Option<Step> {
        let target = entry.target()?;
        let launch = target.launch();
        // The lock knows a server by its entry's name, and holds no path of this machine.
        let locked = self.options.has("--lock");
        let name =
            if locked { slug(&entry.name) } else { self.names.choose(entry, &config.location, &launch) };
        let mut options = Spelled::default();
        options.add("--name", Some(&name));
        let moves_store = |(name, _): &(String, String)| {
            ["HOME", "USERPROFILE", "LOCALAPPDATA", "MCP_PIN_HOME"].contains(&name.as_str())
        };
        if !locked && (!self.home.is_default || entry.env.iter().any(moves_store)) {
            options.add("--home", Some(&self.home.path));
        }
        if let Transport::Remote { headers, .. } = &entry.transport {
            remote::wrap(config, index, &self.program, options.updated(&self.options.for_remote()))?;
            return Some(Step::WrapRemote { name, launch, may_need_login: headers.is_empty() });
        }
        prepend(config, index, &self.program, &self.options_for(entry, &options), false, target.command())?;
        Some(Step::Wrap { name, launch })
    }

    fn update(&self, config: &mut Config, index: usize, words: &[String], wrapper: &Wrapper) -> Option<Step> {
        // A bare name that PATH finds is someone's choice, and the right one in a shared file.
        let is_bare = !wrapper.program.contains(['/', '\\']);
        let stays = wrapper.program.contains("${") || (is_bare && which::which(wrapper.program).is_ok());
        let to_be_shared = self.options.has("--lock");
        let present = self.unset.iter().fold(wrapper.options.clone(), |options, name| options.without(name));
        let options = self.options_for(&config.entries()[index], &present);
        let options = options.kept(|name| !to_be_shared || name != "--home");
        let program =
            if !to_be_shared && (stays || options.has("--lock")) { wrapper.program } else { &self.program };
        if options.has("--lock") && options.has("--first-use") {
            return Some(Step::Cannot("it is under a lock, which has no first use"));
        } else if options != wrapper.options && options.has("--url") {
            remote::rewrite(config, index, program, &options)?;
        } else if options != wrapper.options {
            strip(config, index, words, wrapper)?;
            prepend(config, index, program, &options, wrapper.uses_run, wrapper.command)?;
        } else if program != wrapper.program {
            let expected = [&[program.into()], &words[1..]].concat();
            config.edit(index, expected, |splicer, spelling| splicer.replace_program(spelling, program))?;
        } else {
            return Some(Step::Nothing);
        }
        let taken_off = wrapper.options.kept(|name| !options.has(name));
        Some(Step::Update {
            moved: program != wrapper.program,
            set: options.beyond(&wrapper.options),
            taken_off,
        })
    }

    /// A clean environment still passes the variables that the entry itself sets.
    fn options_for(&self, entry: &Entry, present: &Spelled) -> Spelled {
        if present.has("--url") {
            return present.updated(&self.options.for_remote());
        }
        let cwd = entry.cwd.as_deref().unwrap_or_default();
        let mut options = present.updated(&self.options.mapped("--lock", |path| seen_from(cwd, path.into())));
        for (name, _) in entry.env.iter().filter(|_| self.options.has("--clean-env")) {
            if !options.values("--env").any(|passed| passed == name) {
                options.add("--env", Some(name));
            }
        }
        options
    }
}

pub fn unwrap_all(config: Config, only: &[String], store: &Store) -> Edited {
    each_entry(config, only, |config, index, entry| {
        let Transport::Command(words) = &entry.transport else { return Some(Step::Nothing) };
        let Some(wrapper) = entry.wrapper() else { return Some(Step::Nothing) };
        if !entry.is_remote() {
            return strip(config, index, words, &wrapper).map(|()| Step::Unwrap);
        }
        match entry.pinned_name().map_or(Ok(None), |name| Undo::load(store, &config.location.path, &name)) {
            Ok(undo) => remote::unwrap(config, index, &wrapper, undo).map(|()| Step::Unwrap),
            Err(_) => Some(Step::Cannot("a newer mcp-pin wrapped it; upgrade this one")),
        }
    })
}

/// `only` names the servers to edit, or is empty for all. An entry whose edit fails halfway stays as it was.
fn each_entry(
    mut config: Config,
    only: &[String],
    mut edit: impl FnMut(&mut Config, usize, &Entry) -> Option<Step>,
) -> Edited {
    let mut steps = Vec::new();
    for (index, entry) in config.entries().to_vec().iter().enumerate() {
        if !only.is_empty() && !entry.names().any(|name| only.contains(&name)) {
            steps.push(Step::Skip);
            continue;
        }
        let mut attempt = config.clone();
        steps.push(
            edit(&mut attempt, index, entry).inspect(|_| config = attempt).unwrap_or(Step::Cannot(LAYOUT)),
        );
    }
    Edited { config, steps }
}

fn prepend(
    config: &mut Config,
    index: usize,
    program: &str,
    options: &Spelled,
    run: bool,
    command: &[String],
) -> Option<()> {
    let arguments =
        if run { [vec!["run".into()], options.words()] } else { [options.words(), vec!["--".into()]] }
            .concat();
    let expected = [&[program.into()], &arguments[..], command].concat();
    config.edit(index, expected, |splicer, spelling| splicer.prepend(spelling, program, &arguments))
}

fn strip(config: &mut Config, index: usize, words: &[String], wrapper: &Wrapper) -> Option<()> {
    config.edit(index, wrapper.command.to_vec(), |splicer, spelling| {
        splicer.strip(spelling, words.len() - wrapper.command.len())
    })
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

/// Some clients hand `command` to a shell. mcp-pin would look for a program of that whole name.
fn holds_arguments(program: &str) -> bool {
    let Some((first, rest)) = program.split_once(' ') else { return false };
    let reads_as_path = [first, rest].iter().all(|part| part.contains(['/', '\\']))
        && !Path::new(first).is_file()
        && !program.contains(" -");
    may_hold_arguments(program) && !reads_as_path && !program.starts_with("${")
}
