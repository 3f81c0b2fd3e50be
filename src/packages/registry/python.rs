//! Python's package indexes. As for uv, a package comes from the first one that has its name.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use url::Url;

use super::client::{Connection, Login, below};
use super::{
    AT_ONCE, Advisories, Advisory, Answer, Archive, ArchiveKind, Client, Provenance, Publication, Registry,
    Unanswered, repository_name, says_malware, wrong_hash,
};
use crate::base::parallel::side_by_side;
use crate::core::surface::Digest;
use crate::packages::installer::InstallerJob;
use crate::packages::{Result, TreeRelease, python};

const JSON: &str = "application/json";
const JSON_OR_HTML: &str = "application/vnd.pypi.simple.v1+json, text/html;q=0.1";

static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"href=["']([^"'#]+)#sha256=([0-9a-f]{64})"#).expect("a fixed pattern"));

pub struct PythonIndexes {
    client: Client,
    /// In the order in which they are asked.
    urls: Vec<Url>,
}

/// A file of a release, whose hash the tree names.
struct ListedFile {
    url: Url,
    name: String,
    hash: String,
    uploaded: Option<jiff::Timestamp>,
}

impl PythonIndexes {
    pub fn of(job: &InstallerJob) -> Result<Answer<Self>> {
        let mut urls = python::indexes(job)?;
        let logins = urls.iter_mut().filter_map(Login::take_from).collect();
        let is_offline = job.settings.for_all.iter().any(|it| it == "--offline")
            || job.settings.variable("UV_OFFLINE").is_some_and(|it| it == "1" || it == "true");
        if is_offline || urls.is_empty() {
            return Ok(Err(Unanswered::NotOffered));
        }
        let connection = Connection::of(&job.settings, "SSL_CERT_FILE");
        Ok(Client::new(&connection, logins, &Vec::from_iter(&urls)).map(|client| Self { client, urls }))
    }

    /// The index that has the package, and its page there.
    fn page(&self, name: &str) -> Answer<(&Url, Vec<u8>)> {
        for index in &self.urls {
            // An index that wants a login may have the package, whose name the next one must then not learn.
            if let Some(page) = self.client.look_up(&below(index, &[name, ""]), JSON_OR_HTML, None)? {
                return Ok((index, page));
            }
        }
        Err(Unanswered::NotOffered)
    }

    /// A service beside the index's `simple/`.
    fn service(&self, index: &Url, path: &[&str]) -> Answer<Value> {
        let root = below(index, &[""]).join("..").map_err(|_| Unanswered::NotOffered)?;
        self.client.json(&below(&root, path), JSON, None)
    }

    fn files(&self, release: &TreeRelease) -> Answer<(&Url, Vec<ListedFile>)> {
        let (index, page) = self.page(&release.name)?;
        let of_link = |link: regex::Captures| json!({ "url": link[1].replace("&amp;", "&"), "hashes": { "sha256": &link[2] } });
        let in_html = || json!({ "files": Vec::from_iter(LINK.captures_iter(&String::from_utf8_lossy(&page)).map(of_link)) });
        let listing: Value = serde_json::from_slice(&page).unwrap_or_else(|_| in_html());
        let file = |listed: &Value| {
            let url = below(index, &[&release.name, ""]).join(listed["url"].as_str()?).ok()?;
            let name = percent_encoding::percent_decode_str(url.path_segments()?.next_back()?)
                .decode_utf8_lossy()
                .into();
            let hash = format!("sha256:{}", listed["hashes"]["sha256"].as_str()?);
            let uploaded = listed["upload-time"].as_str().and_then(|it| it.parse().ok());
            release.hashes.contains(&hash).then_some(ListedFile { url, name, hash, uploaded })
        };
        let files = Vec::from_iter(listing["files"].as_array().into_iter().flatten().filter_map(file));
        if files.is_empty() { Err(Unanswered::NotOffered) } else { Ok((index, files)) }
    }

    fn advisories_of(&self, release: &TreeRelease) -> Answer<Vec<Advisory>> {
        let index = match &self.urls[..] {
            [only] => only,
            _ => self.page(&release.name)?.0,
        };
        let about = self.service(index, &["pypi", &release.name, &release.version, "json"])?;
        let listed = about["vulnerabilities"].as_array().ok_or(Unanswered::NotOffered)?;
        let mut found = Vec::<Advisory>::new();
        for it in listed.iter().filter(|it| it["withdrawn"].is_null()) {
            let text = |name: &str| it[name].as_str().filter(|it| !it.is_empty());
            let ids = Vec::from_iter(
                it["aliases"].as_array().into_iter().flatten().filter_map(Value::as_str).chain(text("id")),
            );
            let title =
                text("summary").or(text("details")).unwrap_or_default().lines().next().unwrap_or_default();
            // Several databases list one flaw, each under its own id.
            let id = ids.iter().min().map_or(title, |it| it).into();
            let advisory = Advisory {
                package: release.name.clone(),
                version: release.version.clone(),
                is_malware: says_malware(title) || ids.iter().any(|it| it.starts_with("MAL-")),
                id,
                title: title.into(),
                severity: None,
                url: text("link").map(Into::into),
            };
            if advisory.is_malware || found.iter().all(|it| it.id != advisory.id) {
                found.push(advisory);
            }
        }
        Ok(found)
    }
}

impl Registry for PythonIndexes {
    fn advisories(&self, releases: &[&TreeRelease]) -> Advisories {
        let mut all = Advisories::default();
        for releases in releases.chunks(4 * AT_ONCE) {
            for answer in side_by_side(releases, AT_ONCE, |it| self.advisories_of(it)) {
                match answer {
                    Ok(found) => all.found.extend(found),
                    Err(why) => all.unanswered.push(why),
                }
            }
            // Each request to an index that is down waits for its time limit.
            if all.unanswered.iter().any(|it| *it != Unanswered::NotOffered) {
                break;
            }
        }
        all
    }

    fn provenance(&self, release: &TreeRelease) -> Answer<Provenance> {
        let (index, files) = self.files(release)?;
        let newest = files
            .iter()
            .max_by_key(|it| (it.name.ends_with(".whl"), it.uploaded))
            .ok_or(Unanswered::NotOffered)?;
        let answer = match self
            .service(index, &["integrity", &release.name, &release.version, &newest.name, "provenance"])
        {
            Err(Unanswered::NotOffered) => return Ok(Provenance::None),
            answer => answer?,
        };
        let publisher = &answer["attestation_bundles"][0]["publisher"];
        let repository = publisher["repository"].as_str().or(publisher["email"].as_str());
        let repository = repository.map(|it| {
            repository_name(&format!(
                "{}/{}",
                publisher["kind"].as_str().unwrap_or_default(),
                it.replace('@', " at ")
            ))
        });
        Ok(if publisher.is_null() { Provenance::None } else { Provenance::Built { repository } })
    }

    /// An index does not say who uploaded a file.
    fn publications(&self, releases: &[&TreeRelease]) -> Answer<Vec<Publication>> {
        let (_, files) = self.files(releases.first().ok_or(Unanswered::NotOffered)?)?;
        Ok(vec![Publication { time: files.iter().filter_map(|it| it.uploaded).min(), publisher: None }])
    }

    fn archives(
        &self,
        release: &TreeRelease,
        seen_before: &[&String],
        may_be_built: bool,
    ) -> Answer<Vec<Archive>> {
        let (_, mut files) = self.files(release)?;
        files.sort_by_key(|it| {
            (seen_before.contains(&&it.hash), !(it.name.contains("linux") && it.name.contains("x86_64")))
        });
        let (wheels, sources): (Vec<_>, Vec<_>) = files.iter().partition(|it| it.name.ends_with(".whl"));
        let (for_all, for_one): (Vec<_>, Vec<_>) =
            wheels.into_iter().partition(|it| it.name.ends_with("-any.whl"));
        let is_built = for_all.is_empty() && (may_be_built || for_one.is_empty());
        let chosen = for_all
            .into_iter()
            .chain(for_one.into_iter().take(1))
            .chain(sources.into_iter().filter(|_| is_built));
        let download = |file: &ListedFile| {
            let bytes = self.client.send(&file.url, "*/*", None)?;
            let kind = if file.name.ends_with(".whl") { ArchiveKind::Wheel } else { ArchiveKind::Source };
            let is_the_one = file.hash == format!("sha256:{}", Digest::of_large(&bytes));
            if is_the_one { Ok(Archive { kind, bytes }) } else { Err(wrong_hash()) }
        };
        chosen.map(download).collect()
    }
}
