//! Where an entry gets its packages from. The installer has to use the same registries as the entry's runner,
//! or a public package could take the place of a private one of the same name. So each of the runner's options
//! is passed on, known to be harmless, or a reason to refuse.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;

use super::cooldown::limit_in;
use super::{PackageError, PackageRequest, Result};
use crate::base::text::is_among;
use crate::core::surface::Installer;
use crate::launch::runner::words;

const HARMLESS: &str = "-y --yes --no -q --quiet -s --silent -v --verbose --loglevel --color --no-progress --no-fund \
    --no-audit --no-update-notifier --ignore-scripts --ignore-existing --allow-build --allow-scripts --prefer-offline --prefer-online \
    -U --upgrade -P --upgrade-package --refresh --refresh-package --reinstall --reinstall-package --isolated -n \
    --no-cache --cache-dir --link-mode --compile-bytecode --preview --no-env-file --no-build";
/// npm takes any of its settings as an option. These would change what is run, or how.
const NOT_FOR_NPM: &str =
    "-c --call -w --workspace --workspaces -C --prefix -g --global --node-options --bun";
/// Every uv command takes these.
const FOR_UV: &str = "--config-file --no-config --offline --native-tls --system-certs --allow-insecure-host \
    --python-preference --managed-python --no-managed-python --no-python-downloads";
const FOR_UV_PIP: &str = "-i --index --index-url --default-index --extra-index-url --index-strategy -f --find-links \
    --no-index --keyring-provider --prerelease --resolution";
const PYTHON: &str = "-p --python";
const DATE_LIMITS: &str = "--before --exclude-newer";

/// Where a runner has settings of its own, which npm and uv do not read.
struct UnreadSettings {
    runners: &'static str,
    variables: &'static str,
    /// In the working directory or above it, in the home folder, or in a folder of settings.
    files: &'static str,
}

const UNREAD_SETTINGS: [UnreadSettings; 4] = [
    UnreadSettings {
        runners: "pnpm pnpx",
        variables: "PNPM_CONFIG_",
        files: "pnpm-workspace.yaml pnpm/rc pnpm/config.yaml pnpm/config/rc pnpm/config/config.yaml",
    },
    UnreadSettings { runners: "yarn", variables: "YARN_", files: ".yarnrc.yml .yarnrc" },
    UnreadSettings { runners: "bun bunx", variables: "BUN_CONFIG_", files: "bunfig.toml .bunfig.toml" },
    UnreadSettings {
        runners: "pipx",
        variables: "PIP_",
        files: "pip.conf .pip/pip.conf pip/pip.conf pip/pip.ini",
    },
];
const NAMES_A_SOURCE: [&str; 6] = ["registr", "scopes", "index", "find-links", "config-file", "rc-filename"];

/// A bare word, such as the tag `test`, can be a folder's name by chance.
fn can_be_a_path(setting: &str, value: &str) -> bool {
    const ENDINGS: &str =
        "config file cache dir cert links index url python shell constraint override -f -i -p";
    let setting = setting.to_lowercase();
    value.contains(['/', '\\']) || ENDINGS.split(' ').any(|ending| setting.ends_with(ending))
}

fn names_a_source(text: &str) -> bool {
    let text = text.to_lowercase().replace('_', "-");
    let mut settings = text.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with(['#', ';']));
    settings.any(|line| NAMES_A_SOURCE.iter().any(|word| line.contains(word)))
}

/// Whether a variable can tell a runner or an installer where to get packages.
pub fn steers_installer(name: &str) -> bool {
    let name = name.to_uppercase();
    let is_unread = UNREAD_SETTINGS.iter().any(|it| name.starts_with(it.variables)) && names_a_source(&name);
    is_unread || name.starts_with("NPM_CONFIG_") || name.starts_with("UV_")
}

/// The runner's settings, for its installer. That works in another folder, so paths are made whole.
#[derive(Default)]
pub struct Settings {
    /// The npm or uv beside the runner, or else the one on the entry's PATH.
    pub program: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    pub for_all: Vec<String>,
    pub for_uv_pip: Vec<String>,
    /// The command's own date, after which it takes no release.
    pub own_limit: Option<Timestamp>,
    /// The first option that cannot be followed.
    unfollowed: Option<String>,
}

impl Settings {
    pub fn of(request: &PackageRequest) -> Self {
        let (invocation, cwd) = (&request.invocation, request.cwd());
        let whole = |name: &str, value: &str| match cwd.join(value) {
            path if can_be_a_path(name, value) && !value.is_empty() && path.exists() => {
                path.to_string_lossy().into_owned()
            }
            _ => value.into(),
        };
        let mut settings = Self::default();
        let inherited = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(steers_installer));
        let prefix = words(request.prefix());
        let assigned = prefix.iter().filter_map(|word| word.split_once('='));
        let assigned = assigned.map(|(name, value)| (name.into(), value.into()));
        for (name, mut value) in inherited.chain(request.spec.env.iter().cloned()).chain(assigned) {
            if let Some(text) = value.to_str().filter(|_| name.to_str().is_some_and(steers_installer)) {
                value = whole(&name.to_string_lossy(), text).into();
            }
            // npm takes a name in either case, and the last word must be the entry's.
            settings.env.retain(|(set, _)| {
                !(set.eq_ignore_ascii_case(&name) && steers_installer(&name.to_string_lossy()))
            });
            settings.env.push((name, value));
        }
        // npm 12 takes this from npx, and refuses it for an install in a folder. An empty variable counts as unset.
        let allows_scripts =
            settings.env.iter_mut().filter(|(name, _)| name.eq_ignore_ascii_case("npm_config_allow_scripts"));
        allows_scripts.for_each(|(_, value)| value.clear());
        let installer = request.installer.program();
        settings.program = settings.find_beside_runner(request, installer).unwrap_or(installer.into());

        let switches = invocation.switches.iter().map(|switch| match switch.split_at_checked(2) {
            Some((letter @ ("-i" | "-f"), value))
                if request.installer == Installer::Uv && !value.is_empty() =>
            {
                (letter, Some(value))
            }
            _ => switch.split_once('=').map_or((switch.as_str(), None), |(name, value)| (name, Some(value))),
        });
        let options = invocation.options.iter().map(|(name, value)| (name.as_str(), Some(value.as_str())));
        for (name, value) in options.chain(switches) {
            settings.take(request, name, value.map(|value| whole(name, value)));
        }
        // Unlike npx, `npm exec` goes on reading its own options after the package.
        let mut arguments = words(request.parts().1).into_iter().take_while(|word| word != "--");
        if invocation.runner == "npm" && arguments.any(|word| word.starts_with('-')) {
            settings.unfollowed.get_or_insert("after its package; put `--` before the server's own".into());
        }
        settings
    }

    fn take(&mut self, request: &PackageRequest, name: &str, value: Option<String>) {
        let word = value.as_ref().map_or(name.into(), |value| format!("{name}={value}"));
        let is_npm = matches!(request.invocation.runner.as_str(), "npx" | "npm");
        match (request.installer, value.as_deref().and_then(|it| limit_in(name.trim_start_matches('-'), it)))
        {
            (_, Some(limit)) => self.own_limit = Some(limit),
            _ if is_among(name, HARMLESS) => {}
            (Installer::Npm, _) if name == "--registry" => self.for_all.push(word),
            (Installer::Npm, _) if is_npm && !is_among(name, NOT_FOR_NPM) && !is_among(name, DATE_LIMITS) => {
                self.for_all.push(word)
            }
            (Installer::Uv, _) if is_among(name, PYTHON) => {}
            (Installer::Uv, _) if is_among(name, FOR_UV) => self.for_all.push(word),
            (Installer::Uv, _) if is_among(name, FOR_UV_PIP) => self.for_uv_pip.push(word),
            // A short one can have its value attached, and that can be a secret.
            _ => drop(
                self.unfollowed
                    .get_or_insert(name.chars().take(if name.starts_with("--") { 40 } else { 2 }).collect()),
            ),
        }
    }

    pub fn variable(&self, wanted: &str) -> Option<OsString> {
        let own = self.env.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(wanted));
        own.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(wanted))
    }

    /// In the runner's folder, or else on the entry's PATH.
    pub fn find_beside_runner(&self, request: &PackageRequest, name: &str) -> Option<PathBuf> {
        let paths = [request.runners_folder().map(Into::into), self.variable("PATH")];
        paths.into_iter().find_map(|path| which::which_in(name, path, request.cwd()).ok())
    }

    pub fn require_known_options(&self, request: &PackageRequest) -> Result<()> {
        let Some(option) = &self.unfollowed else { return Ok(()) };
        let runner = &request.invocation.runner;
        Err(PackageError::Unpinnable(format!("mcp-pin cannot follow {runner}'s option {option}")))
    }

    /// Fails if the installer would not use the registries that the runner does. It asks none of them.
    pub fn require_same_registries(&self, request: &PackageRequest) -> Result<()> {
        let (runner, installer) = (&request.invocation.runner, request.installer.program());
        let Some(unread) = UNREAD_SETTINGS.iter().find(|it| is_among(runner, it.runners)) else {
            return Ok(());
        };
        let variables = self.env.iter().map(|(name, _)| name.to_string_lossy().to_uppercase());
        let mut variables =
            variables.filter(|name| name.starts_with(unread.variables) && names_a_source(name));
        let mut files = self
            .setting_folders(request)
            .into_iter()
            .flat_map(|folder| unread.files.split(' ').map(move |file| folder.join(file)));
        let names_one =
            |file: &PathBuf| fs::read(file).is_ok_and(|text| names_a_source(&String::from_utf8_lossy(&text)));
        match variables.next().or_else(|| Some(files.find(names_one)?.display().to_string())) {
            Some(place) => Err(PackageError::Unpinnable(format!(
                "{place} names a registry for {runner}, and mcp-pin installs with {installer}, which would not use it"
            ))),
            None => Ok(()),
        }
    }

    pub fn home(&self) -> PathBuf {
        self.variable("HOME").map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default()
    }

    fn setting_folders(&self, request: &PackageRequest) -> Vec<PathBuf> {
        let home = self.home();
        let in_home =
            ["", ".config", "Library/Preferences", "Library/Application Support"].map(|it| home.join(it));
        let named =
            ["XDG_CONFIG_HOME", "APPDATA", "LOCALAPPDATA", "PROGRAMDATA"].map(|name| self.variable(name));
        let system = ["/etc", "/etc/xdg", "/Library/Application Support"].map(PathBuf::from);
        let mut folders: Vec<PathBuf> = request.cwd().ancestors().map(Into::into).collect();
        folders.extend(in_home.into_iter().chain(named.into_iter().flatten().map(Into::into)).chain(system));
        folders
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::upstream::CommandSpec;

    fn is_refused(line: &str, file: &str, text: &str) -> bool {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
        let mut spec = CommandSpec::new(line.split(' ').map(Into::into).collect());
        (spec.cwd, spec.env) = (Some(home.path().join("project")), vec![("HOME".into(), home.path().into())]);
        let request = PackageRequest::of(&spec).unwrap().unwrap();
        Settings::of(&request).require_same_registries(&request).is_err()
    }

    #[test]
    fn each_runner_is_an_installers_own_or_has_its_settings_listed() {
        use crate::launch::runner::{Ecosystem, RUNNERS};
        let pinned = RUNNERS.iter().filter(|it| matches!(it.ecosystem, Ecosystem::Npm | Ecosystem::Python));
        for program in pinned.flat_map(|it| it.programs) {
            let is_listed = UNREAD_SETTINGS.iter().any(|it| is_among(program, it.runners));
            assert!(is_listed != is_among(program, "npm npx uv uvx"), "{program}");
        }
    }

    #[test]
    fn a_registry_that_only_another_runner_would_use_is_refused() {
        for (line, file, text) in [
            ("yarn dlx server", ".yarnrc.yml", "# mine\rnpmRegistryServer: x"),
            ("pnpm dlx server", "project/pnpm-workspace.yaml", "registries:\r\n  default: x"),
            ("bunx server", ".config/.bunfig.toml", "[install.scopes]"),
            ("pipx run server", ".config/pip/pip.conf", "[global]\nextra_index_url = x"),
            ("env YARN_NPM_REGISTRY_SERVER=x yarn dlx server", "empty", ""),
        ] {
            assert!(is_refused(line, file, text), "{line}");
        }
        assert!(!is_refused("yarn dlx server", ".yarnrc.yml", "# npmRegistryServer: x\nnodeLinker: pnp"));
        assert!(!is_refused("npx server", ".yarnrc.yml", "npmRegistryServer: x"));
    }

    #[test]
    fn an_entry_that_lifts_npms_own_limit_has_that_passed_on() {
        let spec = CommandSpec::new(["npx", "--min-release-age=0", "server"].map(Into::into).into());
        let settings = Settings::of(&PackageRequest::of(&spec).unwrap().unwrap());
        assert_eq!((settings.unfollowed, settings.for_all), (None, vec!["--min-release-age=0".into()]));
    }

    #[test]
    fn only_a_setting_that_takes_a_path_is_made_whole() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("test")).unwrap();
        let spec = CommandSpec {
            env: ["npm_config_tag", "npm_config_cache"].map(|name| (name.into(), "test".into())).into(),
            cwd: Some(folder.path().into()),
            ..CommandSpec::new(vec!["npx".into(), "server".into()])
        };
        let settings = Settings::of(&PackageRequest::of(&spec).unwrap().unwrap());
        assert_eq!(settings.variable("npm_config_tag").unwrap(), "test");
        assert_eq!(settings.variable("npm_config_cache").unwrap(), folder.path().join("test"));
    }
}
