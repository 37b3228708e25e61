// A throwaway S3 server on loopback: SeaweedFS. It needs no test runner, so scripts use it too.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { AwsClient } from "aws4fetch";
import { freePort } from "./ports.js";
import { SUPERVISE } from "./postgres.js";

export const S3_MISSING =
  "SeaweedFS is not installed. Run: micromamba create -p FOLDER -c conda-forge seaweedfs, and put FOLDER/bin on PATH.";

const [accessKeyId, secretAccessKey] = ["tester", "a secret for tests"];
export const S3_ENV = { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey };

const BUCKET = "files";
const PARTS = ["s3", "master", "volume", "filer"];

export const findS3 = () =>
  (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, "weed"))
    .find((file) => existsSync(file));

async function listFlags(folder: string) {
  const names = PARTS.flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  return {
    ...Object.fromEntries(await Promise.all(names.map(async (name) => [name, await freePort()]))),
    dir: folder,
    ip: "127.0.0.1",
    "ip.bind": "127.0.0.1",
    "master.telemetry": false,
    "master.volumeSizeLimitMB": 1024,
    "volume.max": 100,
    "filer.localSocket": join(folder, "filer.sock"),
    s3: true,
    "s3.config": join(folder, "s3.json"),
    "s3.localSocket": join(folder, "s3.sock"),
    "s3.port.iceberg": 0,
  };
}

/** It does not wait for the server, which takes no writes in its first 15 seconds. */
export async function startS3() {
  const program = findS3();
  if (program === undefined) throw new Error(S3_MISSING);
  const folder = mkdtempSync(join(tmpdir(), "ninefold-s3-"));
  const credentials = [{ accessKey: accessKeyId, secretKey: secretAccessKey }];
  const identities = [{ name: "tester", credentials, actions: ["Admin"] }];
  writeFileSync(join(folder, "s3.json"), JSON.stringify({ identities }));
  const flags = await listFlags(folder);
  const command = [
    program,
    "server",
    ...Object.entries(flags).map(([name, value]) => `-${name}=${String(value)}`),
  ];
  // A clean stop takes half a minute.
  const child = spawn("sh", ["-c", SUPERVISE, "sh", "KILL", ...command], {
    cwd: folder,
    env: { PATH: process.env.PATH, HOME: folder, TMPDIR: folder },
    stdio: ["pipe", "ignore", "pipe"],
  });
  let log = "";
  const ended = once(child, "exit").then(() => {
    if (!removing) console.error(`SeaweedFS has ended:\n${log}`);
  });
  let removing = false;
  child.stderr.on("data", (text) => (log = (log + text).slice(-2000)));
  child.stdin.on("error", () => undefined);
  async function remove() {
    removing = true;
    child.stdin.end();
    await ended;
    rmSync(folder, { recursive: true, force: true });
    // No flag moves these.
    for (const part of PARTS)
      rmSync(`/tmp/seaweedfs-${part}-grpc-${flags[`${part}.port.grpc`]}.sock`, { force: true });
  }
  return { endpoint: `http://127.0.0.1:${flags["s3.port"]}`, remove };
}

/** Waits until the server takes writes. Gives a new prefix, where `through` gives the `--files` for another way to it. */
export async function openPlace(endpoint: string) {
  const signer = new AwsClient({
    accessKeyId,
    secretAccessKey,
    service: "s3",
    region: "us-east-1",
    retries: 0,
  });
  async function ask(method, path, body?) {
    const reply = await signer.fetch(`${endpoint}/${BUCKET}${path}`, { method, body });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${method} ${path} answered ${reply.status}: ${text}`);
    return text;
  }
  async function listKeys(query) {
    const text = await ask("GET", `?${query}`);
    if (text.includes("<IsTruncated>true")) throw new Error("There are more keys than one page holds.");
    return Array.from(text.matchAll(/<Key>([^<]*)<\/Key>/g), ([, key]) => key);
  }

  const hasBucket = () => ask("HEAD", "").catch(() => ask("PUT", ""));
  // Its first write of all gets through before it is ready.
  const warmUp = () =>
    hasBucket()
      .then(() => ask("PUT", "/one", "1"))
      .then(() => ask("PUT", "/two", "2"));
  const deadline = Date.now() + 50_000;
  const retry = (cause) => {
    if (Date.now() > deadline) throw new Error("SeaweedFS takes no writes.", { cause });
    return sleep(100).then(warmUp).catch(retry);
  };
  await warmUp().catch(retry);

  const prefix = `${randomUUID()}/kept`;
  const through = (url) => `s3://${BUCKET}/${prefix}?endpoint=${url}`;
  const stored = () => listKeys(`list-type=2&max-keys=10000&prefix=${prefix}/`);
  const unfinished = async () => (await listKeys("uploads")).filter((key) => key.includes(prefix));
  const list = async () => [...(await unfinished()), ...(await stored())];
  return { files: through(endpoint), through, stored, unfinished, list };
}
