//! Splits the string that a shell is given into its commands and their words. Nothing is expanded.
//!
//! Crates that split words know neither `&&` without spaces around it, nor the quoting of Windows' shells.

use std::mem::take;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Posix,
    Cmd,
    PowerShell,
}

impl Dialect {
    fn escapes(self, c: char) -> bool {
        c == ['\\', '^', '`'][self as usize]
    }

    fn quotes(self, c: char) -> bool {
        c == '"' || (c == '\'' && self != Self::Cmd)
    }
}

#[derive(Default)]
struct Commands {
    all: Vec<Vec<String>>,
    words: Vec<String>,
    /// `Some("")` after a pair of quotes with nothing in it.
    word: Option<String>,
    /// The next word is a file that input or output is redirected to.
    is_redirected: bool,
}

impl Commands {
    fn push(&mut self, c: Option<char>) {
        self.word.get_or_insert_default().extend(c);
    }

    fn end_word(&mut self) {
        self.words.extend(self.word.take().filter(|_| !take(&mut self.is_redirected)));
    }

    fn end_command(&mut self) {
        self.end_word();
        self.all.extend(Some(take(&mut self.words)).filter(|words| !words.is_empty()));
    }
}

pub fn commands_in(script: &str, dialect: Dialect) -> Vec<Vec<String>> {
    let (mut commands, mut quote, mut chars) = (Commands::default(), None, script.chars().peekable());
    while let Some(c) = chars.next() {
        match quote {
            Some(open) if c == open => quote = None,
            Some('"') if dialect.escapes(c) && chars.peek() == Some(&'"') => commands.push(chars.next()),
            Some(_) => commands.push(Some(c)),
            None if dialect.quotes(c) => {
                quote = Some(c);
                commands.push(None);
            }
            None if dialect.escapes(c) => {
                if let Some(next) = chars.next().filter(|&next| next != '\n') {
                    commands.push(Some(next));
                }
            }
            None if c == '#' && commands.word.is_none() && dialect != Dialect::Cmd => {
                while chars.next_if(|&next| next != '\n').is_some() {}
            }
            None if matches!(c, '<' | '>') => {
                // The 2 of `2>&1` is no argument.
                commands.word.take_if(|word| word.bytes().all(|byte| byte.is_ascii_digit()));
                commands.end_word();
                chars.next_if_eq(&'&');
                commands.is_redirected = true;
            }
            None if ";&|()`\n".contains(c) => commands.end_command(),
            None if c.is_whitespace() => commands.end_word(),
            None => commands.push(Some(c)),
        }
    }
    commands.end_command();
    commands.all
}
