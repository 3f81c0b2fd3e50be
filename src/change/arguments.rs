//! Definitions that differ only where a server repeats its own arguments, such as the folder that it serves.

use serde_json::json;

use crate::surface::{Approved, Definition, Kind, Surface};

/// A shorter argument turns up in any text.
const SHORTEST: usize = 4;

impl Approved {
    /// Whether `seen` is approved, or would be with other words in the place of these `arguments`.
    pub fn matches_but_for(&self, seen: &Surface, arguments: &[String]) -> bool {
        // Definitions are compared as JSON text, which escapes a path's backslashes.
        let escaped = |text: &str| json!(text).to_string().trim_matches('"').to_owned();
        let mut arguments: Vec<_> =
            arguments.iter().filter(|it| it.len() >= SHORTEST).map(|it| escaped(it)).collect();
        arguments.sort_by_key(|it| std::cmp::Reverse(it.len()));
        let mut steady = self.steadied(seen);
        for kind in Kind::LISTED {
            let as_approved = |item: &Definition| {
                let mut namesakes = self.named(kind, item.name());
                namesakes
                    .find(|old| differs_only_in(item.text(), old.text(), &arguments))
                    .unwrap_or(item)
                    .clone()
            };
            steady[kind] = steady[kind].iter().map(as_approved).collect();
        }
        let is_alike = |old: &&Surface| {
            differs_only_in(
                &json!(seen.instructions).to_string(),
                &json!(old.instructions).to_string(),
                &arguments,
            )
        };
        if let Some(alike) = self.surfaces().iter().find(is_alike) {
            steady.instructions = alike.instructions.clone();
        }
        self.matches(&steady)
    }
}

/// Whether `old` is `new` with any text in the place of each of the `words`. So `new` has no other words of its own.
fn differs_only_in(new: &str, old: &str, words: &[String]) -> bool {
    let mut pieces = vec![new];
    for word in words {
        pieces = pieces.into_iter().flat_map(|piece| piece.split(word.as_str())).collect();
    }
    let [first, middle @ .., last] = pieces.as_slice() else { return new == old };
    let inner = old.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inner
        .and_then(|inner| middle.iter().try_fold(inner, |left, piece| Some(left.split_once(piece)?.1)))
        .is_some()
}
