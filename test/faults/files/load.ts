import { createHash, randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { seeded } from "../../support/random.js";
import type { Node } from "../node.js";

const [WRITERS, DOCS_EACH, PAUSE_MS] = [6, 12, 10];
const MEGABYTE = 1024 * 1024;
const NOISE = randomBytes(12 * MEGABYTE);

/** In place of a hash, for a record that does not exist. */
export const ABSENT = "absent";

export interface Doc {
  serial: number;
  id?: string;
  cover: string;
  /** The hashes that its body may have: the acknowledged one, and those of requests since that got no answer. */
  bodies: Set<string>;
}

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** Nothing, if no whole answer comes. */
async function send(node: Node, method, path, body?) {
  try {
    const reply = await fetch(`${node.url}${path}`, { method, body, signal: AbortSignal.timeout(40_000) });
    return { status: reply.status, bytes: Buffer.from(await reply.arrayBuffer()) };
  } catch {
    return undefined;
  }
}

/** The hash of the bytes that a download gives, or else what went wrong. Nothing, if it should be tried again. */
export async function readHash(node: Node, id, field) {
  const reply = await send(node, "GET", `/docs/${id}/${field}`);
  if (reply === undefined || reply.status === 503) return undefined;
  return reply.status === 200
    ? sha256(reply.bytes)
    : reply.status === 404
      ? ABSENT
      : `status ${reply.status}`;
}

/** Creates records with two files, replaces one and deletes them, until stopped. Each has one writer, so its state is known. */
export function startLoad(nodes: Node[], seed) {
  const { below, pick } = seeded(seed);
  let stopping = false;
  const load = {
    docs: [] as Doc[],
    acknowledged: 0,
    /** Answered 503. */
    refused: 0,
    unanswered: 0,
    /** Files that were read back on the way, and those that were not as they should be. */
    read: 0,
    lost: [] as string[],
    unexpected: [] as string[],
    async stop() {
      stopping = true;
      await Promise.all(writers);
    },
  };

  /** One in five goes to a bucket in parts. */
  function newFile() {
    const [start, size] = [
      below(MEGABYTE),
      below(5) === 0 ? 5 * MEGABYTE + below(6 * MEGABYTE) : below(300_000),
    ];
    const bytes = NOISE.subarray(start, start + size);
    return { blob: new Blob([bytes]), hash: sha256(bytes) };
  }

  /** Gives the reply's body, if it is acknowledged. After a refusal, the record must be as it was. */
  async function change(node: Node, doc: Doc, hash: string, method, path, body?) {
    const reply = await send(node, method, path, body);
    if (reply === undefined) {
      load.unanswered++;
      doc.bodies.add(hash);
    } else if (reply.status < 300) {
      load.acknowledged++;
      doc.bodies = new Set([hash]);
      return reply.bytes.toString();
    } else if (reply.status === 503) load.refused++;
    else load.unexpected.push(`${reply.status} ${reply.bytes.toString()}`);
    return undefined;
  }

  async function create(node: Node, own: Doc[]) {
    const [cover, body, form] = [newFile(), newFile(), new FormData()];
    const doc: Doc = { serial: load.docs.length, cover: cover.hash, bodies: new Set([ABSENT]) };
    load.docs.push(doc);
    form.append("serial", String(doc.serial));
    form.append("cover", cover.blob);
    form.append("body", body.blob);
    const reply = await change(node, doc, body.hash, "POST", "/docs", form);
    if (reply !== undefined) own.push(Object.assign(doc, { id: JSON.parse(reply).id }));
  }

  /** Reads a file before it changes it, or else a loss could be covered up. */
  async function revise(node: Node, own: Doc[]) {
    const doc = pick(own);
    const found = await readHash(node, doc.id, "body");
    if (found === undefined) return;
    load.read++;
    if (!doc.bodies.has(found)) load.lost.push(`${doc.id}: ${found}`);
    if (found !== ABSENT && below(3) > 0) {
      const { blob, hash } = newFile();
      await change(node, doc, hash, "PUT", `/docs/${doc.id}/body`, blob);
      return;
    }
    own.splice(own.indexOf(doc), 1);
    if (found !== ABSENT) await change(node, doc, ABSENT, "DELETE", `/docs/${doc.id}`);
  }

  async function write() {
    const own: Doc[] = [];
    while (!stopping) {
      const node = pick(nodes);
      if (node.url !== undefined) await (below(DOCS_EACH) >= own.length ? create : revise)(node, own);
      await sleep(PAUSE_MS);
    }
  }

  const writers = Array.from({ length: WRITERS }, write);
  return load;
}
