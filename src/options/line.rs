//! The proxy's command line up to the server's own: which server it is, and a layer of options.

use std::error::Error as _;

use clap::builder::NonEmptyStringValueParser;
use clap::error::{ContextKind, ErrorKind};

use super::Layer;

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Proxy options", about = None, long_about = None)]
pub struct ProxyLine {
    /// The name to pin the server under; with one, edited arguments meet the same pin
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub name: Option<String>,
    /// A remote server, in place of a command
    #[arg(long, conflicts_with_all = ["sandbox", "clean_env", "allow_daemon"])]
    pub url: Option<String>,
    /// Send it this header, as 'Name: value'; ${VAR} is filled from the environment or --secret; can be repeated
    #[arg(long, value_name = "HEADER", requires = "url")]
    pub header: Vec<String>,
    /// Send it a header whose value is this variable's; can be repeated
    #[arg(long, value_name = "NAME=VAR", requires = "url")]
    pub header_env: Vec<String>,
    #[command(flatten)]
    pub layer: Layer,
}

/// Why the parser refused a command line. A wrong value is not repeated, since it may hold a secret.
pub fn wrong_usage(error: &clap::Error) -> String {
    let part = |kind| error.get(kind).map(ToString::to_string);
    let word = part(ContextKind::InvalidArg).unwrap_or_default();
    match (error.kind(), broken_rule(error)) {
        (ErrorKind::UnknownArgument, _) => {
            let hint = part(ContextKind::SuggestedArg).map(|it| format!("; did you mean {it}?"));
            format!("there is no option {word}{}", hint.unwrap_or_default())
        }
        (ErrorKind::ValueValidation | ErrorKind::InvalidValue, Some(rule)) => {
            format!("the value of {word} is wrong: {rule}")
        }
        (ErrorKind::MissingRequiredArgument, _) => format!("this also needs {word}"),
        _ => first_paragraph(error),
    }
}

/// What a value has to be.
fn broken_rule(error: &clap::Error) -> Option<String> {
    let choices = error.get(ContextKind::ValidValue).map(ToString::to_string).filter(|it| !it.is_empty());
    error.source().map(ToString::to_string).or(choices.map(|choices| format!("give one of {choices}")))
}

/// clap's own words, without the usage that follows them.
fn first_paragraph(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let lines = text.trim_start_matches("error: ").lines().map(str::trim).take_while(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" ")
}
