//! `--desktop-notices`: which server waits and what to run, in the system's notifications.
//!
//! A process of its own shows each one, so a desktop that is slow or absent costs the session nothing, and a
//! session that ends at once does not take the notice with it.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use crate::base::exit;
use crate::base::text::{Visible, shorten};

/// The first argument by which mcp-pin knows that it is to show a notice.
pub const ARGUMENT: &str = "__notice";
/// A server whose text differs at every listing has a new change each time.
const MAX_IN_A_SESSION: usize = 3;
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// The default gives none.
#[derive(Clone, Default)]
pub struct Notices {
    left: Arc<AtomicUsize>,
}

impl Notices {
    pub fn on() -> Self {
        Self { left: Arc::new(MAX_IN_A_SESSION.into()) }
    }

    pub fn give(&self, server: &str, command: &str, is_first: impl FnOnce() -> bool) {
        if self.left.load(Ordering::Relaxed) == 0 || !is_first() {
            return;
        }
        self.left.fetch_sub(1, Ordering::Relaxed);
        let title = format!("mcp-pin: {} waits for your review", Visible(&shorten(server, 60)));
        let body = format!("Run in a terminal: {}", Visible(command));
        let Ok(program) = crate::launch::upstream::own_program() else { return };
        let mut helper = Command::new(program);
        helper
            .args([ARGUMENT, &title, &body])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut helper, 0);
        if let Ok(mut helper) = helper.spawn() {
            let _ = thread::Builder::new().spawn(move || helper.wait());
        }
    }
}

/// The helper's `main`.
pub fn run(arguments: &[OsString]) -> i32 {
    let [title, body] = arguments else { return exit::USAGE };
    let _ = thread::Builder::new().spawn(|| {
        thread::sleep(TIME_LIMIT);
        std::process::exit(exit::FAILURE);
    });
    show(&title.to_string_lossy(), &body.to_string_lossy()).map_or(exit::FAILURE, |()| exit::OK)
}

#[cfg(all(feature = "notices", not(target_os = "macos")))]
fn show(title: &str, body: &str) -> Option<()> {
    // Outside Windows a body is markup.
    let body = if cfg!(windows) { body.into() } else { maud::html!((body)).into_string() };
    let mut notice = notify_rust::Notification::new();
    notice.appname("mcp-pin").icon("dialog-warning").summary(title).body(&body).show().ok().map(drop)
}

#[cfg(not(any(feature = "notices", target_os = "macos")))]
fn show(_: &str, _: &str) -> Option<()> {
    None
}

/// The texts go in variables, so they are never read as part of the script.
#[cfg(target_os = "macos")]
fn show(title: &str, body: &str) -> Option<()> {
    const SCRIPT: &str = r#"display notification (system attribute "NOTICE_BODY") with title (system attribute "NOTICE_TITLE")"#;
    let texts = [("NOTICE_TITLE", title), ("NOTICE_BODY", body)];
    Command::new("/usr/bin/osascript").args(["-e", SCRIPT]).envs(texts).status().ok()?.success().then_some(())
}
