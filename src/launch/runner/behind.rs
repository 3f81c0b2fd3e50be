//! Finds the packages behind a program that only starts another: a shell, a secret or version manager, `wsl`.

use super::table::{COMMAND_PREFIXES, OTHER_RUNNERS, POSIX_SHELLS, RUNNERS};
use super::{Ecosystem, Invocation, Package, program_name, without_prefix};
use crate::base::shell::{Dialect, commands_in};

/// Launchers inside launchers, and words of one command. They bound the work on a hostile config.
const MAX_DEPTH: usize = 8;
const MAX_WORDS: usize = 256;

/// What runs beyond the packages of [`Invocation::of`], which are the only ones whose code can be pinned.
pub(super) fn invocations_behind(words: &[String]) -> Vec<Invocation> {
    let mut found = Vec::new();
    look_behind(words, 0, &mut found);
    found
}

/// The same for a whole command line that stands where a program belongs, which some clients hand to a shell.
pub fn invocations_in(script: &str) -> Vec<Invocation> {
    let mut found = Vec::new();
    look_in_script(script, Dialect::Posix, &[], 0, &mut found);
    found
}

fn look_at(words: &[String], depth: usize, found: &mut Vec<Invocation>) {
    if depth <= MAX_DEPTH {
        found.extend(Invocation::of(words));
        look_behind(words, depth, found);
    }
}

fn look_behind(words: &[String], depth: usize, found: &mut Vec<Invocation>) {
    let words = without_prefix(words);
    let Some((program, arguments)) = words.split_first() else { return };
    let program = program_name(program);
    if let Some((script, dialect)) = script_of(&program, arguments) {
        let given =
            arguments.iter().position(|word| *word == script).map_or(&[][..], |at| &arguments[at + 1..]);
        return look_in_script(&script, dialect, given, depth, found);
    }
    let other = Invocation::among(OTHER_RUNNERS, words).filter(runs_no_local_file);
    // A runner's own `--` comes before its package. Only one among the server's arguments starts another command.
    let runner = Invocation::of(words).filter(|it| it.runs_package);
    let own = runner.as_ref().or(other.as_ref()).map_or(0, |it| arguments.len().saturating_sub(it.arguments));
    found.extend(other);
    let runs_its_words = COMMAND_PREFIXES.split(' ').any(|prefix| prefix == program);
    let may_start_here = |at: usize| runs_its_words || (at > own && arguments[at - 1] == "--");
    if let Some(at) = (0..arguments.len()).find(|&at| may_start_here(at) && is_launcher(&arguments[at])) {
        look_at(&arguments[at..], depth + 1, found);
    } else if runs_its_words {
        // As in `ssh host "npx …"` and `doppler run --command "npx …"`.
        for word in arguments.iter().filter(|word| word.contains(' ')) {
            let script = word.strip_prefix("--command=").unwrap_or(word);
            look_in_script(script, Dialect::Posix, &[], depth, found);
        }
    }
}

/// `given` are the script's `$0`, `$1` and so on.
fn look_in_script(
    script: &str,
    dialect: Dialect,
    given: &[String],
    depth: usize,
    found: &mut Vec<Invocation>,
) {
    let filled = |word: String| match word.strip_prefix('$').map(|name| name.trim_matches(['{', '}'])) {
        Some("@" | "*") => given.get(1..).unwrap_or_default().to_vec(),
        name => vec![name.and_then(|name| given.get(name.parse::<usize>().ok()?)).cloned().unwrap_or(word)],
    };
    for command in commands_in(script, dialect) {
        let is_assignment = |word: &String| word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        let words = command.into_iter().skip_while(is_assignment).flat_map(filled).take(MAX_WORDS);
        look_at(&Vec::from_iter(words), depth + 1, found);
    }
}

/// The string that a shell is told to run.
fn script_of(program: &str, arguments: &[String]) -> Option<(String, Dialect)> {
    let after = |is_switch: fn(&str) -> bool| {
        arguments.iter().position(|word| is_switch(&word.to_ascii_lowercase())).map(|at| &arguments[at + 1..])
    };
    match program {
        "cmd" => {
            let script = after(|word| word == "/c" || word == "/k")?.join(" ");
            // `cmd /s /c` drops one pair of quotes around it all.
            let inner = script.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
            let is_all = |inner: &&str| inner.starts_with('"') || !inner.contains('"');
            Some((inner.filter(is_all).unwrap_or(&script).into(), Dialect::Cmd))
        }
        "powershell" | "pwsh" => {
            let script = after(|word| word.len() > 1 && "-command".starts_with(word))?;
            Some((script.join(" "), Dialect::PowerShell))
        }
        _ if POSIX_SHELLS.contains(&program) => {
            let is_switch =
                |word: &str| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
            Some((after(is_switch)?.iter().find(|word| !word.starts_with('-'))?.clone(), Dialect::Posix))
        }
        _ => None,
    }
}

/// Whether the program only starts another: a runner, a shell or the like.
pub fn is_launcher(word: &str) -> bool {
    let name = program_name(word);
    let runners = RUNNERS.iter().chain(OTHER_RUNNERS).flat_map(|runner| runner.programs);
    let shells = POSIX_SHELLS.iter().chain(&["cmd", "powershell", "pwsh"]);
    runners.chain(shells).copied().chain(COMMAND_PREFIXES.split(' ')).any(|known| known == name)
}

/// `deno run server.ts` and `go run .` fetch nothing by name.
fn runs_no_local_file(invocation: &Invocation) -> bool {
    let is_fetched = |it: &Package| match it.ecosystem {
        Ecosystem::Deno => ["npm:", "jsr:", "http:", "https:"].iter().any(|start| it.spec.starts_with(start)),
        Ecosystem::Go => it.spec.contains('@'),
        Ecosystem::Maven => it.spec.contains([':', '@']) && it.spec.get(1..2) != Some(":"),
        _ => !it.spec.starts_with(['.', '/', '~']) && !it.spec.starts_with("path:"),
    };
    invocation.possible_packages().any(is_fetched)
}
