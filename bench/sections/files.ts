// A file of 1 GB, up and down: its rate against a bare server, and the memory that it adds.
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { findS3, openPlace, S3_ENV, S3_MISSING, startS3 } from "../../test/support/s3.js";
import { runSql } from "../harness/databases.js";
import { judge, median } from "../harness/load.js";
import { extendSpec, newFile, startBareFiles, startNinefold } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

const BLOCK = randomBytes(1024 * 1024);
const BLOCKS = Array.from({ length: 1024 }, () => BLOCK);
const BOUNDARY = "----formdata-bench-0123456789abcdef";

const SPEC = `
resources:
  doc:
    fields:
      body: { type: file, maxSize: 2gb }
endpoints:
  routes:
    POST /docs: doc.create
    PATCH /docs/{id}: doc.update
    PUT /docs/{id}/body: { operation: doc.update, file: body }
    GET /docs/{id}/body: { operation: doc.get, file: body }
`;

const hashOf = (blocks) =>
  blocks.reduce((digest, block) => digest.update(block), createHash("sha256")).digest("hex");

function toForm(blocks) {
  const head = `--${BOUNDARY}\r\nContent-Disposition: form-data; name="body"; filename="a"\r\n\r\n`;
  return [Buffer.from(head), ...blocks, Buffer.from(`\r\n--${BOUNDARY}--\r\n`)];
}

async function send(server, method, path, type?, blocks = []) {
  const length = blocks.reduce((sum, block) => sum + block.length, 0);
  const headers = { ...server.headers, ...(type && { "content-type": type, "content-length": length }) };
  const sending = request(server.url + path, { method, headers, agent: false });
  const [[reply]] = await Promise.all([once(sending, "response"), pipeline(Readable.from(blocks), sending)]);
  if (reply.statusCode !== 200)
    throw new Error(`${server.name}: ${method} ${path} answered ${reply.statusCode}.`);
  return reply;
}

/** The things to time, each checked. A download is hashed only on request, as that would slow the client. */
function transfersOf({ server, path }, blocks, sha256) {
  async function upload(...how: [string, string, string, Buffer[]]) {
    const { body }: any = await json(await send(server, ...how));
    if (body.sha256 !== sha256) throw new Error(`${server.name} has stored other bytes.`);
  }
  return {
    put: () => upload("PUT", `${path}/body`, "application/octet-stream", blocks),
    form: () => upload("PATCH", path, `multipart/form-data; boundary=${BOUNDARY}`, toForm(blocks)),
    async download(digest?) {
      let size = 0;
      const reply = await send(server, "GET", `${path}/body`);
      await once(
        reply.on("data", (chunk) => ((size += chunk.length), digest?.update(chunk))),
        "end",
      );
      if (size !== blocks.length * BLOCK.length || (digest && digest.digest("hex") !== sha256))
        throw new Error(`${server.name} has sent other bytes.`);
    },
  };
}

async function openNinefold(flags = [], env = {}) {
  const db = newFile();
  const server = await startNinefold(db, { spec: extendSpec(SPEC), flags, env });
  const path = `/v1/docs/${(await server.call("POST", "/v1/docs", {})).id}`;
  /** Waits for the sweep, so that it slows nobody's turn. */
  async function clear() {
    await server.call("PATCH", path, { body: null });
    while ((await runSql(db, "SELECT 1 FROM nf_file")).length > 0) await sleep(50);
  }
  return { server, path, clear };
}

async function openBare(durability) {
  const server = await startBareFiles(durability);
  return { server, path: "", clear: () => server.call("DELETE", "/body") };
}

/** Megabytes a second, and the server's seconds of CPU time. */
async function time({ server }, transfer) {
  const [started, before] = [performance.now(), server.cpu()];
  await transfer();
  return { rate: (BLOCKS.length * 1000) / (performance.now() - started), cpu: (server.cpu() - before) / 1e6 };
}

function describe(results) {
  const [rate, cpu] = ["rate", "cpu"].map((name) => median(results.map((result) => result[name])));
  return `${rate.toFixed(0)} MB/s, CPU ${cpu.toFixed(2)} s`;
}

async function compareRates(sha256) {
  const [ours, synced, unsynced] = [await openNinefold(), await openBare("sync"), await openBare("no-sync")];
  const turns = [
    ["PUT", ours, "put"],
    ["bare, synced", synced, "put"],
    ["form", ours, "form"],
    ["bare, unsynced", unsynced, "put"],
  ] as const;
  const rates = Object.fromEntries(turns.map(([name]) => [name, { up: [], down: [] }]));
  // The first round is thrown away.
  for (let round = 0; round <= settings.rounds; round++)
    for (const [name, side, way] of turns) {
      const transfers = transfersOf(side, BLOCKS, sha256);
      const [up, down] = [await time(side, transfers[way]), await time(side, transfers.download)];
      if (round > 0)
        for (const [direction, result] of Object.entries({ up, down })) rates[name][direction].push(result);
      await side.clear();
    }
  for (const [name, { up, down }] of Object.entries(rates))
    console.log(`${name.padEnd(16)} up ${describe(up)}; down ${describe(down)}`);
  for (const [name, direction] of [
    ["PUT", "up"],
    ["form", "up"],
    ["PUT", "down"],
  ])
    for (const rival of ["bare, synced", "bare, unsynced"]) {
      const ratios = rates[name][direction]
        .map(({ rate }, round) => rate / rates[rival][direction][round].rate)
        .toSorted((a, b) => a - b);
      const middleHalf = [1, 3].map((quarter) => ratios[(ratios.length * quarter) >> 2].toFixed(2)).join("-");
      const claim = `${direction === "up" ? name : "a download"} reaches 0.8 of ${rival}`;
      judge(claim, `${median(ratios).toFixed(2)} (${middleHalf})`, median(ratios) >= 0.8);
    }
}

/** Each time in a new process, which has yet to grow. A file of 1 MB has loaded the code. */
async function measureMemory(place, open, ways, sha256) {
  for (const way of ways) {
    const added = [];
    while (added.length < Math.min(3, settings.rounds)) {
      const side = await open();
      const [small, large] = [transfersOf(side, [BLOCK], hashOf([BLOCK])), transfersOf(side, BLOCKS, sha256)];
      await small[way]().then(() => small.download());
      const before = side.server.memory();
      side.server.resetPeakMemory();
      await large[way]().then(() => large.download(createHash("sha256")));
      added.push(side.server.peakMemory() - before);
      await side.clear();
      await side.server.stop();
    }
    judge(
      `${way} and download add under 50 MB (${place})`,
      `${added.join(", ")} MB`,
      Math.max(...added) < 50,
    );
  }
}

async function inBucket(sha256) {
  if (findS3() === undefined) return console.log(`Left out S3. ${S3_MISSING}`);
  const store = await startS3();
  try {
    const { files: place } = await openPlace(store.endpoint);
    await measureMemory("S3", () => openNinefold(["--files", place], S3_ENV), ["put", "form"], sha256);
  } finally {
    await store.remove();
  }
}

export async function files() {
  const sha256 = hashOf(BLOCKS);
  const cases = {
    rate: () => compareRates(sha256),
    async folder() {
      await measureMemory("bare", () => openBare("sync"), ["put"], sha256);
      await measureMemory("folder", openNinefold, ["put", "form"], sha256);
    },
    s3: () => inBucket(sha256),
  };
  for (const name of settings.pick(Object.keys(cases))) await cases[name]();
}
