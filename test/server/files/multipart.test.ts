import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { FolderStore } from "../../../src/store/files/folder.js";
import { expectError } from "../../support/client.js";
import { bytesOf, fileOf, formOf, serveFiles, shownAs } from "../../support/uploads.js";

const SPEC = `ninefold: 1
auth: none
resources:
  doc:
    fields:
      title: { type: string }
      tags: { type: array, items: { type: string } }
      all: { type: array, items: { type: file, maxSize: 100mb } }
limits: { timeout: 10s }
`;
const TYPE = { "content-type": 'multipart/form-data; charset=utf-8; boundary="b:1"' };
const END = "--b:1--\r\n";

const head = (parameters, type = "image/png") =>
  `--b:1\r\nContent-Disposition: form-data; ${parameters}\r\nContent-Type: ${type}\r\n\r\n`;
const file = (content, name = "a.png") => `${head(`name="all"; filename="${name}"`)}${content}\r\n`;
const text = (name, value) => `${head(`name=${name}`, "text/plain")}${value}\r\n`;

/** Gives the handler exactly these chunks, which a socket would join and split as it likes. */
async function post({ service }, chunks: Iterable<Buffer>) {
  const { status, body } = await service.handle({
    method: "POST",
    url: "/docs",
    headers: { ...TYPE, "transfer-encoding": "chunked" },
    streamBody: () => Readable.from(chunks, { highWaterMark: 1 }),
    afterReply: () => undefined,
  });
  return { status, body: JSON.parse(body) };
}

test("a form reads the same wherever its chunks end", async () => {
  const served = await serveFiles(SPEC, { durable: false });
  const nearly = "\r\r\n\r\n-\r\n--b:\r\n--b:2--b:1\r\n--b";
  const whole = Buffer.from(`before\r\n${text("title", "Grüße")}${file(nearly)}${file("")}${END}after`);
  const halves = Array.from(whole, (_, at) => [whole.subarray(0, at), whole.subarray(at)]);
  for (const chunks of [Array.from(whole, (byte) => Buffer.of(byte)), ...halves])
    expect((await post(served, chunks)).body).toMatchObject({
      title: "Grüße",
      all: [shownAs(Buffer.from(nearly)), shownAs(Buffer.alloc(0))],
    });
});

test("small files before a large one, and a long epilogue, hold nothing up", async () => {
  const served = await serveFiles(SPEC);
  const large = bytesOf(2_000_000);
  const form = formOf({ all: [fileOf("1"), fileOf("2"), fileOf("3"), fileOf(large)] });
  expect((await served.api.create("/docs", form)).all.at(-1)).toEqual(shownAs(large));
  const chunks = [file("x"), END + "y".repeat(60_000), "z".repeat(60_000)].map((one) => Buffer.from(one));
  expect((await post(served, chunks)).status).toBe(201);
});

test("parts are read as libraries write them", async () => {
  const { api } = await serveFiles(SPEC);
  const parts = [
    file("x", String.raw`say \"hi\".png`),
    file("x", String.raw`C:\photos\new.png`),
    `${head("name=all; filename=a; filename*=utf-8''b%C3%A4r")}x\r\n`,
    '--b:1 \t\r\ncontent-type:IMAGE/PNG; x=1\r\ncontent-disposition: form-data;\r\n name="all"\r\n\r\nx\r\n',
  ];
  const { all } = (await api.post("/docs", parts.join("") + END, TYPE)).body;
  expect(all).toEqual(['say "hi".png', "new.png", "bär", "file"].map((name) => shownAs("x", name)));
  const nameless = bytesOf(2_000_000);
  const created = await api.create("/docs", formOf({ all: new File([nameless], "") }));
  expect(created.all).toEqual([shownAs(nameless, "file", "application/octet-stream")]);
});

test.each([
  ["a preamble", "", "x", 413],
  ["an epilogue", file("x") + END, "x", 413],
  ["a part's head", `${file("x")}--b:1\r\nX-Long: `, "x", 400],
  ["a text", head("name=title", "text/plain"), "x", 413],
  ["texts", "", text("tags", ""), 400],
  ["unchosen files", "", `${head('name=all; filename=""', "application/octet-stream")}\r\n`, 413],
  ["parts without a name", file("x"), "--b:1\r\n\r\nx\r\n", 400],
  ["files", "", file(""), 422],
])("%s without end: refused, and read no further", async (_, start, piece, status) => {
  const served = await serveFiles(SPEC.replace("timeout: 10s", "body: 800kb"), { durable: false });
  const chunk = Buffer.from(piece.repeat(50_000 / piece.length));
  let read = 0;
  function* endless() {
    for (yield Buffer.from(start); ; read += chunk.length) yield chunk;
  }
  expect((await post(served, endless())).status).toBe(status);
  expect(read).toBeLessThan(1_000_000);
  await expect.poll(served.stored).toEqual([]);
});

test("a form without a boundary is refused", async () => {
  const { api } = await serveFiles(SPEC);
  const reply = await api.post("/docs", file("x") + END, { "content-type": "multipart/form-data; a=b" });
  expectError(reply, 400, "malformed_request");
});

test("no more is read than a slow store has taken", async () => {
  const served = await serveFiles(SPEC);
  const chunk = Buffer.alloc(65_536);
  let [read, readMeanwhile] = [0, 0];
  vi.spyOn(FolderStore.prototype, "put").mockImplementationOnce(async function (this: FolderStore, ...given) {
    await sleep(300);
    readMeanwhile = read;
    await this.put(...given);
  });
  function* chunks() {
    yield Buffer.from(file("first") + head('name="all"; filename="a"'));
    for (; read < 100; read++) yield chunk;
    yield Buffer.from(`\r\n${END}`);
  }
  expect((await post(served, chunks())).body.all[1].size).toBe(100 * chunk.length);
  expect(readMeanwhile).toBeLessThan(3);
});
