use super::behind::invocations_behind;
use super::*;
use crate::base::shell::{Dialect, commands_in};
use crate::core::surface::Launch;

fn launch_of(words: &[String]) -> Launch {
    Target::of_command(words).launch()
}

fn launch(line: &str) -> String {
    launch_of(&line.split(' ').map(String::from).collect::<Vec<_>>()).to_string()
}

#[test]
fn a_launch_is_the_program_and_the_package_without_its_version() {
    for (line, expected) in [
        ("/usr/bin/node server.js --key k", "node"),
        (r"C:\nodejs\NPX.CMD -y pkg@1.2.3", "npx pkg"),
        ("npx -y @scope/pkg@^2 .", "npx @scope/pkg"),
        ("npx --yes --package=@scope/pkg@1 -p other bin", "npx @scope/pkg other"),
        ("npx --registry https://r.example -- pkg@latest", "npx pkg"),
        ("npx -y github:user/repo#v2", "npx github:user/repo"),
        ("cmd /c npx -y pkg", "npx pkg"),
        ("env A=b npx pkg", "npx pkg"),
        ("pnpm --silent dlx pkg@1", "pnpm pkg"),
        ("npm exec --yes pkg@1", "npm pkg"),
        ("uvx Mcp_Server.git[a,b]>=1,<2 --repository .", "uvx mcp-server-git"),
        ("uvx -p 3.12 --from pkg==1 --with extra==2,more cmd", "uvx pkg extra,more"),
        ("uv tool run pkg@1.0", "uv pkg"),
        ("uv --directory /a run --with mcp server.py", "uv mcp"),
        ("pipx run --spec pkg==1 cmd", "pipx pkg"),
        ("docker run -it --rm -e A -eB --mount type=bind host:5000/img:1 arg", "docker host:5000/img"),
        ("docker --context c run -i img@sha256:00", "docker img"),
        ("docker compose up", "docker"),
    ] {
        assert_eq!(launch(line), expected, "{line}");
    }
}

#[test]
fn a_space_in_a_path_hides_neither_the_program_nor_the_package() {
    let folder = tempfile::tempdir().unwrap();
    let present = folder.path().join("My Tools = Mine");
    std::fs::write(&present, "").unwrap();
    for (words, expected) in [
        (&[present.to_str().unwrap()][..], "My Tools = Mine"),
        (&["env", "A=1", "/My Tools/npx", "-y", "pkg"], "npx pkg"),
        (&["cmd", "/c", r"C:\Program Files\nodejs\npx.cmd", "pkg"], "npx pkg"),
    ] {
        assert_eq!(
            launch_of(&Vec::from_iter(words.iter().map(|word| word.to_string()))).to_string(),
            expected
        );
    }
}

#[test]
fn another_source_under_the_same_name_is_another_launch() {
    for spec in
        ["pkg@npm:evil@1", "pkg@evil/repo", "pkg@https://evil.example/p.tgz", "pkg@evil.tgz", "pkg@.."]
    {
        assert_ne!(launch(&format!("npx {spec}")), launch("npx pkg@1"), "{spec}");
    }
    for spec in ["pkg@git+https://evil.example/p", "pkg@evil.whl", "--with evil pkg"] {
        assert_ne!(launch(&format!("uvx {spec}")), launch("uvx pkg@1"), "{spec}");
    }
    let from = |folder| launch(&format!("uvx --from git+https://host/repo@v1#subdirectory={folder} cmd"));
    assert_ne!(from("a"), from("b"));
}

#[test]
fn no_secret_gets_into_a_launch() {
    for line in [
        "npx --token s3cr3t pkg",
        "npx -y KEY=s3cr3t pkg",
        "npx --new-switch pkg s3cr3t",
        "npx --token=s3cr3t pkg s3cr3t",
        "npx https://user:s3cr3t@host/pkg.tgz?key=s3cr3t",
        "uvx --from git+https://s3cr3t@host/repo@main cmd",
        "uvx --index-url https://u:s3cr3t@host/simple pkg",
        "docker run -e KEY=s3cr3t -ie KEY=s3cr3t --new-option s3cr3t img s3cr3t",
        "env KEY=s3cr3t server",
        "KEY=s3cr3t server",
        "docker exec -i box server run s3cr3t",
        "npx https://host/s3cr3t/pkg.tgz",
        "npx pkg@git@host:o/r?token=s3cr3t",
        "env -u A KEY=s3cr3t server",
    ] {
        assert!(!launch(line).contains("s3cr3t"), "{line}");
    }
    for words in [
        &["server --key a/s3cr3t"][..],
        &["/bin/server https://host/s3cr3t"],
        &["/bin/server key/s3cr3t"],
        &["npx", "pkg --key s3cr3t"],
    ] {
        assert!(
            !launch_of(&words.iter().map(|word| word.to_string()).collect::<Vec<_>>())
                .to_string()
                .contains("s3cr3t")
        );
    }
    let one_word = ["cmd", "/c", "server --key s3cr3t"].map(String::from);
    assert_eq!(launch_of(&one_word).to_string(), "cmd");
}

#[test]
fn an_unknown_option_still_tells_packages_apart_and_not_versions() {
    for line in ["npx --new-switch {} arg", "npx --new-option value {}"] {
        let with = |package| launch(&line.replace("{}", package));
        assert_eq!(with("pkg@1"), with("pkg@2"));
        assert_ne!(with("pkg@1"), with("evil@1"));
    }
}

#[test]
fn only_an_exact_version_digest_or_commit_stays_put() {
    let floats = |line: &str| {
        let line = line.replace("COMMIT", &"a".repeat(40)).replace("DIGEST", &"a".repeat(64));
        Invocation::of(&line.split(' ').map(String::from).collect::<Vec<_>>()).unwrap().packages[0].floats()
    };
    for line in [
        "npx pkg",
        "npx @s/pkg@latest",
        "bunx pkg@^1.2.3",
        "pnpm dlx pkg@1.2",
        "npx pkg@1.2.x",
        "npx user/repo#main",
        "uvx pkg",
        "uvx pkg@latest",
        "pipx run pkg>=1.0",
        "uvx pkg==1.*",
        "uvx --from git+https://h/r@v1.2.3 c",
        "docker run img",
        "docker run img:1",
    ] {
        assert!(floats(line), "{line}");
    }
    for line in [
        "npx @s/pkg@1.2.3-rc.1",
        "npx ./local",
        "npx github:user/repo#COMMIT",
        "uvx pkg==2026.1",
        "uvx pkg[a]@1.0",
        "uvx --from git+https://h/r@COMMIT c",
        "docker run img@sha256:DIGEST",
        "podman run img:v1.2.3",
    ] {
        assert!(!floats(line), "{line}");
    }
}

fn quoted(line: &str) -> Vec<String> {
    commands_in(line, Dialect::Posix).remove(0)
}

#[test]
fn the_package_behind_a_launcher_is_part_of_the_launch() {
    for (line, expected) in [
        ("bash -lc 'source ~/.nvm/nvm.sh&&KEY=$(pass show k) exec npx -y pkg@1 2>&1'", "bash pkg"),
        (r#"sh -c "cd /a; uvx 'pkg>=1'>log # npx other""#, "sh pkg"),
        ("zsh -i -c 'if true; then op run -- sh -c \"npx pkg\"; fi'", "zsh pkg"),
        (r#"bash -c 'exec "$@"' -- npx -y pkg"#, "bash pkg"),
        (r#"bash -c 'npx -y "${0}"' pkg"#, "bash pkg"),
        ("sh -c 'npx one | npx two'", "sh one two"),
        (r#"cmd /d /s /c '""C:\Program Files\nodejs\npx.cmd" -y pkg"'"#, "cmd pkg"),
        ("cmd /c 'set A=1&& npx -y pkg'", "cmd pkg"),
        ("cmd /c op run -- npx pkg", "op pkg"),
        (r"pwsh -NoProfile -Command '$env:A=1; & C:\bin\uvx.exe pkg'", "pwsh pkg"),
        ("wsl.exe -d Ubuntu -e bash -c 'npx pkg'", "wsl pkg"),
        ("ssh host 'docker run -i img:1'", "ssh img"),
        ("doppler run --command='npx pkg'", "doppler pkg"),
        ("mise exec node@22 -- npx pkg", "mise pkg"),
        ("env -u A B=1 npx pkg", "env pkg"),
        ("some-new-vault with --profile p -- uvx pkg", "some-new-vault pkg"),
        ("npx -y dotenv-cli -e .env -- npx -y pkg", "npx dotenv-cli pkg"),
        ("deno run -A --allow-net=a --config c.json npm:@s/pkg@1.2.3/bin", "deno npm:@s/pkg"),
        ("deno -A jsr:@s/pkg", "deno jsr:@s/pkg"),
        ("nix run nixpkgs/nixos-25.05#pkg -- --stdio", "nix nixpkgs#pkg"),
        ("nix run github:owner/repo/v1", "nix github:owner/repo"),
        ("nix develop -c npx pkg", "nix pkg"),
        ("go run example.com/pkg/cmd@latest stdio", "go example.com/pkg/cmd"),
        ("dnx Some.Package@1.0.0 --yes", "dnx Some.Package"),
        ("jbang --quiet org.example:pkg:1.0:runner", "jbang org.example:pkg"),
        ("gem exec -v 1.2.3 pkg", "gem pkg"),
        ("npx -- npx", "npx npx"),
        ("deno run -A server.ts", "deno"),
        ("go run ./cmd/server", "go"),
        ("nix run .#server", "nix"),
        ("sh server.sh npx pkg", "sh"),
    ] {
        assert_eq!(launch_of(&quoted(line)).to_string(), expected, "{line}");
    }
}

#[test]
fn no_secret_gets_into_a_launch_from_behind_a_launcher() {
    for line in [
        "server --runtime npx s3cr3t",
        "sh -c 'KEY=s3cr3t npx --token s3cr3t pkg s3cr3t'",
        "sh -c 'echo \"npx s3cr3t\"'",
        "deno run https://user:s3cr3t@host/s3cr3t/x@1.0.0/mod.ts?key=s3cr3t",
        "nix run git+https://s3cr3t@host/repo?token=s3cr3t#pkg",
    ] {
        assert!(!launch_of(&quoted(line)).to_string().contains("s3cr3t"), "{line}");
    }
}

#[test]
fn other_ecosystems_have_floating_versions_too() {
    let floats = |line: &str| {
        invocations_behind(&quoted(&line.replace("COMMIT", &"a".repeat(40))))[0].packages[0].floats()
    };
    for (floating, exact) in [
        ("deno run npm:pkg@1", "deno run npm:pkg@1.2.3"),
        ("deno run https://host/x/pkg/mod.ts", "deno run https://host/x/pkg@v1.2.3/mod.ts"),
        ("nix run nixpkgs#pkg", "nix run github:NixOS/nixpkgs/COMMIT#pkg"),
        ("nix run git+https://host/r?ref=main", "nix run git+https://host/r?rev=COMMIT"),
        ("go run host/pkg@latest", "go run host/pkg@v1.2.3"),
        ("dnx Pkg --yes", "dnx Pkg --version 1.2.3 --yes"),
        ("jbang pkg@catalog", "jbang org.example:pkg:1.0"),
        ("gem exec pkg", "gem exec -v 1.2.3 pkg"),
    ] {
        assert!(floats(floating) && !floats(exact), "{floating}");
    }
}

#[test]
fn any_words_give_a_launch() {
    let parts = [
        "sh", "-c", "--", "npx", "deno", "run", "nix", "cmd", "/c", "é@", "'", "\"", "\\", ":", "#", "/",
        "a://", "",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut word =
            || (0..random.usize(1..3)).map(|_| parts[random.usize(..parts.len())]).collect::<String>();
        let words: Vec<_> = (0..6).map(|_| word()).collect();
        assert_eq!(
            launch_of(&words).packages,
            Invocation::of(&words).as_ref().map_or(vec![], Invocation::storable_packages)
        );
    }
    assert_eq!(launch(&format!("{}npx pkg", "sudo ".repeat(100_000))), "sudo");
}
