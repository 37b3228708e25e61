// The prebuilt page. Only what the build listed is served, so no path from a request reaches the disk.
import { readdir, readFile } from "node:fs/promises";
import { extname } from "node:path";
import type { WireReply } from "../http/message.js";
import { Refusal } from "../../core/model/errors.js";

const FOLDER = new URL("../../../dist/server/console/page/", import.meta.url);

const TYPES: Readonly<Record<string, string>> = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

export const PAGE_FILE = "index.html";

export async function readStaticFile(name: string): Promise<WireReply> {
  const names: string[] = await readdir(FOLDER).catch(() => []);
  if (names.length === 0)
    throw new Refusal("not_found", 'The console has not been built. Run "npm run build".');
  if (!names.includes(name)) throw new Refusal("not_found", "The console has no such file.");
  const headers = {
    "content-type": `${TYPES[extname(name)] ?? "text/plain"}; charset=utf-8`,
    // Every other file has a hash of its content in its name.
    "cache-control": name === PAGE_FILE ? "no-store" : "private, max-age=31536000, immutable",
  };
  return { status: 200, headers, body: await readFile(new URL(name, FOLDER), "utf8") };
}
