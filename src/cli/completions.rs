//! `mcp-pin completions`

use clap_complete::Shell;

use super::console;
use super::error::Outcome;
use crate::exit;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to print them for
    shell: Shell,
}

pub fn run(mut definition: clap::Command, args: Args) -> Outcome {
    // Into memory first: the generator panics when it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut definition, "mcp-pin", &mut script);
    console::write(script)?;
    Ok(exit::OK)
}
