//! Sets what the new packages' code can do against what the approved ones' could.

use std::collections::{BTreeMap, BTreeSet};

use super::files::{PackageFile, PackageFiles};
use super::finding::{CodeFinding, CodeFindingKind};
use super::lines::ChangedFile;
use super::manifest::InstallStep;
use super::roles::{MANIFEST, is_aside, language_by_name, word_in_import_of};
use super::rules::{Capability, Language, Sighting};
use super::survey::{Survey, Surveyor};

/// A package with more new addresses or secrets than this has one finding for each file that brings any.
const MOST_APART: usize = 2;

/// A package whose files are not those of any approved release of it.
struct Changed<'a> {
    new: &'a PackageFiles,
    /// The approved releases of its name.
    old: Vec<&'a PackageFiles>,
}

fn has_same_file(package: &PackageFiles, name: &str, file: &PackageFile) -> bool {
    package.files.get(name).is_some_and(|it| it.digest == file.digest)
}

/// The findings and the files that differ, each with those of the `main` package first. The packages that have `stayed`
/// are known to be the same in both trees.
pub fn compare<'a>(
    main: &str,
    old: &'a [PackageFiles],
    new: &'a [PackageFiles],
    stayed: &'a [PackageFiles],
) -> (Vec<CodeFinding>, Vec<ChangedFile>) {
    let with_old =
        |new: &'a PackageFiles| Changed { new, old: old.iter().filter(|it| it.name == new.name).collect() };
    let (mut changed, mut unchanged): (Vec<_>, Vec<_>) = new.iter().map(with_old).partition(Changed::differs);
    changed.sort_by_key(|it| (it.new.name != main, &it.new.name));
    unchanged.extend(stayed.iter().map(|it| Changed { new: it, old: vec![it] }));
    let surveyor = Surveyor::default();
    // A package that has not changed can load a test that has.
    let changed_tests = BTreeSet::from_iter(changed.iter().flat_map(Changed::words_that_load_its_tests));
    let lasting_loads =
        loads_from_outside(unchanged.iter().map(|it| surveyor.survey_where(it.new, &changed_tests)));
    let loads_with = |packages: &[&'_ PackageFiles]| {
        &loads_from_outside(packages.iter().map(|it| surveyor.survey(it, &BTreeSet::new()))) | &lasting_loads
    };
    let new_loads = loads_with(&Vec::from_iter(changed.iter().map(|it| it.new)));
    let old_loads = loads_with(&Vec::from_iter(changed.iter().flat_map(|it| it.old.clone())));
    let inside = |loads: &BTreeSet<String>, package: &PackageFiles| -> BTreeSet<String> {
        let prefix = if package.is_python { String::new() } else { format!("{}/", package.name) };
        let paths = loads.iter().filter_map(|it| it.strip_prefix(&prefix));
        paths.filter(|it| package.module("", it).into_iter().any(is_aside)).map(String::from).collect()
    };
    // A test that has lain unused in one package starts to count when another loads it.
    let woken =
        unchanged.into_iter().filter(|it| !inside(&new_loads, it.new).is_subset(&inside(&old_loads, it.new)));
    let files = changed.iter().flat_map(Changed::files).collect();
    let mut findings = Vec::new();
    for package in changed.into_iter().chain(woken) {
        let before = package.old.iter().map(|it| surveyor.survey(it, &inside(&old_loads, it)));
        let after = surveyor.survey(package.new, &inside(&new_loads, package.new));
        findings.extend(package.install_findings());
        findings.extend(package.code_findings(&Vec::from_iter(before), &after, package.new.name == main));
    }
    // A release can be in a tree twice, and several packages can bring one address.
    let mut shown = BTreeSet::new();
    findings.retain(|it| {
        shown.insert((
            it.kind,
            (it.kind != CodeFindingKind::NewAddress).then(|| it.package.clone()),
            it.value.clone(),
        ))
    });
    // One line can have several of one kind.
    findings.dedup_by(|later, first| {
        let is_same_line = (later.kind, &later.package, &later.file, later.line, &later.text)
            == (first.kind, &first.package, &first.file, first.line, &first.text);
        is_same_line.then(|| first.value += &format!("; {}", later.value)).is_some()
    });
    (findings, files)
}

fn loads_from_outside<'a>(surveys: impl Iterator<Item = Survey<'a>>) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for seen in surveys.flat_map(Survey::into_values) {
        let loads =
            seen.iter().filter_map(|(it, _)| if let Sighting::Loads(path) = it { Some(path) } else { None });
        paths.extend(loads.filter(|it| !it.starts_with('.')).cloned());
    }
    paths
}

impl<'a> Changed<'a> {
    fn differs(&self) -> bool {
        let is_same = |old: &&PackageFiles| {
            old.files.len() == self.new.files.len()
                && self.new.files.iter().all(|(name, file)| has_same_file(old, name, file))
        };
        !self.new.files.is_empty() && !self.old.iter().any(is_same)
    }

    fn is_new_file(&self, name: &str) -> bool {
        self.new
            .files
            .get(name)
            .is_some_and(|file| !self.old.iter().any(|old| has_same_file(old, name, file)))
    }

    /// For each test or example that is new or changed, two words that an import from outside would have.
    fn words_that_load_its_tests(&self) -> Vec<[&'a str; 2]> {
        let is_code = |name: &str| language_by_name(name).is_some() && !name.contains(".d.");
        let tests = self.new.files.keys().filter(|it| is_aside(it) && is_code(it) && self.is_new_file(it));
        let package = |file: &'a str| {
            if self.new.is_python { file.split(['/', '.']).next().unwrap_or(file) } else { &self.new.name }
        };
        tests.map(|it| [package(it), word_in_import_of(it)]).collect()
    }

    /// Against the approved release that is most like it.
    fn files(&self) -> Vec<ChangedFile> {
        let likeness = |old: &&&PackageFiles| {
            self.new.files.iter().filter(|(name, file)| has_same_file(old, name, file)).count()
        };
        ChangedFile::between(self.old.iter().max_by_key(likeness).copied(), self.new)
    }

    fn finding(
        &self,
        kind: CodeFindingKind,
        value: &str,
        file: &str,
        offset: impl FnOnce(&str) -> usize,
    ) -> CodeFinding {
        let source = self.new.text(file);
        let offset = source.as_deref().map_or(0, offset);
        CodeFinding::new(kind, (&self.new.name, &self.new.version), value).at(file, source.as_deref(), offset)
    }

    fn install_findings(&self) -> Vec<CodeFinding> {
        let before = Vec::from_iter(self.old.iter().flat_map(|it| it.install_steps()));
        let is_news = |step: &&InstallStep| {
            !before.contains(step) || (!step.file.ends_with(MANIFEST) && self.is_new_file(&step.file))
        };
        let steps = self.new.install_steps();
        let of_step = |step: &InstallStep| {
            self.finding(CodeFindingKind::RunsAtInstall, &step.what, &step.file, |source| {
                source.find(&step.marker).unwrap_or(0)
            })
        };
        let findings = Vec::from_iter(steps.iter().filter(is_news).map(of_step));
        if !findings.is_empty() {
            return findings;
        }
        let words = self.new.words_of_install_scripts();
        let scripts = BTreeSet::from_iter(
            words.iter().flat_map(|it| self.new.module("", it)).filter(|it| self.is_new_file(it)),
        );
        let of_script = |file: &str| {
            let old = self.old.iter().find_map(|it| it.text(file)).unwrap_or_default();
            let first_difference =
                |source: &str| source.bytes().zip(old.bytes()).take_while(|(a, b)| a == b).count();
            self.finding(
                CodeFindingKind::RunsAtInstall,
                "its install script has changed",
                file,
                first_difference,
            )
        };
        scripts.into_iter().filter(|it| language_by_name(it).is_some()).map(of_script).collect()
    }

    fn code_findings(&self, before: &[Survey], after: &Survey<'a>, is_main: bool) -> Vec<CodeFinding> {
        let mut known = BTreeSet::from_iter(
            before.iter().flat_map(Survey::values).flat_map(|it| it.iter()).map(|(it, _)| it),
        );
        let could = BTreeSet::from_iter(known.iter().filter_map(|it| it.capability()));
        let started_programs = known.iter().any(|it| it.starts_a_program());
        let passed_on = BTreeSet::from_iter(
            known.iter().filter_map(|it| if let Sighting::PassesOn(name) = it { Some(name) } else { None }),
        );
        let is_only_other_means = |it: &Sighting| match it {
            // Libraries often change how they do what they did before.
            Sighting::Capability(capability, _) => !is_main && could.contains(capability),
            Sighting::Secret(name) => passed_on.contains(name),
            _ => false,
        };
        // What runs is shown sooner than the source that it was compiled from, and that sooner than data.
        let mut files = Vec::from_iter(after);
        files.sort_by_key(|(name, _)| language_by_name(name).unwrap_or(Language::Data));
        let mut news = Vec::new();
        for (file, seen) in files {
            let mut seen =
                Vec::from_iter(seen.iter().filter(|(it, _)| known.insert(it) && !is_only_other_means(it)));
            seen.sort_by_key(|(_, offset)| *offset);
            news.extend(seen.into_iter().filter_map(|(it, offset)| News::of(it, file, *offset)));
        }
        news.retain(|it| it.file != MANIFEST || !self.new.is_in_unused_member(&it.value));
        let (mut counts, mut groups) = (BTreeMap::new(), BTreeMap::<_, Vec<&News>>::new());
        news.iter().for_each(|it| *counts.entry(it.kind).or_insert(0) += 1);
        for it in &news {
            let together = match it.kind {
                _ if self.old.is_empty() => "",
                CodeFindingKind::NewCapability => it.heading(),
                CodeFindingKind::NewAddress | CodeFindingKind::NewSecret if counts[&it.kind] > MOST_APART => {
                    it.file
                }
                _ => &it.value,
            };
            groups.entry((it.kind, together)).or_default().push(it);
        }
        let of_group = |mut group: Vec<&News>| {
            // The one line that is shown is that of the graver capability.
            let first = *group.iter().min_by_key(|it| it.capability == Some(Capability::Connections))?;
            group.sort_by_key(|it| (it.heading() != first.heading(), it.heading()));
            let values = |alike: &[&News]| {
                let is_one_more = started_programs && alike[0].starts_a_program;
                let heading = if is_one_more { "starts more programs: " } else { alike[0].heading() };
                heading.to_owned() + &Vec::from_iter(alike.iter().map(|it| &*it.value)).join(", ")
            };
            let value =
                Vec::from_iter(group.chunk_by(|a, b| a.heading() == b.heading()).map(values)).join("; ");
            Some(self.finding(first.kind, &value, first.file, |_| first.offset))
        };
        groups.into_values().filter_map(of_group).collect()
    }
}

/// A sighting that the approved releases lack.
pub(super) struct News<'a> {
    pub kind: CodeFindingKind,
    capability: Option<Capability>,
    starts_a_program: bool,
    pub value: String,
    file: &'a str,
    offset: usize,
}

impl<'a> News<'a> {
    /// `None` for what is never a finding.
    pub fn of(sighting: &Sighting, file: &'a str, offset: usize) -> Option<Self> {
        let (kind, value) = match sighting {
            Sighting::Address(address) => (CodeFindingKind::NewAddress, address),
            Sighting::Secret(secret) => (CodeFindingKind::NewSecret, secret),
            Sighting::Unreadable(what) => (CodeFindingKind::Unreadable, what),
            Sighting::Capability(_, means) | Sighting::Command(means) => {
                (CodeFindingKind::NewCapability, means)
            }
            Sighting::Loads(_) | Sighting::Names(_) | Sighting::PassesOn(_) => return None,
        };
        let (capability, starts_a_program) = (sighting.capability(), sighting.starts_a_program());
        Some(Self { kind, capability, starts_a_program, value: value.clone(), file, offset })
    }

    /// The words that its value follows.
    pub fn heading(&self) -> &'static str {
        match self.capability {
            Some(Capability::Programs) if self.starts_a_program => "starts programs: ",
            Some(Capability::Programs) => "loads ",
            Some(Capability::Connections) => "opens connections: ",
            Some(Capability::Evaluation) => "evaluates text: ",
            None => "",
        }
    }
}
