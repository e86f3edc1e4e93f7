// An MCP server that knows nothing of sbx, and reads whatever path a model names.
import { readFile } from "node:fs/promises";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

serveStdio(() => {
  const server = new McpServer({ name: "files", version: "1.0.0" });
  server.registerTool(
    "read_file",
    { description: "Read a text file.", inputSchema: z.object({ path: z.string() }) },
    async ({ path }) => ({ content: [{ type: "text", text: await readFile(path, "utf8") }] }),
  );
  return server;
});
