//! What each sort of value has to be. An error is the rule that a value breaks, and never repeats the value.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::launch::sandbox::HostRule;

pub fn seconds(typed: &str) -> Result<Duration, &'static str> {
    let seconds = typed.parse::<f64>().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 86_400.0);
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds above 0 and at most 86400")
}

pub fn variable_name(typed: &str) -> Result<String, &'static str> {
    let valid =
        !typed.is_empty() && !typed.contains(|c: char| c == '=' || c.is_whitespace() || c.is_control());
    valid.then(|| typed.into()).ok_or("give only a variable's name, without `=` or a value")
}

/// A list in one value would match no tool, and hide them all without a word.
pub fn tool_glob(typed: &str) -> Result<String, &'static str> {
    let valid = !typed.is_empty() && !typed.contains(|c: char| ",|{[".contains(c) || c.is_whitespace());
    valid.then(|| typed.into()).ok_or("give one name at a time, with * for any text and ? for one character")
}

/// A [`Choice`](super::Choice) holds every value as a list of words, as a command line gives them.
fn each<'de, D: Deserializer<'de>, T, E: fmt::Display>(
    words: D,
    parse: impl Fn(&OsStr) -> Result<T, E>,
) -> Result<Vec<T>, D::Error> {
    Vec::<OsString>::deserialize(words)?.iter().map(|word| parse(word).map_err(D::Error::custom)).collect()
}

fn only<T, E: serde::de::Error>(values: Vec<T>) -> Result<T, E> {
    <[T; 1]>::try_from(values).map(|[value]| value).map_err(|_| E::custom("give one value, not a list"))
}

pub fn paths<'de, D: Deserializer<'de>>(words: D) -> Result<Vec<PathBuf>, D::Error> {
    each(words, |word| (!word.is_empty()).then(|| word.into()).ok_or("give it a value"))
}

pub fn path<'de, D: Deserializer<'de>>(words: D) -> Result<Option<PathBuf>, D::Error> {
    only(paths(words)?).map(Some)
}

pub fn choice<'de, D: Deserializer<'de>, T: ValueEnum>(words: D) -> Result<T, D::Error> {
    let names =
        T::value_variants().iter().filter_map(|it| Some(it.to_possible_value()?.get_name().to_owned()));
    let rule = |_| format!("give one of {}", Vec::from_iter(names.clone()).join(", "));
    only(each(words, |word| T::from_str(&word.to_string_lossy(), false).map_err(rule))?)
}

pub fn duration<'de, D: Deserializer<'de>>(words: D) -> Result<Option<Duration>, D::Error> {
    only(each(words, |word| seconds(&word.to_string_lossy()))?).map(Some)
}

pub fn variable_names<'de, D: Deserializer<'de>>(words: D) -> Result<Vec<String>, D::Error> {
    each(words, |word| variable_name(&word.to_string_lossy()))
}

pub fn tool_globs<'de, D: Deserializer<'de>>(words: D) -> Result<Vec<String>, D::Error> {
    each(words, |word| tool_glob(&word.to_string_lossy()))
}

pub fn hosts<'de, D: Deserializer<'de>>(words: D) -> Result<Vec<HostRule>, D::Error> {
    each(words, |word| word.to_string_lossy().parse())
}
