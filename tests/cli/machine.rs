//! A machine with a script in the place of npm. `tests/interop/lock/` has the real installers.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::world::*;

/// Its newest release is in the file `newest`. Version V lists `V.json` and ships any `V.js`. It has scripts if there is a file `scripted`.
/// It depends on the version in any file `library`.
/// The registry is out of reach while there is a file `down`. An install fails with the code in the file `broken`.
const NPM: &str = r#"#!/bin/sh
newest=$(cat "WORLD/newest") scripted=$(cat "WORLD/scripted" 2>/dev/null || echo false)
[ -e "WORLD/down" ] && [ "$1" != config ] && echo "npm error code ECONNREFUSED" >&2 && exit 1
[ -e "WORLD/broken" ] && [ "$1" = ci ] && echo "npm error code $(cat "WORLD/broken")" >&2 && exit 1
for word; do case $word in server@[0-9]*) newest=${word#*@} ;; server@~*) newest=${word#*~} ;; esac; done
[ ! -e "WORLD/library" ] || library=", \"node_modules/library\": {\"version\": \"$(cat "WORLD/library")\", \"integrity\": \"sha512-a\"}"
case $1 in
--version) cat "WORLD/npm-version" 2>/dev/null || echo 11.0.0 ;;
config) [ "$3" != --json ] || echo '{"offline": true}' ;;
view) echo "{\"version\": \"$newest\"}" ;;
install) cat >package-lock.json <<END
{"packages": {"": {"dependencies": {"server": "*"}},
  "node_modules/idle": {"integrity": "sha512-idle", "extraneous": true}, "node_modules/server":
  {"version": "$newest", "integrity": "sha512-$newest", "bin": {"server": "run"}, "hasInstallScript": $scripted}
$library}}
END
    ;;
ci) mkdir -p node_modules/server node_modules/.bin
    cp package-lock.json node_modules/.package-lock.json
    version=$(sed -n 's/.*"version": *"\([^"]*\)".*/\1/p' package-lock.json | head -n 1)
    [ -z "$library" ] || mkdir node_modules/library
    printf '#!/bin/sh\nenv 2>&- "ARGUMENTS=$*" >"WORLD/environment"\nexec "SERVER" "WORLD/%s.json"\n' "$version" >node_modules/.bin/server
    [ ! -e "WORLD/$version.js" ] || cp "WORLD/$version.js" node_modules/server/index.js
    [ "$scripted $2" = "true --ignore-scripts" ] && printf '#!/bin/sh\nexit 3\n' >node_modules/.bin/server
    chmod +x node_modules/.bin/server ;;
esac
"#;

pub struct Machine(pub World);

impl Machine {
    pub fn new() -> Self {
        let machine = Self(World::new());
        let folder = machine.0.path("");
        let plain = "#!/bin/sh\nexec \"SERVER\" \"WORLD/$(cat \"WORLD/newest\").json\"\n";
        for (name, script) in [("bin/npm", NPM), ("bin/npx", plain)] {
            let script = script.replace("SERVER", &test_server()).replace("WORLD", folder.to_str().unwrap());
            machine.0.write_program(name, &script);
        }
        machine.publish("1.0.0", "First.");
        machine
    }

    pub fn publish(&self, version: &str, description: &str) {
        self.0.write("newest", version);
        self.0.write(&format!("{version}.json"), weather(description).to_string());
    }

    /// Writes the entry into a client's config, and opens a session as that client would.
    pub fn connect(&self, options: &[&str], words: &str) -> Client {
        let npx = self.0.path("bin/npx");
        let mut arguments = [&["--name", "demo"], options, &["--", npx.to_str().unwrap()]].concat();
        arguments.extend(words.split(' '));
        let config = json!({ "mcpServers": { "demo": { "command": BINARY, "args": arguments } } });
        self.0.write("home/.cursor/mcp.json", config.to_string());
        self.0.launch(&arguments)
    }

    #[track_caller]
    pub fn opened(&self, options: &[&str], words: &str) -> Client {
        let mut client = self.connect(options, words);
        let greeting = client.open();
        assert!(greeting.get("result").is_some(), "{greeting}");
        client
    }

    pub fn pinned() -> Self {
        let machine = Self::new();
        assert_eq!(machine.opened(&[], "server").close().status, 0);
        machine
    }

    pub fn code(&self) -> Value {
        self.0.json(&["list"])[0]["code"].take()
    }

    /// In the tree that is pinned now.
    pub fn package_folder(&self) -> PathBuf {
        let tree = self.code()["tree"].as_str().unwrap()[..8].to_owned();
        let is_its_program =
            |it: &PathBuf| it.ends_with(".bin/server") && it.to_str().unwrap().contains(&tree);
        let program = files_in(&self.0.path("store/code")).into_iter().find(is_its_program).unwrap();
        program.ancestors().nth(2).unwrap().join("server")
    }

    pub fn findings(&self) -> Vec<String> {
        let findings = self.0.json(&["doctor"])["findings"].take();
        findings.as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap().into()).collect()
    }
}

/// What a yes would let new code do depends on whether the system has a sandbox.
pub fn on_any_system(review: &str) -> String {
    review
        .lines()
        .map(|line| line.split(" To list its definitions").next().unwrap().to_owned() + "\n")
        .collect()
}

pub fn listed(client: &mut Client) -> String {
    client.request("tools/list", json!({})).to_string()
}
