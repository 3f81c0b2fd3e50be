//! The package runners and container engines that we know, with their options, and what people put in front of them.

use super::Ecosystem;

pub struct Runner {
    pub programs: &'static [&'static str],
    /// The words that must come before the options, in any one of these spellings.
    pub subcommands: &'static [&'static str],
    pub ecosystem: Ecosystem,
    pub operand_is_package: bool,
    /// Options that name the package in place of the operand.
    pub package_options: &'static [&'static str],
    pub extra_package_options: &'static [&'static str],
    /// Options with no value, apart from those that start with `--no-`, separated by spaces. `*` is all but `valued`.
    switches: &'static str,
    valued: &'static str,
}

impl Runner {
    /// Whether this option is known to take no value from the next word.
    pub fn is_complete(&self, option: &str) -> bool {
        let is_switch = |option: &str| self.switches.split(' ').any(|switch| switch == option);
        if self.takes_value(option) || self.package_options.contains(&option) {
            return false;
        }
        match option.strip_prefix("--") {
            _ if self.switches == "*" || is_switch(option) => true,
            Some(long) => long.starts_with("no-"),
            // `-it` is two switches, and `-eA` carries its value.
            None => option.chars().skip(1).skip_while(|letter| is_switch(&format!("-{letter}"))).count() != 1,
        }
    }

    pub fn takes_value(&self, option: &str) -> bool {
        self.valued.split(' ').any(|valued| valued == option)
    }
}

const NPX: Runner = Runner {
    programs: &["npx", "bunx", "pnpx"],
    subcommands: &[],
    ecosystem: Ecosystem::Npm,
    operand_is_package: true,
    package_options: &["-p", "--package"],
    extra_package_options: &[],
    switches: "-y --yes -q --quiet -s --silent --no --offline --prefer-offline --prefer-online --ignore-scripts \
               --ignore-existing --legacy-peer-deps --force -f --bun --verbose --dangerously-allow-all-scripts",
    valued: "-c --call --registry --cache --userconfig --prefix --loglevel --node-options -w --workspace --before \
             --min-release-age --allow-build --allow-scripts --allow-git --allow-remote",
};

const UVX: Runner = Runner {
    programs: &["uvx"],
    subcommands: &[],
    ecosystem: Ecosystem::Python,
    operand_is_package: true,
    package_options: &["--from"],
    extra_package_options: &["--with", "-w"],
    switches: "-q --quiet -v --verbose -n -U --upgrade --offline --isolated --refresh --reinstall --native-tls \
               --system-certs --managed-python --compile-bytecode --preview --lfs --frozen --locked",
    valued: "-p --python -i --index --index-url --default-index --extra-index-url --index-strategy -f --find-links \
             -c --constraints --overrides --with-requirements --with-editable --env-file --directory --project \
             --cache-dir --config-file --prerelease --resolution --exclude-newer --refresh-package --link-mode \
             --reinstall-package -P --upgrade-package --color --python-preference --keyring-provider \
             --allow-insecure-host --no-binary-package --no-build-package",
};

/// Runners whose code can be pinned.
pub const RUNNERS: &[Runner] = &[
    NPX,
    Runner { programs: &["npm", "bun"], subcommands: &["exec", "x"], ..NPX },
    Runner { programs: &["pnpm", "yarn"], subcommands: &["dlx"], ..NPX },
    UVX,
    Runner { programs: &["uv"], subcommands: &["tool run"], ..UVX },
    Runner { programs: &["uv"], subcommands: &["run"], operand_is_package: false, ..UVX },
    Runner {
        programs: &["pipx"],
        subcommands: &["run"],
        package_options: &["--spec"],
        switches: "-q --quiet -v --verbose --path --pypackages --system-site-packages -e --editable",
        valued: "--python -i --index-url --pip-args",
        ..UVX
    },
    Runner {
        programs: &["docker", "podman", "nerdctl", "finch"],
        subcommands: &["run"],
        ecosystem: Ecosystem::Container,
        operand_is_package: true,
        package_options: &[],
        extra_package_options: &[],
        switches: "-i --interactive -t --tty -d --detach --rm --init --privileged --read-only -P --publish-all \
                   -q --quiet --sig-proxy --oom-kill-disable --use-api-socket --replace",
        valued: "-e --env --env-file -v --volume --volumes-from --mount --name --network --net -p --publish \
                 -u --user -w --workdir --entrypoint --platform --pull -l --label -m --memory --cpus --gpus \
                 --add-host --cap-add --cap-drop --security-opt --tmpfs --device --dns -h --hostname --ipc --pid \
                 --userns --shm-size --pids-limit --log-driver --log-opt --restart --runtime --ulimit -a --attach \
                 --group-add --secret --stop-timeout --expose",
    },
];

const PLAIN: Runner = Runner { package_options: &[], switches: "", valued: "", ..NPX };

/// Runners whose package is reported and held to its name, and whose code cannot be pinned.
pub const OTHER_RUNNERS: &[Runner] = &[
    Runner {
        programs: &["deno"],
        subcommands: &["run", "x", "serve"],
        ecosystem: Ecosystem::Deno,
        // Nearly all of deno's options take their value after `=`, or none.
        switches: "*",
        valued: "-c --config --import-map --cert --location --seed --ext -L --log-level --preload --port --host",
        ..PLAIN
    },
    // With no subcommand deno runs its operand too.
    Runner {
        programs: &["deno", "dx"],
        ecosystem: Ecosystem::Deno,
        switches: "*",
        valued: "-c --config",
        ..PLAIN
    },
    Runner {
        programs: &["nix"],
        subcommands: &["run", "shell"],
        ecosystem: Ecosystem::Nix,
        switches: "*",
        valued: "--extra-experimental-features --experimental-features --inputs-from -f --file -I --store",
        ..PLAIN
    },
    Runner {
        programs: &["go"],
        subcommands: &["run"],
        ecosystem: Ecosystem::Go,
        switches: "-a -n -v -x -race -trimpath",
        valued: "-C -exec -gcflags -ldflags -mod -modfile -tags",
        ..PLAIN
    },
    Runner { programs: &["dnx"], ..DNX },
    Runner { programs: &["dotnet"], subcommands: &["dnx", "tool exec", "tool execute"], ..DNX },
    Runner { subcommands: &["run"], ..JBANG },
    JBANG,
    Runner {
        programs: &["gem"],
        subcommands: &["exec"],
        ecosystem: Ecosystem::Other,
        package_options: &["-g", "--gem"],
        switches: "--conservative --prerelease -q --quiet --silent",
        valued: "-v --version",
        ..PLAIN
    },
];

const DNX: Runner = Runner {
    ecosystem: Ecosystem::Other,
    switches: "-y --yes --prerelease --interactive --allow-roll-forward --ignore-failed-sources",
    valued: "--version --source --add-source --configfile -v --verbosity",
    ..PLAIN
};

const JBANG: Runner = Runner {
    programs: &["jbang"],
    ecosystem: Ecosystem::Maven,
    switches: "--quiet --verbose --fresh -o --offline --insecure",
    valued: "-j --java -m --main --deps --repos -R --runtime-option",
    ..PLAIN
};

pub const POSIX_SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ash", "ksh", "fish", "nu"];

/// Programs, and a shell's keywords, that start a command which need not follow `--`. Any other program is taken
/// to start one only after `--`, so that a server's own arguments are not read as a package.
pub const COMMAND_PREFIXES: &str = "wsl ssh sudo doas env exec command nohup nice time timeout stdbuf setsid arch caffeinate \
    call start then else do { flatpak-spawn host-spawn distrobox-host-exec xvfb-run firejail bwrap \
    op doppler infisical dotenv dotenvx envchain aws-vault chamber sops bws summon teller secretspec direnv \
    mise rtx asdf volta fnm nvm nvm-exec n nodenv pyenv rbenv proto pkgx corepack devbox nix nix-shell \
    conda mamba micromamba pixi poetry pipenv pdm";
