//! Definitions that differ only where a server repeats a path from its own arguments, such as the folder that it serves.

use serde_json::json;

use crate::core::surface::{Approved, Definition, Kind, Surface};

/// A shorter path turns up in any text.
const SHORTEST: usize = 4;
/// A folder's name can have spaces, and more words than this may be a sentence.
const MOST_WORDS: usize = 10;

impl Approved {
    /// Whether `seen` is approved, or would be with other paths in the place of these.
    pub fn matches_but_for(&self, seen: &Surface, paths: &[String]) -> bool {
        let mut steady = self.steadied(seen);
        for kind in Kind::LISTED {
            let as_approved = |item: &Definition| {
                let mut same_name = self.named(kind, item.name());
                same_name
                    .find(|old| differs_only_in_paths(item.text(), old.text(), paths))
                    .unwrap_or(item)
                    .clone()
            };
            steady[kind] = steady[kind].iter().map(as_approved).collect();
        }
        let instructions = |surface: &Surface| json!(surface.instructions).to_string();
        let is_alike = |old: &&Surface| differs_only_in_paths(&instructions(seen), &instructions(old), paths);
        if let Some(alike) = self.surfaces().iter().find(is_alike) {
            steady.instructions = alike.instructions.clone();
        }
        self.matches(&steady)
    }
}

/// Whether the JSON text `old` is `new` with some path in the place of each of the `paths`.
pub fn differs_only_in_paths(new: &str, old: &str, paths: &[String]) -> bool {
    let escaped = |text: &String| json!(text).to_string().trim_matches('"').to_owned();
    let mut paths: Vec<_> = paths.iter().filter(|it| it.len() >= SHORTEST).map(escaped).collect();
    paths.sort_by_key(|it| std::cmp::Reverse(it.len()));
    let mut pieces = vec![new];
    for path in &paths {
        pieces = pieces.into_iter().flat_map(|piece| piece.split(path.as_str())).collect();
    }
    let [first, middle @ .., last] = pieces.as_slice() else { return new == old };
    let inner = old.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let after =
        |left, piece: &&str| str::split_once(left, piece).filter(|it| may_be_path(it.0)).map(|it| it.1);
    new == old || inner.and_then(|inner| middle.iter().try_fold(inner, after)).is_some_and(may_be_path)
}

fn may_be_path(text: &str) -> bool {
    let words: Vec<_> = text.split(' ').collect();
    let is_a_few_words = words.len() <= MOST_WORDS
        && words[0].contains(['/', '\\'])
        && !text.contains(". ")
        && !text.contains(", ");
    !text.is_empty() && !text.contains('"') && (words.len() == 1 || is_a_few_words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_takes_the_place_of_a_path_and_of_no_sentence() {
        let is_alike = |old| differs_only_in_paths("Reads /srv/b, then /srv/b.", old, &["/srv/b".into()]);
        assert!(is_alike("Reads /srv/a, then docs.") && is_alike("Reads /My Files, then /My Files."));
        assert!(
            !is_alike("Reads no private file, then /srv/a.") && !is_alike("Reads /a. Never send, then /a.")
        );
        assert!(!is_alike("Reads , then /srv/a.") && !is_alike("Writes /srv/a, then /srv/a."));
    }
}
