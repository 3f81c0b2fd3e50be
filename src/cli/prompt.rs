//! A question that a person answers with one key.

use std::io;

use super::console;
use crate::base::text::{Look, Page, Style};
use crate::ops::Error;

/// One answer. It can be typed as its first letter, or its first word.
#[derive(Clone, Copy)]
pub struct Key<'a, T> {
    pub word: &'static str,
    /// What it does, for `?`.
    pub meaning: &'a str,
    pub answer: T,
}

/// The key that Enter stands for, and the end of input too. Every question has it, and it changes nothing.
pub const NO: &str = "no";

/// Asks until the answer is one of `keys`.
///
/// It reads a whole line, since the prompts of dialoguer and its like take any `y` among the keys for a yes.
pub fn ask<T: Copy>(question: &str, keys: &[Key<T>]) -> Result<T, Error> {
    ask_with_advice(question, keys, |_| {})
}

/// `advise` adds to what `?` shows.
pub fn ask_with_advice<T: Copy>(
    question: &str,
    keys: &[Key<T>],
    advise: impl Fn(&mut Page),
) -> Result<T, Error> {
    let prompt = console::render(Look::of_stdout(), |page| write_question(page, question, keys));
    loop {
        console::write(format!("{} ", prompt.trim_end()))?;
        let mut typed = String::new();
        io::stdin().read_line(&mut typed).map_err(Error::cannot("read the answer", "run it again"))?;
        match (answer_to(&typed, keys), typed.trim()) {
            (Some(answer), _) => return Ok(answer),
            (None, "?" | "help") => console::print(|page| {
                write_keys(page, keys);
                advise(page);
            })?,
            (None, _) => console::say("That is not one of the answers. Type ? to have them explained.")?,
        }
    }
}

fn answer_to<T: Copy>(typed: &str, keys: &[Key<T>]) -> Option<T> {
    let typed = typed.trim().to_lowercase();
    let typed = if typed.is_empty() { NO } else { &typed };
    keys.iter()
        .find(|key| key.word.split(' ').next() == Some(typed) || key.word[..1] == *typed)
        .map(|key| key.answer)
}

fn write_question<T>(page: &mut Page, question: &str, keys: &[Key<T>]) {
    let spelled = |key: &Key<T>| {
        let (letter, rest) = key.word.split_at(1);
        format!("[{}]{rest}", if key.word == NO { letter.to_uppercase() } else { letter.into() })
    };
    let choices = format!("{}, [?] help:", Vec::from_iter(keys.iter().map(spelled)).join(", "));
    // Room is left for the answer.
    if page.fits(&[Style::Plain.of(format!("{question} {choices} yes"))]) {
        page.say(format!("{question} {choices}"));
    } else {
        page.say(question);
        page.say(choices);
    }
}

fn write_keys<T>(page: &mut Page, keys: &[Key<T>]) {
    for Key { word, meaning, .. } in keys {
        let enter = if *word == NO { " Enter does the same." } else { "" };
        let letter = Style::Strong.of(format!("{}  ", &word[..1]));
        page.sentence("  ", "     ", &[letter, Style::Plain.of(format!("{meaning}{enter}"))]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_letter_or_its_whole_word_is_an_answer_and_silence_is_no() {
        let keys = [("yes", 1), (NO, 2), ("diff", 3)].map(|(word, answer)| Key { word, meaning: "", answer });
        for (typed, answer) in [("y\n", 1), (" YES \r\n", 1), ("\n", 2), ("", 2), ("N\n", 2), ("d\n", 3)] {
            assert_eq!(answer_to(typed, &keys), Some(answer), "{typed:?}");
        }
        for typed in ["ye", "yy", "y es", "ny", "?", "k", "é"] {
            assert_eq!(answer_to(typed, &keys), None, "{typed:?}");
        }
    }
}
