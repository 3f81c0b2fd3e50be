//! `mcp-pin completions`

use clap::Command;
use clap_complete::Shell;

use super::{Outcome, console};
use crate::base::exit;

const HOW: &str = "To have them in every shell, add `source <(mcp-pin completions bash)` to ~/.bashrc, or the same for zsh \
                   after `compinit`. fish takes `mcp-pin completions fish | source`.";

#[derive(clap::Args)]
#[command(after_help = HOW)]
pub struct Args {
    /// The shell to print them for
    shell: Shell,
}

pub fn run(whole: &Command, args: Args) -> Outcome {
    // Without the server's command after `--`, whose place zsh would take each of our own commands for.
    let options = whole.get_arguments().filter(|argument| !argument.is_positional()).cloned();
    let mut definition = Command::new("mcp-pin")
        .version(env!("CARGO_PKG_VERSION"))
        .args(options)
        .subcommands(whole.get_subcommands().cloned());
    // Into memory first: the generator panics when it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut definition, "mcp-pin", &mut script);
    // For bash it spells a hyphen in the program's name in two ways, and the script then matches no command.
    console::write(String::from_utf8_lossy(&script).replace("mcp__subcmd__pin", "mcp__pin"))?;
    Ok(exit::OK)
}
