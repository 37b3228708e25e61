// node bare-files.js FOLDER PORT sync|no-sync. The least that a server does to keep a file: it hashes and pipes to disk.
import { createHash } from "node:crypto";
import { createReadStream, createWriteStream, mkdirSync } from "node:fs";
import { rm, stat } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";

const [folder, port, durability] = process.argv.slice(2);
const path = join(folder, "file");
mkdirSync(folder);

async function answer(request, response) {
  if (!request.url.endsWith("/body")) return response.end("{}");
  if (request.method === "DELETE") return rm(path).then(() => response.end("{}"));
  if (request.method === "GET")
    return pipeline(createReadStream(path), response.setHeader("content-length", (await stat(path)).size));
  const digest = createHash("sha256");
  request.on("data", (chunk) => digest.update(chunk));
  await pipeline(request, createWriteStream(path, { flush: durability === "sync" }));
  return response.end(JSON.stringify({ body: { sha256: digest.digest("hex") } }));
}

createServer((request, response) => void answer(request, response).catch(() => response.destroy())).listen(
  Number(port),
  "127.0.0.1",
);
