//! A package runner's or a container engine's command line.

use super::table::{RUNNERS, Runner};
use super::{Ecosystem, Package, program_name, without_prefix};
use crate::core::surface::Digest;

/// A command line that fetches code and runs it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    pub runner: String,
    /// Those that are only added, as by `--with`, come last.
    pub packages: Vec<Package>,
    /// False for `uv run`, which runs a project and only adds packages to it.
    pub runs_package: bool,
    /// The program inside the package, if the command names it.
    pub program: Option<String>,
    /// The runner's other options that have a value.
    pub options: Vec<(String, String)>,
    /// Those that are one word, such as `--offline` and `-iURL`.
    pub switches: Vec<String>,
    /// How many words at the end are the server's own arguments.
    pub arguments: usize,
    /// The words after an option that we do not know. Either may be the package, and either a secret.
    pub unsure: Vec<Package>,
}

impl Invocation {
    pub(super) fn of(words: &[String]) -> Option<Self> {
        Self::among(RUNNERS, words)
    }

    pub(super) fn among(runners: &[Runner], words: &[String]) -> Option<Self> {
        let (program, arguments) = without_prefix(words).split_first()?;
        let program = program_name(program);
        runners.iter().filter(|runner| runner.programs.contains(&program.as_str())).find_map(|runner| {
            let subcommand = match runner.subcommands {
                [] => 0..0,
                spellings => spellings.iter().find_map(|spelling| {
                    let wanted: Vec<_> = spelling.split(' ').collect();
                    let at = arguments.windows(wanted.len()).position(|words| words == wanted)?;
                    // After another subcommand, as in `docker exec box run`, the word is someone else's.
                    let is_option = |at: usize| arguments[at].starts_with('-');
                    let leads_to_it = |at: usize| {
                        is_option(at) || (at > 0 && is_option(at - 1)) || arguments[at] == "container"
                    };
                    (0..at).all(leads_to_it).then_some(at..at + wanted.len())
                })?,
            };
            let leading = Self::read(runner, &program, &arguments[..subcommand.start]);
            let mut invocation = Self::read(runner, &program, &arguments[subcommand.end..]);
            invocation.options.splice(..0, leading.options);
            invocation.switches.splice(..0, leading.switches);
            Some(invocation)
        })
    }

    /// Its packages as a pin holds them: with no version, and with a digest for words that may be a secret.
    pub(super) fn storable_packages(&self) -> Vec<String> {
        let unsure: Vec<_> = self.unsure.iter().map(|package| package.name.as_str()).collect();
        let digest = (!unsure.is_empty())
            .then(|| format!("(package with digest {})", Digest::of(unsure.join("\0")).short()));
        self.packages.iter().map(|package| package.name.clone()).chain(digest).collect()
    }

    /// With the words that may be a package.
    pub fn possible_packages(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().chain(&self.unsure)
    }

    pub fn runs_npm_or_python_package(&self) -> bool {
        self.runs_package && self.possible_packages().any(|it| it.ecosystem != Ecosystem::Container)
    }

    fn read(runner: &Runner, program: &str, arguments: &[String]) -> Self {
        let package = |spec: &str| Package::parse(runner.ecosystem, spec);
        let (mut packages, mut unsure, mut options, mut named) =
            (Vec::<Package>::new(), Vec::new(), Vec::<(String, String)>::new(), 0);
        let mut switches = Vec::new();
        let mut words = arguments.iter().map(String::as_str);
        let operand = loop {
            let option = match words.next() {
                Some("--") => break words.next(),
                Some(word) if word.starts_with('-') => word,
                operand => break operand,
            };
            let (name, attached) =
                option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
            if runner.is_complete(name) {
                switches.push(option.into());
                continue;
            }
            let Some(value) = attached.or_else(|| words.next()) else { break None };
            if runner.package_options.contains(&name) {
                packages.insert(named, package(value));
                named += 1;
            } else if runner.extra_package_options.contains(&name) {
                packages.push(package(value));
            } else {
                if attached.is_none() && !runner.takes_value(name) {
                    unsure.push(package(value));
                }
                options.push((name.into(), value.into()));
            }
        };
        // With the package named by an option, the operand is only a program inside it.
        if let Some(operand) = operand.filter(|_| named == 0 && runner.operand_is_package) {
            if unsure.is_empty() {
                packages.insert(0, package(operand))
            } else {
                unsure.push(package(operand))
            }
        } else {
            unsure.clear();
        }
        let rest: Vec<_> = words.collect();
        // dnx and gem can take the version as an option, and dnx after the package too.
        if let Some(package) = packages.first_mut().filter(|it| it.ecosystem == Ecosystem::Other) {
            let before = options.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            let after = rest.windows(2).map(|pair| (pair[0], pair[1])).take_while(|(name, _)| *name != "--");
            let named = before
                .chain(after)
                .find(|(name, _)| *name == "--version" || (*name, program) == ("-v", "gem"));
            package.version = package.version.take().or(named.map(|(_, version)| version.into()));
        }
        Self {
            runner: program.into(),
            packages,
            unsure,
            runs_package: runner.operand_is_package,
            program: operand.filter(|_| named > 0).map(Into::into),
            options,
            switches,
            arguments: rest.len(),
        }
    }
}
