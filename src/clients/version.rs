//! Writes another version into the entries that name an exact one.

use super::{Config, ConfigError, Entry, Step, Transport};
use crate::launch::runner::with_other_package;

impl Config {
    /// Has each entry that `is_meant` ask for the package `new` in place of `old`. It is not saved yet.
    pub fn change_package(
        &mut self,
        is_meant: impl Fn(&Entry) -> bool,
        old: &str,
        new: &str,
    ) -> Result<(), ConfigError> {
        let steps = self.edit_each(|_, editor| {
            let Transport::Command(words) = editor.entry.transport.clone() else { return Some(Step::Skip) };
            let own = editor
                .entry
                .wrapper()
                .filter(|_| is_meant(&editor.entry))
                .map(|it| words.len() - it.command.len());
            let Some((place, word)) = own
                .and_then(|own| with_other_package(&words[own..], old, new).map(|(at, it)| (own + at, it)))
            else {
                return Some(Step::Skip);
            };
            let mut expected = words;
            expected[place].clone_from(&word);
            editor.respell(expected, |splicer, spelling| splicer.replace_word(spelling, place, &word))?;
            Some(Step::Leave("it has the new version"))
        });
        let is_done =
            steps.iter().any(|it| *it != Step::Skip) && !steps.iter().any(|it| matches!(it, Step::Cannot(_)));
        if is_done { Ok(()) } else { Err(ConfigError::VersionNotEditable(self.location.path.clone())) }
    }
}
