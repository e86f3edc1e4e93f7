// mcp_client.mjs sdk | client | stateless [OPTION]...
// Uses sbx-mcp through an official client, as an application would. It must lie beside node_modules.
import assert from "node:assert/strict";

const [kind, ...args] = process.argv.slice(2);
const isOld = kind === "sdk";
const { Client } = await import(isOld ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client");
const { StdioClientTransport } = await import(
  isOld ? "@modelcontextprotocol/sdk/client/stdio.js" : "@modelcontextprotocol/client/stdio"
);

const client = new Client(
  { name: "test", version: "1.0.0" },
  kind === "stateless" ? { versionNegotiation: { mode: "auto" } } : {},
);
const complaints = [];
client.onerror = (error) => complaints.push(error.message);
await client.connect(new StdioClientTransport({ command: "sbx-mcp", args, env: process.env }));

const call = (name, given, options) =>
  client.callTool({ name, arguments: given }, ...(isOld ? [undefined, options] : [options]));
async function text(name, given) {
  const result = await call(name, given);
  assert.equal(result.isError, false, result.content[0].text);
  return result.content[0].text;
}

assert.equal(client.getServerVersion().name, "sbx-mcp");
const { tools } = await client.listTools();
assert.deepEqual(tools.map((tool) => tool.name), ["run_code", "run_command", "write_file", "read_file", "reset"]);
assert.equal("session" in tools[0].inputSchema.properties, kind === "stateless");

await text("write_file", { path: "sales.csv", content: "region,total\nnorth,3\nsouth,4\n" });
await text("run_code", { code: "import csv\nrows = list(csv.DictReader(open('sales.csv')))" });
const together = await Promise.all([1, 2, 3].map(() => text("run_code", { code: "rows.append(0)\nlen(rows)" })));
assert.deepEqual(together, ["3", "4", "5"]);
assert.equal((await call("run_code", { code: "rows[9]" })).isError, true);
await assert.rejects(call("no_such_tool", {}), { code: -32602 });

const dot = "R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUwAOw==";
await text("write_file", { path: "dot.gif", content_base64: dot });
assert.deepEqual((await call("read_file", { path: "dot.gif" })).content[1], { type: "image", data: dot, mimeType: "image/gif" });

// The first progress cancels the call.
const stop = new AbortController();
const options = { signal: stop.signal, onprogress: ({ progress }) => stop.abort(`at ${progress}`) };
await assert.rejects(call("run_code", { code: "import time\ntime.sleep(25)" }, options), /at \d/);
assert.equal(await text("run_code", { code: "len(rows)" }), "5");

await assert.rejects(call("write_file", { path: "big", content: "x".repeat(17 << 20) }), { code: -32600 });
await text("reset", {});
assert.equal(await text("run_command", { command: "ls" }), "out\n");
await client.close();
assert.deepEqual(complaints, []);
