//! The rule by which a listing matches what was approved.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{AppPage, Body, Definition, Digest, Kind, LateFile, Set, Skill, Surface, ToolScope, Varying};
use crate::base::text::{count, shown_name};

/// One or more approved surfaces, oldest first, and the fields that may vary in them.
#[derive(Clone, Debug)]
pub struct Approved(Arc<[Surface]>, Arc<[Varying]>);

impl Approved {
    pub fn new(surfaces: Vec<Surface>) -> Option<Self> {
        (!surfaces.is_empty()).then(|| Self(surfaces.into(), [].into()))
    }

    pub fn with_varying(self, varying: &[Varying]) -> Self {
        Self(self.0, varying.into())
    }

    /// What a session with this scope is held to.
    pub fn within(&self, scope: &ToolScope) -> Self {
        if scope.is_everything() {
            return self.clone();
        }
        Self(self.0.iter().map(|surface| scope.narrow(surface.clone())).collect(), self.1.clone())
    }

    pub fn surfaces(&self) -> &[Surface] {
        &self.0
    }

    pub fn varying(&self) -> &[Varying] {
        &self.1
    }

    /// Whether the two are clones of one reading. An equal approval that was read again is another.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn newest(&self) -> &Surface {
        self.0.last().expect("never empty")
    }

    pub fn holds(&self, kind: Kind, definition: &Definition) -> bool {
        self.0.iter().any(|surface| surface[kind].holds(definition))
    }

    pub fn holds_instructions(&self, instructions: Option<&str>) -> bool {
        self.0.iter().any(|surface| surface.instructions.as_deref() == instructions)
    }

    pub fn has_name(&self, kind: Kind, name: &str) -> bool {
        self.0.iter().any(|surface| surface[kind].has_name(name))
    }

    pub fn has_any(&self, kind: Kind) -> bool {
        self.0.iter().any(|surface| !surface[kind].is_empty())
    }

    /// The definitions whose names every approved surface has.
    pub fn shared(&self, kind: Kind) -> impl Iterator<Item = &Definition> {
        self.newest()[kind]
            .iter()
            .filter(move |item| self.0.iter().all(|other| other[kind].has_name(item.name())))
    }

    pub fn matches(&self, seen: &Surface) -> bool {
        self.holds_instructions(seen.instructions.as_deref())
            && Kind::ALL.into_iter().all(|kind| {
                seen[kind].iter().all(|item| self.holds(kind, item))
                    && (kind == Kind::AppPage
                        || self.shared(kind).all(|item| seen[kind].has_name(item.name())))
            })
    }

    /// Every approved definition of that name, the newest first.
    pub fn named(&self, kind: Kind, name: &str) -> impl Iterator<Item = &Definition> {
        self.0.iter().rev().flat_map(move |surface| surface[kind].named(name))
    }

    /// The pinned page of a tool that names this page in `seen`, and named another when it was approved.
    pub fn page_before(&self, page: &str, seen: &Surface) -> Option<&Definition> {
        let tools = seen[Kind::Tool]
            .iter()
            .filter(|it| AppPage::is_named_by(page, it) && !self.holds(Kind::Tool, it));
        let earlier = tools.flat_map(|it| self.named(Kind::Tool, it.name())).flat_map(AppPage::named_by);
        let mut pinned = earlier.map(|uri| AppPage::name_of(&uri)).filter(|it| it != page);
        pinned.find_map(|name| self.0.iter().rev().find_map(|it| it[Kind::AppPage].named(&name).first()))
    }

    pub fn text(&self, digest: Digest) -> Option<&str> {
        self.0.iter().find_map(|surface| surface.texts.get(digest))
    }

    /// A session sees a prompt's body, a late file or a page only when the client asks for it. For the others, the approved one
    /// stands. So does a body that lets any answer pass.
    pub fn with_content(&self, mut seen: Surface) -> Surface {
        if self.has_any(Kind::Body) || !seen[Kind::Body].is_empty() {
            let names: BTreeSet<_> = seen[Kind::Prompt].iter().map(Definition::name).collect();
            let is_live = |it: &&Definition| Body(it).is_live();
            let body = |name| match seen[Kind::Body].named(name).first() {
                Some(seen) => self.named(Kind::Body, name).find(is_live).or(Some(seen)),
                None => self.named(Kind::Body, name).next(),
            };
            let bodies = names.into_iter().filter_map(body).cloned().collect();
            seen[Kind::Body] = bodies;
        }
        if self.has_any(Kind::File) || !seen[Kind::File].is_empty() {
            let files = seen.skills().flat_map(Skill::files).filter_map(|file| {
                let mut known =
                    seen[Kind::File].named(&file.uri).iter().chain(self.named(Kind::File, &file.uri));
                known.find(|it| LateFile(it).digest() == Some(file.digest)).cloned()
            });
            let files = files.collect();
            seen[Kind::File] = files;
        }
        let pages = self.0.iter().fold(Set::default(), |older, it| older.overlaid(&it[Kind::AppPage]));
        seen[Kind::AppPage] = pages.overlaid(&seen[Kind::AppPage]);
        seen.drop_pages_that_no_tool_names();
        seen
    }

    /// A line for each thing that is approved and yet held to no text, with the reason. `without_body` ends the line for
    /// the prompts that have no body. Unless bodies `are_checked`, that is all of them.
    pub fn not_pinned(&self, are_checked: bool, without_body: &str) -> BTreeSet<String> {
        let dynamic = self.0.iter().flat_map(Surface::skills).filter(|skill| skill.is_dynamic());
        let mut lines: BTreeSet<_> = dynamic
            .map(|it| format!("the files of skill {}, which are dynamic", shown_name(it.0.name())))
            .collect();
        let prompts: BTreeSet<_> =
            self.0.iter().flat_map(|it| it[Kind::Prompt].iter()).map(Definition::name).collect();
        let mut missing = 0;
        for name in prompts {
            match self.named(Kind::Body, name).next().filter(|_| are_checked) {
                Some(body) => lines.extend(
                    Body(body)
                        .why_not_pinned()
                        .map(|why| format!("the answers of prompt {}, because {why}", shown_name(name))),
                ),
                None => missing += 1,
            }
        }
        lines.extend(
            (missing > 0).then(|| format!("the answers of {}, {without_body}", count(missing, "prompt"))),
        );
        lines
    }

    /// The same for tools' pages. `without_page` ends the line for those that have not been read.
    pub fn pages_not_pinned(&self, without_page: &str) -> BTreeSet<String> {
        let mut lines = BTreeSet::new();
        for page in self.0.iter().flat_map(|it| it[Kind::AppPage].iter()) {
            let (name, scripts) =
                (shown_name(AppPage(page).page()), Vec::from_iter(AppPage(page).outside_scripts()));
            lines.extend(
                Body(page).why_not_pinned().map(|why| format!("the code of page {name}, because {why}")),
            );
            lines.extend(
                AppPage(page).is_unread().then(|| format!("page {name}, until it can be read and reviewed")),
            );
            lines.extend(
                (!scripts.is_empty())
                    .then(|| format!("the scripts that page {name} loads from {}", scripts.join(", "))),
            );
        }
        let named = BTreeSet::from_iter(self.0.iter().flat_map(Surface::page_names));
        let missing = named.iter().filter(|it| !self.has_name(Kind::AppPage, it)).count();
        lines.extend(
            (missing > 0).then(|| format!("{} that its tools name, {without_page}", count(missing, "page"))),
        );
        lines
    }

    /// The approved surface that has most in common with `seen`; the newest of equals.
    pub fn closest(&self, seen: &Surface) -> &Surface {
        let common = |surface: &&Surface| -> usize {
            let held = |kind| seen[kind].iter().filter(|item| surface[kind].holds(item)).count();
            Kind::ALL.into_iter().map(held).sum()
        };
        match self.surfaces() {
            [only] => only,
            several => several.iter().max_by_key(common).expect("never empty"),
        }
    }
}

impl From<Surface> for Approved {
    fn from(surface: Surface) -> Self {
        Self([surface].into(), [].into())
    }
}
