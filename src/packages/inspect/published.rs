//! What the registry says of a new tree: advisories, provenance and who published it.

use super::finding::{CodeFinding, CodeFindingKind};
use super::{CodeReview, TreeSide};
use crate::base::parallel::side_by_side;
use crate::base::text::{count, shorten};
use crate::core::surface::PackageTree;
use crate::packages::registry::{AT_ONCE, Advisories, Advisory, Answer, Provenance, Registry, Unanswered};
use crate::packages::{PackageRequest, TreeRelease};

pub(super) const ADVISORIES: &str = "advisories";
const PROVENANCE: &str = "provenance";

fn advisories_of<'a>(
    registry: Answer<&dyn Registry>,
    releases: impl Iterator<Item = &'a TreeRelease>,
) -> Advisories {
    let mut releases = Vec::from_iter(releases.filter(|it| it.is_from_registry));
    releases.sort_by_key(|it| (&it.name, &it.version));
    releases.dedup_by_key(|it| (&it.name, &it.version));
    registry.map_or_else(
        |why| Advisories { found: Vec::new(), unanswered: vec![why] },
        |it| it.advisories(&releases),
    )
}

impl Advisory {
    /// "critical: Malware in helper"
    pub fn summary(&self) -> String {
        let severity = self.severity.as_ref().map(|it| format!("{}: ", shorten(it, 20))).unwrap_or_default();
        format!("{severity}{}", shorten(if self.title.is_empty() { &self.id } else { &self.title }, 120))
    }

    /// Lower for a worse one.
    pub fn rank(&self) -> usize {
        let place = ["critical", "high", "moderate", "low"]
            .iter()
            .position(|it| self.severity.as_deref() == Some(it));
        if self.is_malware { 0 } else { 1 + place.unwrap_or(2) }
    }

    fn finding(&self) -> CodeFinding {
        let finding =
            CodeFinding::new(CodeFindingKind::Advisory, (&self.package, &self.version), &self.summary());
        CodeFinding { text: self.url.as_ref().map(|it| shorten(it, 200)), ..finding }
    }
}

impl CodeReview {
    pub(super) fn ask_registry(&mut self, registry: Answer<&dyn Registry>, old: &TreeSide, new: &TreeSide) {
        self.compare_advisories(registry.clone(), old, new);
        match registry {
            Ok(registry) => {
                self.compare_provenance(registry, old, new);
                self.compare_publishers(registry, old, new);
            }
            Err(why) => self.note_unanswered(PROVENANCE, why),
        }
    }

    fn compare_advisories(&mut self, registry: Answer<&dyn Registry>, old: &TreeSide, new: &TreeSide) {
        let Advisories { found, unanswered } =
            advisories_of(registry, old.releases.iter().chain(&new.releases));
        let is_complete = unanswered.iter().all(|it| *it == Unanswered::NotOffered);
        unanswered.into_iter().for_each(|why| self.note_unanswered(ADVISORIES, why));
        let [before, after] = [old, new].map(|side| {
            let is_in_tree = |it: &&Advisory| {
                side.releases
                    .iter()
                    .any(|release| (&release.name, &release.version) == (&it.package, &it.version))
            };
            Vec::from_iter(found.iter().filter(is_in_tree))
        });
        let is_among = |all: &[&Advisory], one: &Advisory| {
            all.iter().any(|it| (&it.package, &it.id) == (&one.package, &one.id))
        };
        // Malware is never old news.
        let (news, known): (Vec<&Advisory>, Vec<_>) =
            after.iter().partition(|it| it.is_malware || !is_among(&before, it));
        self.advisories = after.iter().copied().cloned().collect();
        self.findings.extend(news.into_iter().map(Advisory::finding));
        self.remaining = known.into_iter().cloned().collect();
        self.fixed = before.into_iter().filter(|it| is_complete && !is_among(&after, it)).cloned().collect();
    }

    /// Only with the approved release: many honest packages had provenance at some time and have none now.
    fn compare_provenance(&mut self, registry: &dyn Registry, old: &TreeSide, new: &TreeSide) {
        let with_predecessor = |release| Some((old.predecessor_of(release)?, release));
        let pairs = new.not_in(old).into_iter().filter(|it| it.is_from_registry).filter_map(with_predecessor);
        let answers = side_by_side(pairs, AT_ONCE, |(before, after): (_, &TreeRelease)| {
            match registry.provenance(before)? {
                Provenance::None => Err(Unanswered::NotOffered),
                Provenance::Built { repository } => Ok((after, repository, registry.provenance(after)?)),
            }
        });
        if !answers.is_empty()
            && answers.iter().all(|it| it.as_ref().is_err_and(|it| *it == Unanswered::NotOffered))
        {
            self.note_unanswered(PROVENANCE, Unanswered::NotOffered);
        }
        for answer in answers {
            let (release, value) = match answer {
                Ok((release, _, Provenance::None)) => {
                    (release, "it has none, and the approved release had".into())
                }
                Ok((release, Some(old), Provenance::Built { repository: Some(new) })) if old != new => {
                    (release, format!("built from {new}, and before from {old}"))
                }
                Err(why @ Unanswered::Failed(_)) => {
                    self.note_unanswered(PROVENANCE, why);
                    continue;
                }
                _ => continue,
            };
            self.findings.push(CodeFinding::new(
                CodeFindingKind::ProvenanceLost,
                (&release.name, &release.version),
                &value,
            ));
        }
    }

    fn compare_publishers(&mut self, registry: &dyn Registry, old: &TreeSide, new: &TreeSide) {
        let Some(release) = new.main().filter(|it| it.is_from_registry && !old.has(it)) else { return };
        let releases = Vec::from_iter([Some(release), old.predecessor_of(release)].into_iter().flatten());
        let mut answers = registry.publications(&releases).unwrap_or_default().into_iter();
        let (after, before) = (answers.next().unwrap_or_default(), answers.next().unwrap_or_default());
        self.published = after.time;
        self.publishers = before.publisher.zip(after.publisher).filter(|(old, new)| old != new);
    }
}

impl TreeSide {
    fn main(&self) -> Option<&TreeRelease> {
        let PackageTree { name, version, .. } = &self.package;
        self.releases.iter().find(|it| {
            it.version == *version && (it.name == *name || it.folder == format!("node_modules/{name}"))
        })
    }

    /// The release of that name in the same place, or else any.
    fn predecessor_of(&self, release: &TreeRelease) -> Option<&TreeRelease> {
        let same_name = self.releases.iter().filter(|it| it.name == release.name && it.is_from_registry);
        same_name.max_by_key(|it| it.folder == release.folder)
    }
}

/// The advisories of one tree, with no other to compare it with.
pub struct TreeAdvisories(Advisories);

impl TreeAdvisories {
    pub fn of(request: &PackageRequest, package: &PackageTree, text: &str) -> Self {
        Self(advisories_of(
            request.registry().as_deref().map_err(Clone::clone),
            package.releases(text).iter(),
        ))
    }

    pub fn found(&self) -> &[Advisory] {
        &self.0.found
    }

    pub fn is_complete(&self) -> bool {
        self.0.unanswered.is_empty()
    }

    /// Why a registry that has advisories did not give them.
    pub fn failure(&self) -> Option<&str> {
        self.0
            .unanswered
            .iter()
            .find_map(|it| if let Unanswered::Failed(cause) = it { Some(&**cause) } else { None })
    }

    /// A sentence that names each release which is listed as malware. It has the registry's own words.
    pub fn malware(&self) -> Option<String> {
        let describe = |it: &Advisory| {
            format!(
                "{} {} ({})",
                it.package,
                it.version,
                it.url.as_ref().map_or(it.summary(), |url| shorten(url, 200))
            )
        };
        let listed = Vec::from_iter(self.0.found.iter().filter(|it| it.is_malware).map(describe));
        (!listed.is_empty()).then(|| format!("its registry lists as malware: {}", listed.join(", ")))
    }

    /// What else a person should know.
    pub fn remark(&self) -> Option<String> {
        let mut names =
            Vec::from_iter(self.0.found.iter().filter(|it| !it.is_malware).map(|it| it.package.as_str()));
        let advisories = count(names.len(), "advisory");
        names.dedup();
        let failure =
            self.failure().map(|cause| format!("its advisories could not be checked, because {cause}"));
        failure.or((!names.is_empty())
            .then(|| format!("its packages have {advisories}: {}", shorten(&names.join(", "), 200))))
    }

    /// As a review whose only findings are malware.
    pub fn into_review(self, main: &str) -> CodeReview {
        let mut review = CodeReview { main: main.into(), ..CodeReview::default() };
        self.0.unanswered.into_iter().for_each(|why| review.note_unanswered(ADVISORIES, why));
        let (malware, others): (Vec<_>, _) = self.0.found.into_iter().partition(|it| it.is_malware);
        (review.findings, review.remaining) = (malware.iter().map(Advisory::finding).collect(), others);
        review
    }
}
