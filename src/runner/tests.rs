use super::*;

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
