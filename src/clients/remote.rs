//! Turns a remote entry into one that starts the proxy, and back.
//!
//! Header values move into the entry's environment: there the client still fills its variables in, and
//! other processes cannot read them. The entry changes shape, so its old bytes are kept in the store.

use super::syntax::{list, quote};
use super::undo::{Shape, Undo};
use super::{Config, Entry, Transport, Wrapper};
use crate::options::Spelled;

pub const HEADER_VARIABLE: &str = "MCP_PIN_HEADER_";

pub(super) fn wrap(config: &mut Config, index: usize, program: &str, mut options: Spelled) -> Option<()> {
    let entry = config.entries().get(index)?.clone();
    let Transport::Remote { url, headers, shape, .. } = &entry.transport else { return None };
    let Shape { url_key, headers_key, kind } = shape;
    let env: Vec<_> = headers
        .iter()
        .zip(1..)
        .map(|((_, value), number)| (format!("{HEADER_VARIABLE}{number}"), value.clone()))
        .collect();
    headers.iter().zip(&env).for_each(|((name, _), (variable, _))| {
        options.add("--header-env", Some(format!("{name}={variable}")))
    });
    options.add("--url", Some(url));
    let (words, is_one_list) =
        ([vec![program.to_owned()], options.words()].concat(), kind.as_deref() == Some("remote"));

    let mut members =
        Vec::from_iter(kind.as_ref().map(|_| ("type", quote(if is_one_list { "local" } else { "stdio" }))));
    members.extend(if is_one_list {
        vec![("command", list(&words))]
    } else {
        vec![("command", quote(program)), ("args", list(&words[1..]))]
    });
    members.extend(
        (!env.is_empty())
            .then(|| (if is_one_list { "environment" } else { "env" }, config.map_literal(&env))),
    );
    let (old, name) = (config.contents(), options.value("--name")?.to_owned());
    config.reshape(
        index,
        url_key,
        &["type", headers_key],
        &members,
        Entry { transport: Transport::Command(words), env, ..entry.clone() },
    )?;
    config.undos.push(Undo::new(&name, &old, &config.contents(), shape.clone()));
    Some(())
}

/// Gives a wrapped remote entry other options.
pub(super) fn rewrite(config: &mut Config, index: usize, program: &str, options: &Spelled) -> Option<()> {
    let words = [vec![program.to_owned()], options.words()].concat();
    config.edit(index, words.clone(), |splicer, spelling| splicer.replace_words(spelling, &words))
}

pub(super) fn unwrap(config: &mut Config, index: usize, wrapper: &Wrapper, undo: Option<Undo>) -> Option<()> {
    let (entry, url) = (config.entries().get(index)?.clone(), wrapper.options.value("--url")?);
    let from_env = wrapper.options.values("--header-env").map(|pair| {
        let (name, variable) = pair.split_once('=')?;
        entry.env.iter().find(|(set, _)| set == variable).map(|(_, value)| (name.to_owned(), value.clone()))
    });
    let written = wrapper
        .options
        .values("--header")
        .map(|header| header.split_once(':').map(|(name, value)| (name.into(), value.trim().into())));
    let headers: Vec<_> = from_env.chain(written).collect::<Option<_>>()?;

    if undo.as_ref().is_some_and(|undo| config.restore(index, &undo.after, &undo.before, url).is_some()) {
        return Some(());
    }
    // Anything else in the environment would be lost.
    entry.env.iter().all(|(name, _)| name.starts_with(HEADER_VARIABLE)).then_some(())?;
    let Shape { url_key, headers_key, kind } =
        undo.map_or_else(|| config.usual_remote_shape(), |undo| undo.shape);
    let mut members = Vec::from_iter(kind.as_ref().map(|kind| ("type", quote(kind))));
    members.push((&url_key, quote(url)));
    let map = config.map_literal(&headers);
    members.extend((!headers.is_empty()).then(|| {
        (
            headers_key.as_str(),
            if headers_key == "requestOptions" { format!("{{\"headers\": {map}}}") } else { map },
        )
    }));
    let headers_key = if headers.is_empty() { "headers".into() } else { headers_key.clone() };
    let shape = Shape { url_key: url_key.clone(), headers_key, kind: kind.clone() };
    let transport = Transport::Remote { url: url.into(), headers, shape, obstacle: None };
    config.reshape(
        index,
        "command",
        &["type", "args", "env", "environment"],
        &members,
        Entry { transport, env: Vec::new(), ..entry.clone() },
    )
}
