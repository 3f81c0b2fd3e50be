//! Which files of an installed tree its runtime could load. Their names start at the tree's root, and have `/`.

/// Ends the name of a link.
pub const LINK: &str = " ->";
/// A server may keep data beside its code. New files with these endings could be loaded as code.
const CODE_ENDINGS: &[&str] = &[".py", ".pyc", ".pth", ".so", ".pyd", ".dll", LINK];
const NODE_ENDINGS: &[&str] = &[".js", ".cjs", ".mjs", ".node", "package.json"];

/// Whether the tree's interpreter could load a file of this name. The folders of programs are first on the
/// server's PATH, and Node loads a file with no ending too.
pub fn could_be_code(name: &str) -> bool {
    let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
    let has_ending = |endings: &[&str]| endings.iter().any(|it| file.ends_with(it));
    let is_program = matches!(folder.rsplit('/').next(), Some("bin" | ".bin" | "Scripts"));
    let is_for_node = folder.ends_with("node_modules") || !file.contains('.') || has_ending(NODE_ENDINGS);
    !is_fetched_helper(name)
        && (is_program || has_ending(CODE_ENDINGS) || (is_for_node && !name.starts_with("venv/")))
}

/// Some Python packages run `npm install` in their own folder, as one that mcp-server-fetch uses does.
pub fn is_fetched_helper(name: &str) -> bool {
    name.starts_with("venv/") && name.contains("/node_modules/")
}
