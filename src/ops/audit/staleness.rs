//! What the registry has said of the tree that an entry runs from, and whether anyone has looked lately.

use super::{FindingKind, ServerEntry};
use crate::base::advice::{Commands, Problem};
use crate::base::text::age;
use crate::ops::watch::NewsOfServer;
use crate::packages::TreeFile;
use crate::store::Store;
use crate::trust::code_pin::PinnedPackages;
use crate::trust::news::{MONTH, NewsFile, is_older_than};

/// What is no fault goes into the entry's notes.
pub fn check_news(
    it: &mut ServerEntry,
    tree: &TreeFile,
    store: &Store,
    commands: &Commands,
) -> Vec<(FindingKind, Problem)> {
    let server = &it.server();
    let mut news = NewsFile::of(store, server, &tree.package).read().unwrap_or_default();
    news.lock = it.lock_entry.as_ref().map(|entry| std::path::absolute(&entry.path).unwrap_or_default());
    let said = NewsOfServer { server: server.clone(), news };
    let NewsOfServer { news, .. } = &said;
    let mut findings = Vec::from_iter(said.advisories(commands).map(|it| (FindingKind::Advisory, it)));
    findings.extend(said.withdrawal(commands).map(|it| (FindingKind::Withdrawn, it)));
    (it.newer_release, it.lacks_advisories) = (news.newer.clone(), news.offers_no_advisories);
    if news.offers_no_advisories {
        it.notes.insert("not checked for security advisories, which the registry does not offer".into());
    }
    let unchecked = news.as_of(tree).filter(|time| is_older_than(Some(*time), MONTH)).map(|time| {
        let cause =
            news.failure.as_ref().map(|it| format!("; the last try failed: {it}")).unwrap_or_default();
        format!("its code has not been checked for advisories or upgrades in {}{cause}", age(time))
    });
    // A person who has run `upgrade` lately knows, and a lock is the team's to move.
    let looked = PinnedPackages { store, server }.notes().ok().and_then(|it| it.checked).max(tree.written());
    match unchecked.or(said.waiting_upgrade()) {
        Some(cause) if news.lock.is_none() && is_older_than(looked, MONTH) => {
            findings.push((FindingKind::StaleCode, Problem::new(cause, commands.run("upgrade"))));
        }
        cause => it.notes.extend(cause.map(|cause| format!("{cause}; {}", said.upgrade_step(commands)))),
    }
    findings
}
