//! Splits a package as a command line names it into what it is and which version.

use crate::surface::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ecosystem {
    Npm,
    Python,
    Container,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Registry,
    Git,
    Archive,
    Local,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub ecosystem: Ecosystem,
    /// As the command line has it, credentials and all.
    pub spec: String,
    /// Holds no credentials, so it can be stored.
    pub name: String,
    /// A version, range, tag, digest or git ref.
    pub version: Option<String>,
}

impl Package {
    pub fn parse(ecosystem: Ecosystem, spec: &str) -> Self {
        let (name, version) = match (spec.split_once("://"), ecosystem) {
            (Some((scheme, address)), Ecosystem::Npm | Ecosystem::Python) => split_url(scheme, address),
            (_, Ecosystem::Npm) => split_npm(spec),
            (_, Ecosystem::Python) => split_python(spec),
            (_, Ecosystem::Container) => split_image(spec),
        };
        Self {
            ecosystem,
            spec: spec.into(),
            name,
            version: version.filter(|version| !version.is_empty()).map(Into::into),
        }
    }

    pub fn source(&self) -> Source {
        let name = self.name.as_str();
        let is_path = name.starts_with(['.', '/', '~', '$'])
            || name.starts_with("file:")
            || name.get(1..2) == Some(":");
        let is_shorthand = self.ecosystem == Ecosystem::Npm
            && !name.contains("://")
            && name.matches('/').count() > usize::from(name.starts_with('@'));
        match self.ecosystem {
            Ecosystem::Container => Source::Registry,
            _ if is_path => Source::Local,
            _ if name.contains("@npm:") => Source::Registry,
            _ if name.contains("git+") || name.starts_with("git:") || is_shorthand => Source::Git,
            _ if name.contains("://") => Source::Archive,
            _ if [".tgz", ".whl", ".tar.gz"].iter().any(|ending| name.ends_with(ending)) => Source::Local,
            _ => Source::Registry,
        }
    }

    /// Whether the same words can fetch other code tomorrow.
    pub fn floats(&self) -> bool {
        let version = self.version.as_deref().unwrap_or_default();
        let is_hex =
            |text: &str, length| text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_release = |version: &str, least: usize| {
            let numbers = version.trim_start_matches(['v', '=']).split(['-', '+']).next().unwrap_or_default();
            !version.contains([' ', ',', '|', '*'])
                && numbers
                    .split('.')
                    .take_while(|part| part.starts_with(|c: char| c.is_ascii_digit()))
                    .count()
                    >= least
        };
        !match (self.source(), self.ecosystem) {
            (Source::Local, _) => true,
            (Source::Git, _) => is_hex(version, 40),
            (Source::Archive, _) => false,
            (_, Ecosystem::Container) if version.starts_with("sha256:") => is_hex(&version[7..], 64),
            (_, Ecosystem::Python) => is_release(version, 1),
            _ => is_release(version, 3),
        }
    }

    /// Whether it asks for no version in particular.
    pub fn is_open(&self) -> bool {
        self.source() == Source::Registry && matches!(self.version.as_deref(), None | Some("latest" | "*"))
    }

    pub fn exact_version(&self) -> Option<&str> {
        self.version.as_deref().filter(|_| !self.floats()).map(|version| version.trim_start_matches('='))
    }

    pub fn exact_form(&self) -> &'static str {
        match (self.source(), self.ecosystem) {
            (Source::Git, Ecosystem::Npm) => "URL#COMMIT",
            (Source::Git, _) => "URL@COMMIT",
            (_, Ecosystem::Npm) => "PACKAGE@VERSION",
            (_, Ecosystem::Python) => "PACKAGE==VERSION",
            (_, Ecosystem::Container) => "IMAGE@sha256:DIGEST",
        }
    }
}

fn split_off(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}

/// Drops the user, the password and the query, where tokens go.
fn split_url<'a>(scheme: &str, address: &'a str) -> (String, Option<&'a str>) {
    let (authority, path) = address.split_once('/').unwrap_or((address, ""));
    let host = split_off(authority.rsplit('@').next().unwrap_or_default(), '?').0;
    let (path, fragment) = split_off(path, '#');
    let path = split_off(path, '?').0;
    let (path, reference) = if scheme.contains("git+") { split_off(path, '@') } else { (path, None) };
    // npm puts a ref after `#`. pip puts options there, and a subdirectory is another package.
    let options = fragment.into_iter().flat_map(|fragment| fragment.split('&'));
    let subdirectory: String =
        options.filter(|it| it.starts_with("subdirectory=")).map(|it| format!("#{it}")).collect();
    let reference = reference.or(fragment.filter(|fragment| !fragment.contains('=')));
    // A download link can have a token for a folder.
    let path = if scheme.contains("git") { path.into() } else { format!("…{}", Digest::of(path).short()) };
    (format!("{scheme}://{host}/{path}{subdirectory}"), reference)
}

fn split_npm(spec: &str) -> (String, Option<&str>) {
    let (spec, reference) = split_off(spec, '#');
    let spec = spec.split([' ', '?']).next().unwrap_or(spec);
    let at = spec.char_indices().skip(1).find(|(_, c)| *c == '@').map(|(at, _)| at);
    let Some((name, version)) = at.map(|at| (&spec[..at], &spec[at + 1..])) else {
        return (spec.into(), reference);
    };
    // `name@npm:other`, `name@user/repo` and `name@other.tgz` run something else under the old name.
    if let Some(target) = version.strip_prefix("npm:") {
        let (target, version) = split_npm(target);
        return (format!("{name}@npm:{target}"), version);
    }
    let is_source = version.contains([':', '/', '\\']) || version.starts_with('.');
    let is_archive =
        [".tgz", ".tar", ".tar.gz"].iter().any(|ending| version.to_lowercase().ends_with(ending));
    if is_source || is_archive { (spec.into(), reference) } else { (name.into(), Some(version)) }
}

/// One spelling for names that Python takes for the same.
pub fn python_name(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

fn split_python(spec: &str) -> (String, Option<&str>) {
    if spec.contains(['/', '\\']) || [".whl", ".zip", ".tar.gz"].iter().any(|ending| spec.ends_with(ending)) {
        return (spec.into(), None);
    }
    let end = spec.find(|c: char| "[=<>!~@; ".contains(c)).unwrap_or(spec.len());
    let name = python_name(&spec[..end]);
    // `--with a,b` names two packages; a comma in `>=1,<2` or `[x,y]` does not.
    let (mut others, mut in_extras) = (String::new(), false);
    for (at, c) in spec[end..].char_indices() {
        in_extras = c == '[' || (in_extras && c != ']');
        let rest = spec[end + at + c.len_utf8()..].trim_start();
        if c == ',' && !in_extras && rest.starts_with(char::is_alphanumeric) {
            others = format!(",{}", split_python(rest).0);
            break;
        }
    }
    let constraint = spec[end..].split_once(']').map_or(&spec[end..], |(_, constraint)| constraint).trim();
    (name + &others, Some(constraint.strip_prefix('@').unwrap_or(constraint)))
}

fn split_image(spec: &str) -> (String, Option<&str>) {
    let (image, digest) = split_off(spec, '@');
    // A colon before the last slash belongs to the registry's port.
    match image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
        Some((name, tag)) => (name.into(), digest.or(Some(tag))),
        None => (image.into(), digest),
    }
}
