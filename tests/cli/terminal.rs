//! A command at a terminal, with a person who answers it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};

use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

/// How every question ends.
const PROMPT: &[u8] = b"[?] help: ";

pub struct Terminal {
    screen: File,
    pub process: Child,
}

impl Terminal {
    pub fn run(mut command: Command, rows: u16, pager: &str) -> Self {
        let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        unlockpt(&screen).unwrap();
        tcsetwinsize(&screen, Winsize { ws_row: rows, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let name = ptsname(&screen, []).unwrap();
        let side = || File::options().read(true).write(true).open(name.to_str().unwrap()).unwrap();
        command.env("NO_COLOR", "1").env("PAGER", pager).stdin(side()).stdout(side()).stderr(side());
        Self { screen: screen.into(), process: command.spawn().unwrap() }
    }

    /// All that is printed up to the next question, or to the end.
    pub fn read(&mut self) -> String {
        let (mut text, mut byte) = (Vec::new(), [0]);
        while !text.ends_with(PROMPT) && self.screen.read_exact(&mut byte).is_ok() {
            text.extend(byte);
        }
        String::from_utf8(text).unwrap().replace('\r', "")
    }

    pub fn answer(&mut self, answer: &str) -> String {
        writeln!(self.screen, "{answer}").unwrap();
        self.read()
    }
}
