//! Definitions for tests.

use serde_json::{Value, json};

use super::{CodePin, Definition, Digest, Installer, Kind, PackageTree, Set, Surface};

pub fn tool(name: &str, description: &str) -> Value {
    json!({
        "name": name,
        "description": description,
        "inputSchema": { "type": "object", "properties": { "city": { "type": "string" } } },
    })
}

/// The package `server`, as resolved for `server@latest`.
pub fn code(version: &str) -> CodePin {
    let package = PackageTree {
        installer: Installer::Npm,
        requested: vec!["server@latest".into()],
        name: "server".into(),
        version: version.into(),
        program: "server".into(),
        python: None,
        install_scripts: false,
        tree: Digest::of(version),
    };
    CodePin {
        package,
        launched: vec!["server".into()],
        as_of: Default::default(),
        origin: None,
        scripted: Vec::new(),
    }
}

pub fn set(definitions: &[Value]) -> Set {
    definitions.iter().map(|value| Definition::from_value(value).unwrap()).collect()
}

pub fn surface(tools: &[Value]) -> Surface {
    let mut surface = Surface::default();
    surface[Kind::Tool] = set(tools);
    surface
}
