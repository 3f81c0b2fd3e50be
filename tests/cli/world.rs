//! A scratch home, a server in it, and a client that drives the proxy.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_mcp-pin");
pub const CHANGE: i64 = -31042;
pub const REFUSED: i64 = -31043;
pub const FAIL: [&str; 2] = ["--on-block", "fail"];

pub fn test_server() -> String {
    let path = Path::new(BINARY)
        .with_file_name("examples")
        .join(format!("test-server{}", std::env::consts::EXE_SUFFIX));
    assert!(path.exists(), "run `cargo test` with no target, or `cargo build --examples` first");
    // Under wine this gives it a drive.
    let path = if cfg!(windows) { dunce::canonicalize(path).unwrap() } else { path };
    path.to_str().unwrap().into()
}

/// Each variable that marks an agent's shell, with a value that does.
pub fn agent_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("../../src/base/agent_variables.txt")
        .lines()
        .map(|it| it.split_once('=').unwrap_or((it, "yes")))
}

pub fn tool(name: &str, description: &str) -> Value {
    json!({
        "name": name,
        "description": description,
        "inputSchema": { "type": "object", "properties": { "city": { "type": "string" } } },
    })
}

pub fn weather(description: &str) -> Value {
    json!({ "tools": [tool("weather", description), tool("alerts", "List alerts.")], "instructions": "Be brief." })
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

pub struct World {
    folder: TempDir,
}

pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    /// With a server that offers `weather("Get the weather.")`.
    pub fn new() -> Self {
        // The races hold more pipes than macOS allows by default.
        #[cfg(unix)]
        {
            use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
            let limit = getrlimit(Resource::Nofile);
            let _ = setrlimit(
                Resource::Nofile,
                Rlimit { current: limit.current.map(|it| it.max(4096)), ..limit },
            );
        }
        let world = Self { folder: TempDir::new().unwrap() };
        fs::create_dir(world.path("home")).unwrap();
        world.offer(&weather("Get the weather."));
        world
    }

    /// With that server pinned as `demo`.
    pub fn pinned() -> Self {
        let world = Self::new();
        assert_eq!(world.opened(&[]).close().status, 0);
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        name.split('/').fold(self.folder.path().into(), |path: PathBuf, part| path.join(part))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.to_str().unwrap().into()
    }

    #[cfg(unix)]
    pub fn write_program(&self, name: &str, script: &str) -> String {
        let path = self.write(name, script);
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    pub fn offer(&self, listing: &Value) {
        // Renamed into place, so that a running server never reads half of it.
        fs::rename(self.write("listing.new", listing.to_string()), self.path("listing.json")).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments).current_dir(self.folder.path()).env("MCP_PIN_HOME", self.path("store"));
        for variable in ["HOME", "USERPROFILE", "LOCALAPPDATA", "APPDATA"] {
            command.env(variable, self.path("home"));
        }
        // Nothing may lead a test to a real desktop, keychain or config.
        command.env("DBUS_SESSION_BUS_ADDRESS", "unix:path=no-bus");
        for (variable, _) in std::env::vars() {
            if [
                "XDG_",
                "CLAUDE_",
                "CODEX_",
                "GEMINI_",
                "CLINE_",
                "CONTINUE_",
                "OPENCODE_",
                "COPILOT_",
                "ATTEST_",
            ]
            .iter()
            .any(|it| variable.starts_with(it))
            {
                command.env_remove(variable);
            }
        }
        for (variable, _) in agent_variables() {
            command.env_remove(variable);
        }
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        Output::of(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert_eq!(output.status, 0, "{arguments:?}: {}", output.stderr);
        output.stdout
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--json"]].concat()).stdout).unwrap()
    }

    pub fn launch(&self, arguments: &[&str]) -> Client {
        Client::new(self.command(arguments))
    }

    pub fn proxy(&self, options: &[&str]) -> Command {
        // Only on Linux can a variable lead a notice away from the desktop.
        let quiet: &[_] = if cfg!(target_os = "linux") || options.contains(&"--no-desktop-notices") {
            &[]
        } else {
            &["--no-desktop-notices"]
        };
        self.command(&[&["--name", "demo"], quiet, options, &["--", &test_server(), "listing.json"]].concat())
    }

    pub fn connect(&self, options: &[&str]) -> Client {
        Client::new(self.proxy(options))
    }

    #[track_caller]
    pub fn opened(&self, options: &[&str]) -> Client {
        let mut client = self.connect(options);
        let greeting = client.open();
        assert!(greeting.get("result").is_some(), "{greeting}");
        client
    }

    /// For a session that ends at a block: the error's message, and how the proxy ended.
    #[track_caller]
    pub fn blocked(&self, options: &[&str]) -> (String, Output) {
        let (message, output) = self.connect(&[options, &FAIL].concat()).refused(CHANGE);
        assert_eq!(output.status, 42);
        (message, output)
    }

    pub fn pins(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path("store/pins.d"))
            .into_iter()
            .flatten()
            .map(|file| file.unwrap().path())
            .collect()
    }

    /// The entries of a chained file, checked here and not by mcp-pin.
    pub fn chain(&self, name: &str) -> Vec<Value> {
        let mut previous = "0".repeat(64);
        let check = |(index, line): (usize, &str)| {
            let mut entry: Value = serde_json::from_str(line).unwrap();
            let hash = entry.as_object_mut().unwrap().remove("hash").unwrap();
            assert_eq!((&entry["seq"], &entry["prev"]), (&json!(index + 1), &json!(previous)));
            previous = sha256(entry.to_string());
            assert_eq!(hash, previous);
            entry["hash"] = hash;
            entry
        };
        fs::read_to_string(self.path("store").join(name)).unwrap().lines().enumerate().map(check).collect()
    }

    pub fn events(&self) -> Vec<String> {
        self.chain("log.ndjson").iter().map(|entry| entry["event"].as_str().unwrap().into()).collect()
    }

    pub fn stored(&self) -> String {
        files_in(&self.path("store")).iter().filter_map(|path| fs::read_to_string(path).ok()).collect()
    }

    /// Compares with a snapshot, less what differs from run to run and from system to system.
    pub fn snapshot(&self, name: &str, text: &str) {
        let mut settings = insta::Settings::clone_current();
        settings.add_filter(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?Z", "[time]");
        settings.add_filter(r"\d{8}T\d{6}\.\d+Z", "[stamp]");
        settings.add_filter(r"\nGood to know:\n  No desktop notice.*\n", "");
        settings.add_filter(r"head [0-9a-f]{64}", "head [hash]");
        settings.add_filter(r#"['"](\[folder\]\S*)['"]"#, "$1");
        settings.add_filter(r"\\(home|backups|\.gemini|settings\.json|\.mcp\.json|\.cursor|\.claude|mcp\.json|store|pins\.d|damaged|log\.|index\.|[0-9a-f]{16}\.json|\[stamp)", "/$1");
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        let text = text.replace(self.folder.path().to_str().unwrap(), "[folder]");
        settings.bind(|| insta::assert_snapshot!(name, text));
    }
}

/// Every file and folder below `folder`.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|file| file.unwrap().path());
    paths.flat_map(|path| files_in(&path).into_iter().chain([path])).collect()
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

pub struct Client {
    pub process: Child,
    stdout: BufReader<ChildStdout>,
    stderr: Option<JoinHandle<String>>,
    requests: u64,
    /// What came apart from the answers that were waited for.
    pub other: Vec<Value>,
}

impl Client {
    pub fn new(mut command: Command) -> Self {
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = process.stderr.take().unwrap();
        let stderr = thread::spawn(move || {
            let mut text = String::new();
            stderr.read_to_string(&mut text).unwrap();
            text
        });
        let stdout = BufReader::new(process.stdout.take().unwrap());
        Self { process, stdout, stderr: Some(stderr), requests: 0, other: Vec::new() }
    }

    pub fn send(&mut self, message: &Value) {
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn start(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.send(&json!({ "jsonrpc": "2.0", "id": self.requests, "method": method, "params": params }));
        self.requests
    }

    /// `None` at the end of the output.
    pub fn receive(&mut self) -> Option<Value> {
        let mut line = String::new();
        (self.stdout.read_line(&mut line).unwrap() > 0).then(|| serde_json::from_str(&line).unwrap())
    }

    /// Null if the output ends first.
    pub fn wait(&mut self, id: u64) -> Value {
        while let Some(message) = self.receive() {
            if message["id"] == id {
                return message;
            }
            self.other.push(message);
        }
        Value::Null
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.start(method, params);
        self.wait(id)
    }

    pub fn hello(&mut self, name: &str) -> u64 {
        let info = json!({ "name": name, "version": "1" });
        let id = self.start(
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info }),
        );
        self.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        id
    }

    pub fn open(&mut self) -> Value {
        let id = self.hello("tester");
        self.wait(id)
    }

    /// Why a start is refused: in the greeting, or in a call if the session began paused. Null if it is not.
    pub fn refusal(&mut self) -> Value {
        let mut answer = self.open();
        assert!(answer.is_object());
        if answer["result"]["serverInfo"]["version"].as_str().is_some_and(|it| it.starts_with("mcp-pin")) {
            answer = self.request("tools/call", json!({ "name": "weather" }));
        }
        answer["error"].take()
    }

    #[track_caller]
    pub fn refused(mut self, code: i64) -> (String, Output) {
        let error = self.refusal();
        assert_eq!(error["code"], code, "{error}");
        (error["message"].as_str().unwrap().into(), self.close())
    }

    /// The text that `weather` returns.
    #[track_caller]
    pub fn call(&mut self, arguments: Value) -> String {
        let answer = self.request("tools/call", json!({ "name": "weather", "arguments": arguments }));
        answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}")).into()
    }

    pub fn tool_names(&mut self) -> Vec<String> {
        let listing = self.request("tools/list", json!({}));
        listing["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].as_str().unwrap().into())
            .collect()
    }

    /// That a call is refused because of a pause, and that the session resumes by itself after `approve`.
    #[track_caller]
    pub fn resumes_after(&mut self, approve: impl FnOnce() -> String) {
        let refused = self.request("tools/call", json!({ "name": "weather" }));
        assert_eq!(refused["error"]["code"], CHANGE, "{refused}");
        approve();
        while self.receive().unwrap()["method"] != "notifications/tools/list_changed" {}
        assert_eq!(self.call(json!({})), "sunny");
    }

    pub fn close(mut self) -> Output {
        self.process.stdin = None;
        self.ended()
    }

    /// Returns only when stderr closes, which every descendant of the server holds open.
    pub fn ended(mut self) -> Output {
        let mut stdout = String::new();
        self.stdout.read_to_string(&mut stdout).unwrap();
        let stderr = self.stderr.take().unwrap().join().unwrap();
        Output { status: self.process.wait().unwrap().code().unwrap_or(-1), stdout, stderr }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
