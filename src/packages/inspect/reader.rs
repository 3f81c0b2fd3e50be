//! Has each file parsed by a helper process. A parser can be made to overflow its stack or to take for ever, and that
//! must cost one file and no more. Such a file is searched as text.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use super::rules::{Language, Sighting, Sightings, sightings};
use crate::base::exit;
use crate::launch::upstream::own_program;

/// The first argument by which mcp-pin knows that it is to be that helper.
pub const READ_CODE: &str = "__read-code";
/// This is the limit on how deeply code can nest. Honest code needs a few percent of it.
const STACK_BYTES: usize = 256 << 20;
const TIME_FOR_A_FILE: Duration = Duration::from_secs(60);

/// The helpers that wait for a file.
#[derive(Default)]
pub struct Readers(Mutex<Vec<Helper>>);

struct Helper(Child);

impl Readers {
    pub fn read(&self, language: Language, source: &str) -> Sightings {
        // A unit test's program is not mcp-pin, so it cannot be its own helper.
        if cfg!(test) {
            return parse_and_search(language, source);
        }
        let by_helper = |language| {
            let waiting = self.0.lock().ok()?.pop();
            let mut helper = waiting.or_else(|| Helper::start().ok())?;
            let found = helper.ask(language, source)?;
            self.0.lock().ok()?.push(helper);
            Some(found)
        };
        let unreadable = || vec![(Sighting::Unreadable("a file that could not be searched".into()), 0)];
        by_helper(language).or_else(|| by_helper(Language::Text)).unwrap_or_else(unreadable)
    }
}

impl Helper {
    fn start() -> io::Result<Self> {
        let mut command = Command::new(own_program()?);
        command
            .arg(READ_CODE)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }

    /// A question is a line with the language and the length, and then the source. The answer is one line.
    fn ask(&mut self, language: Language, source: &str) -> Option<Sightings> {
        let (input, mut answer) = (self.0.stdin.as_mut()?, String::new());
        input.write_all((serde_json::to_string(&(language, source.len())).ok()? + "\n").as_bytes()).ok()?;
        input.write_all(source.as_bytes()).ok()?;
        BufReader::new(self.0.stdout.as_mut()?).read_line(&mut answer).ok()?;
        serde_json::from_str(&answer).ok()
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub(super) fn parse_and_search(language: Language, source: &str) -> Sightings {
    #[cfg(feature = "code-review")]
    let tokens = super::parse::tokens(language, source);
    #[cfg(not(feature = "code-review"))]
    let tokens = None;
    sightings(language, source, tokens)
}

/// The helper's `main`.
pub fn read_code_as_helper() -> i32 {
    // Its crash is expected, and should leave no file behind.
    #[cfg(unix)]
    let _ = rustix::process::setrlimit(
        rustix::process::Resource::Core,
        rustix::process::Rlimit { current: Some(0), maximum: Some(0) },
    );
    let ((ask, questions), (answer, answers)) = (mpsc::channel::<(Language, String)>(), mpsc::channel());
    let parser = move || {
        questions.iter().try_for_each(|(language, source)| answer.send(parse_and_search(language, &source)))
    };
    let serve_one = || {
        let (mut input, mut line, mut source) = (io::stdin().lock(), String::new(), String::new());
        input.read_line(&mut line).ok()?;
        let (language, length): (Language, u64) = serde_json::from_str(&line).ok()?;
        input.take(length).read_to_string(&mut source).ok()?;
        ask.send((language, source)).ok()?;
        let found = answers.recv_timeout(TIME_FOR_A_FILE).ok()?;
        io::stdout().write_all((serde_json::to_string(&found).ok()? + "\n").as_bytes()).ok()
    };
    if thread::Builder::new().stack_size(STACK_BYTES).spawn(parser).is_err() {
        return exit::FAILURE;
    }
    while serve_one().is_some() {}
    exit::OK
}
