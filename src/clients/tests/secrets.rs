use crate::base::secrets::secrets_in_argument;
use crate::clients::{Entry, secrets};
use crate::launch::secrets::KnownSecrets;

#[test]
fn secrets_are_told_from_settings_and_variables() {
    let secret = |previous, word| secrets_in_argument(previous, word).first().copied();
    for (previous, word) in [
        ("--api-key", "s3cr3t"),
        ("x", "--token=s3cr3t"),
        ("-e", "DB_PASSWORD=s3cr3t"),
        ("x", "--env=API_KEY=s3cr3t"),
        ("--header", "Authorization: Bearer s3cr3t"),
        ("x", "postgres://user:s3cr3t@db/x"),
        ("x", "--at=${API_KEY:-s3cr3t}"),
        ("--config", r#"{"a": 1, "apiKey": "s3cr3t"}"#),
        ("x", "--url=https://host/mcp?a=1&apiKey=s3cr3t"),
    ] {
        assert_eq!(secret(previous, word), Some("s3cr3t"), "{word}");
    }
    for word in ["TOKEN", "https://host/s/TOKEN/mcp", "${T:-TOKEN}"] {
        let token = "ghp_0123456789abcdefghij";
        assert!(secrets_in_argument("x", &word.replace("TOKEN", token)).contains(&token), "{word}");
    }
    for (previous, word) in [
        ("--api-key", "${input:key}"),
        ("--header", "Authorization: Bearer $TOKEN"),
        ("--key-file", "secret.pem"),
        ("--credentials", "/home/me/c.json"),
        ("--max-tokens", "100000"),
        ("--auth", "required"),
        ("x", "@scope/task-sk-management-server"),
        ("-e", "GITHUB_TOKEN"),
        ("x", "postgres://user:${PASSWORD}@db/x"),
    ] {
        assert_eq!(secret(previous, word), None, "{word}");
    }
}

#[test]
fn secrets_are_found_within_json_connection_strings_and_a_shells_string() {
    let found = |word: &str| {
        let as_argument = Entry::sample(vec!["x".into(), "-c".into(), word.into()], Vec::new());
        let as_variable = Entry::sample(vec!["x".into()], vec![("SETTINGS".into(), word.into())]);
        [as_argument, as_variable].map(|entry| secrets::secrets_of(&entry).pop().map(|secret| secret.value))
    };
    for word in [
        r#"{"db": {"connections": [{"password": "s3cr3t"}]}}"#,
        r#""{\"apiKey\":\"s3cr3t\"}""#,
        r#"--config={"headers": "{\"Authorization\": \"Bearer s3cr3t\"}"}"#,
        r#"{"url": "postgres://user:s3cr3t@db/x"}"#,
        r#"{"args": ["--token", "s3cr3t"]}"#,
        "Server=db;User Id=me;Password=s3cr3t;Encrypt=true",
        "DefaultEndpointsProtocol=https;AccountName=a;AccountKey=s3cr3t",
        "jdbc:sqlserver://db:1433;user=me;password=s3cr3t",
        "host=db user=me password=s3cr3t dbname=x",
        "jdbc:oracle:thin:me/s3cr3t@db:1521:x",
        "me/s3cr3t@db:1521/x",
        "me:s3cr3t@tcp(db:3306)/x",
        "cd /a && API_KEY=s3cr3t npx pkg",
        "export TOKEN='s3cr3t'; npx pkg",
        "npx pkg --api-key s3cr3t --port 1",
        r#"sh -c "npx pkg --config '{\"token\": \"s3cr3t\"}'""#,
        r#"npx mcp-remote https://host --header "Authorization: Bearer s3cr3t""#,
    ] {
        assert_eq!(found(word), [Some("s3cr3t".into()), Some("s3cr3t".into())], "{word}");
    }
    for word in [
        r#"{"maxTokens": 100000, "keyFile": "a.pem", "token": "${TOKEN}"}"#,
        "Server=db;Authentication=ActiveDirectoryDefault;Password=${PASSWORD}",
        r#"TOKEN=$(pass show token) npx pkg --key "$KEY""#,
        r#"TOKEN="$(gh auth token)"; npx pkg --token $token"#,
        "set API_KEY=%API_KEY%&& npx pkg",
        "library/node@sha256:00",
        "cd /a; npx -y token-server",
    ] {
        assert_eq!(found(word), [None, None], "{word}");
    }
}

#[test]
fn a_secret_that_holds_another_is_hidden_whole() {
    use crate::launch::upstream::{CommandSpec, Spec};

    let mut spec = Spec::Command(CommandSpec::new(vec!["server".into()]));
    spec.set_variable("A_TOKEN", "s3cr3t-0123456789");
    spec.set_variable("B_TOKEN", "s3cr3t-0123456789-and-more");
    assert_eq!(KnownSecrets::to(&spec).hidden_in("bad s3cr3t-0123456789-and-more"), "bad [secret]");
}
