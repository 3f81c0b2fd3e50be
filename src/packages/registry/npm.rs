//! An npm registry, or one for each scope.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use nodejs_semver::{Range, Version};
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha384, Sha512};
use url::Url;

use super::client::{Connection, Login, below};
use super::{
    Advisories, Advisory, Answer, Archive, ArchiveKind, Client, Provenance, Publication, Registry,
    Unanswered, repository_name, says_malware, wrong_hash,
};
use crate::packages::installer::InstallerJob;
use crate::packages::{Result, TreeRelease, npm};

const JSON: &str = "application/json";
/// Without the readmes, times and publishers.
const SHORT_JSON: &str = "application/vnd.npm.install-v1+json, application/json;q=0.8";

pub struct NpmRegistries {
    client: Client,
    /// By scope. The usual one is under "".
    urls: BTreeMap<String, Url>,
}

impl NpmRegistries {
    pub fn of(job: &InstallerJob) -> Result<Answer<Self>> {
        let set = npm::all_settings(job)?;
        let (mut urls, mut logins) =
            (BTreeMap::new(), Vec::from_iter(set.keys().filter_map(|it| login(it, &set))));
        for (name, value) in &set {
            let scope = name.strip_suffix(":registry").or((name == "registry").then_some(""));
            if let Some((scope, mut url)) = scope.zip(Url::parse(value).ok()) {
                logins.extend(Login::take_from(&mut url));
                urls.insert(scope.into(), url);
            }
        }
        let value = |name: &str| set.get(name).filter(|it| !it.is_empty() && *it != "false").cloned();
        let mut connection = Connection::of(&job.settings, "NODE_EXTRA_CA_CERTS");
        connection.proxy = value("https-proxy").or(value("proxy")).or(connection.proxy);
        connection.no_proxy = value("noproxy").unwrap_or(connection.no_proxy);
        connection.certificates.extend(value("cafile").map(PathBuf::from));
        connection.checks_certificates = set.get("strict-ssl").is_none_or(|it| it != "false");
        if value("offline").is_some() {
            return Ok(Err(Unanswered::NotOffered));
        }
        Ok(Client::new(&connection, logins, &Vec::from_iter(urls.values()))
            .map(|client| Self { client, urls }))
    }

    fn url_for(&self, name: &str) -> Answer<&Url> {
        let of_scope = name.split_once('/').and_then(|(scope, _)| self.urls.get(scope));
        of_scope
            .or(self.urls.get(""))
            .ok_or_else(|| Unanswered::Failed("npm's settings name no registry".into()))
    }

    fn all_releases(&self, name: &str, accept: &str) -> Answer<Value> {
        self.client.json(&below(self.url_for(name)?, &[name]), accept, None)
    }

    /// The document of all releases can have tens of megabytes, but not every registry has one for a single release.
    fn dist(&self, TreeRelease { name, version, .. }: &TreeRelease) -> Answer<Value> {
        let mut alone =
            self.client.json(&below(self.url_for(name)?, &[name, version]), JSON, None).unwrap_or_default();
        if alone["version"] != *version {
            alone = self
                .all_releases(name, SHORT_JSON)?
                .get("versions")
                .and_then(|it| it.get(version))
                .cloned()
                .unwrap_or_default();
        }
        alone.get("dist").cloned().ok_or(Unanswered::NotOffered)
    }

    fn advisories_at(&self, url: &Url, releases: &[&TreeRelease]) -> Answer<Vec<Advisory>> {
        let mut asked = BTreeMap::<_, BTreeSet<_>>::new();
        releases.iter().for_each(|it| _ = asked.entry(&it.name).or_default().insert(&it.version));
        let url = below(url, &["-", "npm", "v1", "security", "advisories", "bulk"]);
        let answer = self.client.json(&url, JSON, Some(&json!(asked)))?;
        let of_release = |release: &&TreeRelease| {
            let listed = answer[&release.name].as_array().into_iter().flatten();
            Vec::from_iter(
                listed.filter(|it| is_affected(it, &release.version)).map(|it| advisory(it, release)),
            )
        };
        Ok(releases.iter().flat_map(of_release).collect())
    }
}

/// For a setting such as `//host/path/:_authToken`.
fn login(name: &str, set: &BTreeMap<String, String>) -> Option<Login> {
    let (place, kind) = name.rsplit_once(':').filter(|_| name.starts_with("//"))?;
    let (prefix, value) = (format!("{}/", place.trim_end_matches('/')), set.get(name)?);
    match kind {
        "_authToken" => Some(Login { prefix, header: format!("Bearer {value}") }),
        "_auth" => Some(Login { prefix, header: format!("Basic {value}") }),
        "username" => {
            let password = BASE64_STANDARD.decode(set.get(&format!("{place}:_password"))?).ok()?;
            Some(Login::basic(prefix, value, &String::from_utf8_lossy(&password)))
        }
        _ => None,
    }
}

/// The registry lists only advisories for the versions that it was asked about, so one that cannot be read counts.
fn is_affected(advisory: &Value, version: &str) -> bool {
    let range = advisory["vulnerable_versions"].as_str().and_then(|it| Range::parse(it).ok());
    // A range leaves prereleases out unless it names one.
    let versions = [Some(version), version.split('-').next()].map(|it| Version::parse(it?).ok());
    range.is_none_or(|range| versions.iter().any(|it| it.as_ref().is_none_or(|it| range.satisfies(it))))
}

fn advisory(listed: &Value, release: &TreeRelease) -> Advisory {
    let text = |name: &str| listed[name].as_str().map(String::from);
    let title = text("title").unwrap_or_default();
    let is_embedded_malware = listed["cwe"].as_array().is_some_and(|it| it.contains(&"CWE-506".into()));
    Advisory {
        package: release.name.clone(),
        version: release.version.clone(),
        // One advisory has an id for each range of versions, and one link.
        id: text("url").unwrap_or_else(|| listed["id"].to_string()),
        is_malware: is_embedded_malware || says_malware(&title),
        title,
        severity: text("severity"),
        url: text("url"),
    }
}

impl Registry for NpmRegistries {
    fn advisories(&self, releases: &[&TreeRelease]) -> Advisories {
        let (mut by_registry, mut all) = (BTreeMap::<_, Vec<_>>::new(), Advisories::default());
        for release in releases {
            match self.url_for(&release.name) {
                Ok(url) => by_registry.entry(url).or_default().push(*release),
                Err(why) => all.unanswered.push(why),
            }
        }
        for (url, releases) in by_registry {
            match self.advisories_at(url, &releases) {
                Ok(found) => all.found.extend(found),
                Err(why) => all.unanswered.push(why),
            }
        }
        all
    }

    fn provenance(&self, release: &TreeRelease) -> Answer<Provenance> {
        let dist = self.dist(release)?;
        let Some(listed) = dist["attestations"]["url"].as_str().and_then(|it| Url::parse(it).ok()) else {
            return Ok(Provenance::None);
        };
        // A mirror lists the address of the registry that it copies, which must not be asked.
        let path = listed.path().find("/-/npm/").map_or(listed.path(), |at| &listed.path()[at..]);
        let mut url = below(self.url_for(&release.name)?, &[""]);
        url.set_path(&format!("{}{}", url.path().trim_end_matches('/'), path));
        let answer = match self.client.json(&url, JSON, None) {
            Err(Unanswered::NotOffered) => return Ok(Provenance::Built { repository: None }),
            answer => answer?,
        };
        let repository =
            answer["attestations"].as_array().into_iter().flatten().find_map(|it| built_from(it, release));
        Ok(repository.map_or(Provenance::None, |it| Provenance::Built { repository: Some(it) }))
    }

    fn publications(&self, releases: &[&TreeRelease]) -> Answer<Vec<Publication>> {
        let all = self.all_releases(&releases.first().ok_or(Unanswered::NotOffered)?.name, JSON)?;
        let publication = |TreeRelease { version, .. }: &&TreeRelease| Publication {
            time: all["time"][version].as_str().and_then(|it| it.parse().ok()),
            publisher: all["versions"][version]["_npmUser"]["name"].as_str().map(Into::into),
        };
        Ok(releases.iter().map(publication).collect())
    }

    fn archives(&self, release: &TreeRelease, _: &[&String], _: bool) -> Answer<Vec<Archive>> {
        let listed = self.dist(release)?["tarball"]
            .as_str()
            .and_then(|it| Url::parse(it).ok())
            .ok_or(Unanswered::NotOffered)?;
        let registry = self.url_for(&release.name)?;
        // As npm does, this takes an archive from the mirror even if that lists the address which it copied.
        let file = listed.path_segments().and_then(Iterator::last).unwrap_or_default();
        let at_mirror = below(registry, &Vec::from_iter(release.name.split('/').chain(["-", file])));
        let bytes = match self.client.send(
            if listed.origin() == registry.origin() { &listed } else { &at_mirror },
            "*/*",
            None,
        ) {
            Err(Unanswered::NotOffered) if listed.origin() != registry.origin() => {
                self.client.send(&listed, "*/*", None)
            }
            answer => answer,
        }?;
        // npm accepts any hash of the strongest kind that is listed, so each must be this archive's.
        let mut checks = release
            .hashes
            .iter()
            .flat_map(|it| it.split_whitespace())
            .filter_map(|it| has_hash(&bytes, it))
            .peekable();
        match checks.peek().is_some() {
            true if checks.all(|fits| fits) => Ok(vec![Archive { kind: ArchiveKind::Npm, bytes }]),
            true => Err(wrong_hash()),
            false => Err(Unanswered::Failed("its tree has no hash that is strong enough to check".into())),
        }
    }
}

/// `None` for a kind of hash that can be forged.
fn has_hash(bytes: &[u8], integrity: &str) -> Option<bool> {
    let (kind, expected) = integrity.split_once('-')?;
    let hash = match kind {
        "sha512" => Sha512::digest(bytes).to_vec(),
        "sha384" => Sha384::digest(bytes).to_vec(),
        "sha256" => Sha256::digest(bytes).to_vec(),
        _ => return None,
    };
    Some(BASE64_STANDARD.encode(hash) == expected)
}

/// The repository that an attestation names, if it is about this release's very archive.
fn built_from(attestation: &Value, release: &TreeRelease) -> Option<String> {
    let payload = BASE64_STANDARD.decode(attestation["bundle"]["dsseEnvelope"]["payload"].as_str()?).ok()?;
    let statement: Value = serde_json::from_slice(&payload).ok()?;
    let hash =
        BASE64_STANDARD.encode(hex::decode(statement["subject"][0]["digest"]["sha512"].as_str()?).ok()?);
    let predicate = &statement["predicate"];
    let in_version_1 = predicate["buildDefinition"]["externalParameters"]["workflow"]["repository"].as_str();
    let address = in_version_1.or(predicate["invocation"]["configSource"]["uri"].as_str())?;
    release.hashes.iter().any(|it| it.contains(&hash)).then(|| repository_name(address))
}
