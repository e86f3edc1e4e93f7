// client.mjs PATH...: starts the server in its sandbox, and asks it for each file.
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const command = fileURLToPath(new URL("serve.sh", import.meta.url));
const client = new Client({ name: "example", version: "1.0.0" });
// The environment is for sbx, which passes none of it to the server.
await client.connect(new StdioClientTransport({ command, env: process.env }));

const { tools } = await client.listTools();
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name) }));
for (const path of process.argv.slice(2))
  console.log(JSON.stringify(await client.callTool({ name: "read_file", arguments: { path } })));
await client.close();
