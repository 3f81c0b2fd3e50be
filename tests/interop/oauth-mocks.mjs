// An OAuth issuer and a protected MCP server on loopback. A test changes their fields to make them misbehave.
import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

// `answer` returns [status, JSON body, headers]. An assertion that fails in it ends the process.
async function listen(answer) {
  const server = createServer(async (request, response) => {
    const [status, body, headers] = await answer(request, await text(request));
    response.writeHead(status, { "Content-Type": "application/json", ...headers }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

export async function startIssuer() {
  const issuer = {
    metadataPath: "/.well-known/oauth-authorization-server",
    overrides: {},
    requests: [],
    clients: new Map(),
    secrets: [],
    audiences: new Map(),
    refreshes: 0,
    scopesAsked: [],
    tokenFailure: undefined,
  };
  const codes = new Map();
  const refreshTokens = new Map();

  function secretFor(map, value) {
    const secret = randomUUID();
    issuer.secrets.push(secret);
    map.set(secret, value);
    return secret;
  }

  function authorize(query) {
    assert.ok(issuer.clients.get(query.client_id).redirect_uris.includes(query.redirect_uri));
    assert.equal(query.code_challenge_method, "S256");
    assert.ok(query.resource && query.state);
    issuer.scopesAsked.push(query.scope);
    const answer = new URLSearchParams({ code: secretFor(codes, query), state: query.state, iss: issuer.url });
    return [302, {}, { Location: `${query.redirect_uri}?${answer}` }];
  }

  async function token(form) {
    if (issuer.tokenFailure) return issuer.tokenFailure;
    const refreshing = form.grant_type === "refresh_token";
    const [valid, key] = refreshing ? [refreshTokens, form.refresh_token] : [codes, form.code];
    const asked = valid.get(key);
    if (refreshing) issuer.refreshes++;
    // Each works once.
    if (!valid.delete(key)) return [400, { error: "invalid_grant" }];
    assert.equal(form.client_id, asked.client_id);
    assert.equal(form.resource, asked.resource);
    // Slowly, so that the other proxies arrive during a refresh.
    if (refreshing) await sleep(300);
    else assert.equal(createHash("sha256").update(form.code_verifier).digest("base64url"), asked.code_challenge);
    const access_token = secretFor(issuer.audiences, asked.resource);
    return [200, { token_type: "Bearer", access_token, refresh_token: secretFor(refreshTokens, asked) }];
  }

  issuer.url = await listen((request, body) => {
    const { pathname, searchParams } = new URL(request.url, issuer.url);
    issuer.requests.push({ pathname, all: JSON.stringify([request.url, request.headers, body]) });
    if (pathname === "/authorize") return authorize(Object.fromEntries(searchParams));
    if (pathname === "/token") return token(Object.fromEntries(new URLSearchParams(body)));
    if (pathname === "/register") {
      const client = { ...JSON.parse(body), client_id: randomUUID() };
      issuer.clients.set(client.client_id, client);
      return [201, client];
    }
    if (pathname !== issuer.metadataPath) return [404, {}];
    const metadata = {
      issuer: issuer.url,
      authorization_endpoint: `${issuer.url}/authorize`,
      token_endpoint: `${issuer.url}/token`,
      registration_endpoint: `${issuer.url}/register`,
      code_challenge_methods_supported: ["S256"],
      authorization_response_iss_parameter_supported: true,
    };
    return [200, { ...metadata, ...issuer.overrides }];
  });
  return issuer;
}

// `guarded` are the methods that need a token, by default all. A `stateless` server speaks only 2026-07-28.
export async function startServer(issuer, { guarded, scope, stateless, metadataPath } = {}) {
  const server = { issuer };
  metadataPath ??= "/.well-known/oauth-protected-resource/mcp";
  const results = {
    initialize: {
      protocolVersion: "2025-11-25",
      capabilities: { tools: {} },
      serverInfo: { name: "protected", version: "1.0.0" },
    },
    "server/discover": { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } },
    "tools/list": { tools: [{ name: "hello", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: "hello" }] },
  };
  const origin = await listen((request, body) => {
    if (request.url === metadataPath) {
      return [200, { resource: server.resource, authorization_servers: [server.issuer.url], scopes_supported: ["read", "admin"] }];
    }
    if (request.method !== "POST") return [405, {}];
    const { id, method } = JSON.parse(body);
    if (Boolean(stateless) !== (request.headers["mcp-protocol-version"] === "2026-07-28")) return [400, {}];
    const audience = server.issuer.audiences.get(request.headers.authorization?.replace("Bearer ", ""));
    if ((guarded?.includes(method) ?? true) && audience !== server.url) {
      const challenge = `Bearer resource_metadata="${origin}${metadataPath}"${scope ? `, scope="${scope}"` : ""}`;
      return [401, {}, { "WWW-Authenticate": challenge }];
    }
    if (id === undefined) return [202];
    const result = results[method];
    return [200, { jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "unknown" } }) }];
  });
  server.url = server.resource = `${origin}/mcp`;
  return server;
}
