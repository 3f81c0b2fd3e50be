#!/usr/bin/env node
// Runs the binary that npm has installed for this system. `mcp-pin wrap` gives clients that binary, and not this file.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { name, optionalDependencies } = require("./package.json");

const CANNOT_START = 127;
const carrier = `${name}-${process.platform}-${process.arch}`;

function fail(cause, next) {
  console.error(`mcp-pin: ${cause}\nnext: ${next}`);
  process.exit(CANNOT_START);
}

function binary() {
  if (!(carrier in optionalDependencies)) {
    fail(`there is no binary for ${process.platform} on ${process.arch}`, "build it from source, with cargo");
  }
  try {
    return require.resolve(`${carrier}/mcp-pin${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(`the package ${carrier} is not installed`, `install ${name} again, with its optional dependencies`);
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => child.kill(signal));
}
child.on("error", (error) => fail(error.message, `install ${name} again`));
child.on("exit", (status, signal) => process.exit(status ?? 128 + constants.signals[signal]));
