import { expect, test } from "vitest";
import {
  BYTES,
  DOCS,
  hashAt,
  LARGE,
  newBucket,
  PART,
  serveBucket,
  SMALL,
  useS3,
} from "../support/buckets.js";
import { expectError } from "../support/client.js";
import { serve } from "../support/service.js";
import { fileOf, formOf, sha256 } from "../support/uploads.js";

useS3();

test("a bucket serves ranges, also across parts", async () => {
  const { api, proxy, pathOf } = await serveBucket();
  const path = `${await pathOf(LARGE)}/body`;
  for (const [range, ...ends] of [
    ["0-0", 0, 1],
    [`${PART - 5}-${PART + 5}`, PART - 5, PART + 6],
    [`${PART}-`, PART],
    ["-7", -7],
  ] as const) {
    const { status, bytes } = await api.get(path, { range: `bytes=${range}` });
    expect([status, bytes]).toEqual([206, LARGE.subarray(...ends)]);
  }
  proxy.meddle(/^GET/, "ignoreRange");
  expectError(await api.get(path, { range: "bytes=4-6" }), 503, "unavailable");
});

test("a bucket that is named wrongly stops the start", async () => {
  const { files, env } = (await newBucket()).options;
  for (const [options, code] of [
    [{ files: files.replace("s3://files", "s3://other"), env }, "NoSuchBucket"],
    [{ files, env: { ...env, AWS_ACCESS_KEY_ID: "nobody" } }, "InvalidAccessKeyId"],
    [{ files, env: { ...env, AWS_SECRET_ACCESS_KEY: "wrong" } }, "SignatureDoesNotMatch"],
  ] as const)
    await expect(serve(DOCS, options)).rejects.toThrow(`the store answers ${code}.`);
});

test("a bucket that would not let the sweep find unfinished uploads stops the start", async () => {
  const { options, proxy } = await newBucket();
  proxy.meddle(/^GET.*uploads/, "deny");
  await expect(serve(DOCS, options)).rejects.toThrow("the store answers AccessDenied.");
});

test.each(["reset", "hang"] as const)("a bucket that is away (%s) lets the service start", async (manner) => {
  const { options, proxy } = await newBucket();
  proxy.meddle(/./, manner);
  const lines: string[] = [];
  const { api } = await serve(DOCS, { ...options, report: (line) => lines.push(line) });
  expect(lines.join()).toMatch(/Warning: The store s3:\S+ has failed/);
  proxy.mend();
  await api.create("/docs", formOf({ body: fileOf(SMALL) }));
});

test.each([
  ["refuses a file", /^PUT/, "deny", SMALL],
  ["stores a file without saying so", /^PUT/, "lose", SMALL],
  ["begins an upload without saying so", /^POST.*uploads/, "lose", LARGE],
  ["fails at a part", /partNumber=2/, "fail", BYTES],
  ["fails at the end, after a status of success", /^POST.*uploadId/, "failLate", LARGE],
  ["ends an upload without saying so", /^POST.*uploadId/, "lose", LARGE],
] as const)("a bucket that %s gives 503, and keeps nothing", async (_, pattern, manner, bytes) => {
  const { proxy, upload, faults, expectNothingKept } = await serveBucket();
  proxy.meddle(pattern, manner);
  expectError(await upload(bytes), 503, "unavailable");
  expect(faults().join()).toMatch(/The store s3:\S+ has failed/);
  await expectNothingKept();
});

test("a bucket that fails once is asked again, and nothing is left over", async () => {
  const { api, proxy, pathOf, unfinished } = await serveBucket();
  for (const [pattern, manner] of [
    [/^POST.*uploads/, "lose"],
    [/partNumber=1/, "reset"],
    [/^POST.*uploadId/, "fail"],
    [/^GET/, "fail"],
  ] as const) {
    proxy.meddle(pattern, manner, 1);
    expect(await hashAt(api, await pathOf(LARGE))).toBe(sha256(LARGE));
  }
  expect(await unfinished()).toEqual([]);
});

test("a bucket that hangs gives 503, and an upload that it takes afterwards is not kept", async () => {
  const { api, proxy, upload, pathOf, expectNothingKept } = await serveBucket(
    `${DOCS}limits: { timeout: 1s }`,
  );
  const path = await pathOf(SMALL);
  proxy.meddle(/./, "hang");
  for (const reply of await Promise.all([upload(SMALL), upload(BYTES), api.get(`${path}/body`)]))
    expectError(reply, 503, "timeout");
  expect((await api.delete(path)).status).toBe(204);
  proxy.mend();
  proxy.cut();
  await expectNothingKept();
});

test("a bucket that hangs does not hold up a stop, and the next start removes what is left", async () => {
  const { api, db, options, proxy, pathOf, stored, stop } = await serveBucket();
  const path = await pathOf(SMALL);
  proxy.meddle(/^DELETE/, "hang");
  await api.delete(path);
  await expect.poll(() => proxy.seen.at(-1)?.line).toMatch(/^DELETE/);
  await stop();
  proxy.mend();
  await serve(DOCS, { ...options, db });
  await expect.poll(stored).toEqual([]);
});

test("a bucket that breaks off a download breaks the client's, and a client that leaves ends the store's", async () => {
  const { api, url, proxy, pathOf } = await serveBucket();
  const path = await pathOf(Buffer.concat([BYTES, BYTES, BYTES]));
  const leaving = await fetch(`${url}${path}/body`);
  await leaving.body?.cancel();
  await expect.poll(() => proxy.open).toBe(0);
  proxy.meddle(/^GET/, "cut", 1);
  await expect(api.get(`${path}/body`)).rejects.toThrow("terminated");
  expect((await api.get(`${path}/body`)).bytes).toHaveLength(3 * BYTES.length);
});
