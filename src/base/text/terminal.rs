//! What stdout and stderr can show.

use std::io::{self, IsTerminal};

use terminal_size::{Height, Width, terminal_size_of};

use super::Look;

/// Longer lines are hard to read, however wide the window.
const MAX_WIDTH: usize = 140;

impl Look {
    pub fn of_stdout() -> Self {
        Self::of(io::stdout().is_terminal(), || terminal_size_of(io::stdout()))
    }

    pub fn of_stderr() -> Self {
        Self::of(io::stderr().is_terminal(), || terminal_size_of(io::stderr()))
    }

    fn of(is_terminal: bool, size: impl FnOnce() -> Option<(Width, Height)>) -> Self {
        if !is_terminal {
            return Self::default();
        }
        let colour = !anstyle_query::no_color()
            && anstyle_query::term_supports_color()
            && anstyle_query::windows::enable_ansi_colors().unwrap_or(true);
        let width = size().map_or(80, |(Width(width), _)| usize::from(width).min(MAX_WIDTH));
        Self { colour, width: Some(width) }
    }
}
