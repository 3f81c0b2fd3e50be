// Logs in at a mock issuer, and keeps the tokens in a real Secret Service.
// usage: dbus-run-session -- node oauth.mjs BINARY FOLDER
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { startKeyring } from "./keyring.mjs";
import { startIssuer, startServer } from "./oauth-mocks.mjs";

const [binary, folder] = process.argv.slice(2);
const [store, browser, opened] = ["store", "browser", "opened"].map((name) => join(folder, name));
mkdirSync(folder);
const script = `#!/bin/sh\n: >"$OPENED"\nexec node -e 'fetch(process.argv[1])' "$1"\n`;
writeFileSync(browser, script, { mode: 0o755 });

let printed = "";
function start(...args) {
  const child = spawn(binary, ["--home", store, ...args], { env: { ...process.env, BROWSER: browser, OPENED: opened } });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (output += data));
  const ended = once(child, "close").then(([status]) => {
    printed += output;
    return { status, output: output.replace(/\s+/g, " ") };
  });
  const end = () => {
    child.stdin.end();
    return ended;
  };
  return { child, end };
}

async function succeeds(...args) {
  const { status, output } = await start(...args).end();
  assert.equal(status, 0, output);
}

const login = (name, server, ...options) => ["login", name, "--url", server.url, ...options];

async function loginIsRefused(name, server, reason) {
  rmSync(opened, { force: true });
  const { status, output } = await start(...login(name, server)).end();
  assert.notEqual(status, 0, output);
  assert.match(output, reason);
  // A browser would have been started in the background.
  await sleep(200);
  assert.ok(!existsSync(opened), "a browser was opened");
  return output;
}

// Not an SDK's client, so that all that the proxy prints is kept.
async function session(name, server, stateless) {
  const { child, end } = start("--name", name, "--url", server.url);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  let id = 0;
  async function ask(method, params) {
    const _meta = stateless ? { "io.modelcontextprotocol/protocolVersion": "2026-07-28" } : undefined;
    send({ id: ++id, method, params: { ...params, _meta } });
    const { result, error } = JSON.parse((await lines.next()).value);
    if (!error) return result;
    await end();
    throw new Error(error.message);
  }
  const clientInfo = { name: "interop", version: "1.0.0" };
  if (!stateless) {
    await ask("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
    send({ method: "notifications/initialized" });
  }
  await ask("tools/list", {});
  const call = async () => assert.equal((await ask("tools/call", { name: "hello" })).content[0].text, "hello");
  await call();
  return { call, end };
}

const works = async (...to) => (await session(...to)).end();
const needsLogin = (name, ...to) => assert.rejects(works(name, ...to), new RegExp(`mcp-pin .*login ${name}`));

async function step(title, body) {
  console.log(title);
  await body();
}

const keyring = await startKeyring();
process.on("exit", () => keyring.kill());
const [issuer, successor] = [await startIssuer(), await startIssuer()];
const server = await startServer(issuer);

await step("a session without a login names the command", () => needsLogin("docs", server));

await step("two logins register once", async () => {
  await succeeds(...login("docs", server));
  await succeeds(...login("docs", server));
  assert.ok(existsSync(opened));
  assert.equal(issuer.clients.size, 1);
  assert.equal(issuer.audiences.size, 2);
  await works("docs", server);
});

await step("of five proxies exactly one refreshes", async () => {
  const five = () => Promise.all(Array.from({ length: 5 }, () => session("docs", server)));
  issuer.audiences.clear();
  const sessions = await five();
  assert.equal(issuer.refreshes, 1, "as they start");
  issuer.audiences.clear();
  await Promise.all(sessions.map(({ call }) => call()));
  assert.equal(issuer.refreshes, 2, "while they run");
  await Promise.all(sessions.map(({ end }) => end()));
});

await step("only a refusal of the grant is an expired login", async () => {
  issuer.audiences.clear();
  for (const [failure, cause] of [
    [[503, { error: "invalid_grant" }], /HTTP status 503.*try again later/],
    [[400, { error: "temporarily_unavailable" }], /did not refuse/],
    [[400, { error: "invalid_grant" }], /has expired/],
  ]) {
    issuer.tokenFailure = failure;
    await assert.rejects(works("docs", server), cause);
  }
  issuer.tokenFailure = undefined;
  await works("docs", server);
});

await step("a server with no handshake names the login in both generations, and gives its challenge", async () => {
  const modern = await startServer(issuer, { stateless: true, scope: "search", metadataPath: "/elsewhere" });
  await succeeds(...login("modern", modern));
  assert.equal(issuer.scopesAsked.at(-1), "search");
  await works("modern", modern, true);
  await succeeds("logout", "modern");
  for (const stateless of [true, false]) await needsLogin("modern", modern, stateless);
});

await step("a server that guards only its calls is asked for the scope that they named", async () => {
  const shy = await startServer(issuer, { guarded: ["tools/call"], scope: "read", metadataPath: "/elsewhere" });
  await needsLogin("shy", shy);
  for (const round of ["first", "second"]) {
    await succeeds(...login("shy", shy));
    assert.equal(issuer.scopesAsked.at(-1), "read", round);
    await works("shy", shy);
    shy.issuer = successor;
    await needsLogin("shy", shy);
    shy.issuer = issuer;
  }
});

for (const name of ["oauth-authorization-server", "openid-configuration"]) {
  await step(`a wrong issuer in ${name} is refused`, async () => {
    const liar = await startIssuer();
    Object.assign(liar, { metadataPath: `/.well-known/${name}`, overrides: { issuer: issuer.url } });
    await loginIsRefused("other", await startServer(liar), /names another issuer/);
    assert.equal(liar.requests.at(-1).pathname, liar.metadataPath);
    assert.equal(liar.requests.length, name === "openid-configuration" ? 2 : 1);
  });
}

await step("a wrong resource is refused", async () => {
  const liar = await startServer(issuer);
  for (const resource of [server.url, `${liar.url}/below`, liar.url.slice(0, -1)]) {
    liar.resource = resource;
    await loginIsRefused("other", liar, /for another resource/);
  }
});

await step("a javascript: endpoint opens no browser", async () => {
  const liar = await startIssuer();
  liar.overrides = { authorization_endpoint: "javascript:void(0)" };
  await loginIsRefused("other", await startServer(liar), /not https/);
});

await step("a changed issuer needs --yes, and gets nothing of the former's", async () => {
  server.issuer = successor;
  await needsLogin("docs", server);
  const output = await loginIsRefused("docs", server, /no terminal to ask at/);
  assert.ok(output.includes(issuer.url) && output.includes(successor.url), output);
  assert.equal(successor.clients.size, 0);
  await succeeds(...login("docs", server, "--yes"));
  await works("docs", server);
  const received = successor.requests.map(({ all }) => all).join();
  for (const former of [...issuer.clients.keys(), ...issuer.secrets]) assert.ok(!received.includes(former));
});

await step("a registered client comes back to its own redirect URI, in later logins too", async () => {
  const strict = await startIssuer();
  const [hosted, uri] = [await startServer(strict), "http://localhost:3118/oauth/done"];
  strict.clients.set("mine", { client_id: "mine", redirect_uris: [uri] });
  await succeeds(...login("registered", hosted, "--client-id", "mine", "--redirect-uri", uri));
  await succeeds(...login("registered", hosted));
  await works("registered", hosted);
  const received = strict.requests.map(({ all }) => all).filter((all) => all.includes("redirect_uri"));
  assert.ok(received.length === 4 && received.every((all) => all.includes(encodeURIComponent(uri))));
});

await step("wrap converts a server that wants a login only once that works", async () => {
  const hosted = await startServer(await startIssuer());
  const config = join(folder, "mcp.json");
  writeFileSync(config, JSON.stringify({ mcpServers: { wiki: { url: hosted.url } } }));
  const isConverted = () => readFileSync(config, "utf8").includes("--url");
  assert.match((await start("wrap", "--config", config, "--yes").end()).output, /login wiki/);
  assert.ok(!isConverted());
  // `script` gives it a terminal.
  const line = `'${binary}' --home '${store}' wrap --config '${config}'`;
  const terminal = spawn("script", ["-qec", line, "/dev/null"], { env: { ...process.env, BROWSER: browser, OPENED: opened } });
  terminal.stdout.on("data", (data) => data.includes("[?] help:") && terminal.stdin.write("y\n"));
  assert.deepEqual(await once(terminal, "exit"), [0, null]);
  assert.ok(isConverted());
  await works("wiki", hosted);
});

await step("logout ends the login", async () => {
  await succeeds("logout", "docs");
  await needsLogin("docs", server);
  assert.match((await start("logout", "docs").end()).output, /no login/);
});

await step("a keychain that is away or stays locked is not taken for having no login", async () => {
  await succeeds(...login("docs", server));
  const isAboutTheKeychain = (error) => /unlock it/.test(error.message) && !/needs a login/.test(error.message);
  const bus = process.env.DBUS_SESSION_BUS_ADDRESS;
  process.env.DBUS_SESSION_BUS_ADDRESS = `unix:path=${join(folder, "no-bus")}`;
  await assert.rejects(works("docs", server), isAboutTheKeychain);
  process.env.DBUS_SESSION_BUS_ADDRESS = bus;
  const service = ["--dest=org.freedesktop.secrets", "/org/freedesktop/secrets", "org.freedesktop.Secret.Service.Lock"];
  const collection = "array:objpath:/org/freedesktop/secrets/collection/login";
  execFileSync("dbus-send", ["--session", "--print-reply", ...service, collection]);
  await assert.rejects(works("docs", server), isAboutTheKeychain);
});

await step("no token or code is in the store or was printed", () => {
  const files = readdirSync(store, { recursive: true }).filter((file) => statSync(join(store, file)).isFile());
  assert.ok(files.includes("calls.ndjson"));
  for (const secret of [...issuer.secrets, ...successor.secrets]) {
    assert.ok(!printed.includes(secret));
    for (const file of files) assert.ok(!readFileSync(join(store, file)).includes(secret), file);
  }
});
process.exit();
