import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const SPEC = fileURLToPath(new URL("service.yaml", import.meta.url));

export async function until(what: string, holds: () => unknown, patience = 90_000) {
  for (const deadline = Date.now() + patience; !(await holds()); await sleep(20))
    if (Date.now() > deadline) throw new Error(`Waited ${patience / 1000} s in vain for ${what}.`);
}

/** A `serve` process, which can be started again. */
export function createNode(db: string, { spec = SPEC, more = [] as string[], env = {} } = {}) {
  let child: ReturnType<typeof spawn> | undefined;
  let ended: Promise<unknown> = Promise.resolve();
  let killing = false;
  const node = {
    url: undefined as string | undefined,
    /** What it last wrote each time that it ended without being told to. */
    crashes: [] as string[],
    pid: () => child?.pid,
    signal: (signal: NodeJS.Signals) => void child?.kill(signal),
    async start() {
      const flags = ["--db", db, "--port", "0", "--allow-webhook-net", "127.0.0.0/8", "--log-level", "error"];
      const started = spawn(process.execPath, [CLI, "serve", spec, ...flags, ...more], {
        env: { ...process.env, ...env },
      });
      let [output, log, over] = ["", "", false];
      started.stdout.on("data", (text) => (output += text));
      started.stderr.on("data", (text) => (log = (log + text).slice(-2000)));
      [child, killing] = [started, false];
      ended = once(started, "close").then(() => {
        over = true;
        if (!killing) node.crashes.push(log);
      });
      await until("a node to start", () => over || output.includes("listening on"));
      node.url = /listening on (http:\S+)/.exec(output)?.[1];
      if (node.url === undefined) throw new Error(`A node did not start:\n${log}`);
    },
    async kill() {
      [killing, node.url] = [true, undefined];
      child?.kill("SIGKILL");
      await ended;
    },
  };
  return node;
}

export type Node = ReturnType<typeof createNode>;

/** Rejects if no answer comes. */
export async function call(node: Node, path: string, body?, headers = {}) {
  const reply = await fetch(`${node.url}${path}`, {
    ...(body !== undefined && { method: "POST", body: JSON.stringify(body) }),
    headers: { "content-type": "application/json", ...headers },
    signal: AbortSignal.timeout(40_000),
  });
  return { status: reply.status, body: (await reply.json()) as any };
}

export async function listAll(node: Node, path: string) {
  const records: any[] = [];
  for (let cursor = ""; ;) {
    const { status, body } = await call(node, `${path}${path.includes("?") ? "&" : "?"}limit=100${cursor}`);
    if (status !== 200) throw new Error(`GET ${path} answered ${status}: ${JSON.stringify(body)}`);
    records.push(...body.data);
    if (!body.has_more) return records;
    cursor = `&cursor=${body.next_cursor}`;
  }
}
