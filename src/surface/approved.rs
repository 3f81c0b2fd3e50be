//! The rule by which a listing matches what was approved.

use std::sync::Arc;

use super::{Definition, Kind, Surface, ToolScope, Varying};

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
                    && self.shared(kind).all(|item| seen[kind].has_name(item.name()))
            })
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
