import { request } from "node:http";
import { join } from "node:path";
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
import { freshDatabase, onPostgres } from "../support/database.js";
import { scratch, scratchFile } from "../support/files.js";
import { serveNodes } from "../support/nodes.js";
import { notes, serveTenants } from "../support/operators.js";
import { ninefold } from "../support/process.js";
import { S3_ENV } from "../support/s3.js";
import { serve } from "../support/service.js";
import { fileOf, formOf, sha256 } from "../support/uploads.js";

useS3();

test("files of each size read back, and go with their records", async () => {
  const { api, proxy, pathOf, stored, faults, expectNothingKept } = await serveBucket();
  const paths: string[] = [];
  for (const [size, ...parts] of [
    [0, 0],
    [1, 1],
    [PART - 1, PART - 1],
    [PART, PART],
    [PART + 1, PART, 1],
    [BYTES.length, PART, PART, 1000],
  ]) {
    const bytes = BYTES.subarray(0, size);
    paths.push(await pathOf(bytes));
    expect(await hashAt(api, paths.at(-1))).toBe(sha256(bytes));
    const sent = proxy.seen.splice(0).filter(({ line }) => line.startsWith("PUT"));
    expect(sent.map((one) => one.size)).toEqual(parts);
  }
  expect(await stored()).toEqual(paths.map(() => expect.stringMatching(/\/kept\/(\w\w)\/\1\w{30}$/)));
  for (const path of paths) await api.delete(path);
  await expectNothingKept();
  expect(faults()).toEqual([]);
});

test("a file that one node takes, another serves, replaces and removes", async () => {
  const { options, stored } = await newBucket();
  const { api, faults } = await serveNodes(DOCS, options);
  const path = `/docs/${(await api.create("/docs", formOf({ body: fileOf(LARGE) }))).id}`;
  expect(await hashAt(api, path)).toBe(sha256(LARGE));
  await api.put(`${path}/body`, fileOf(SMALL));
  expect(await hashAt(api, path)).toBe(sha256(SMALL));
  await expect.poll(stored).toHaveLength(1);
  await api.delete(path);
  await expect.poll(stored).toEqual([]);
  expect(faults()).toEqual([]);
});

test("deleting a tenant removes its files, and no other's", async () => {
  const { options, stored } = await newBucket();
  const spec = notes().replace("text: { type: string }", "body: { type: file }\n      $&");
  const { withKey } = await serveTenants(spec, options);
  const [own, other] = [await withKey("acme"), await withKey("globex")];
  const { id } = await other.create("/notes", formOf({ body: fileOf(SMALL) }));
  const theirs = await stored();
  for (let count = 0; count < 40; count++) await own.create("/notes", formOf({ body: fileOf("own") }));
  expect(await stored()).toHaveLength(41);
  await (await withKey("platform", ["staff"])).delete("/auth/tenants/acme");
  await expect.poll(stored).toEqual(theirs);
  expect(await hashAt(other, `/notes/${id}`)).toBe(sha256(SMALL));
});

test("an upload that its client gives up leaves no object and no parts", async () => {
  const { api, url, pathOf, unfinished, expectNothingKept } = await serveBucket();
  const path = await pathOf("old");
  const sending = request(`${url}${path}/body`, { method: "PUT" }).on("error", () => undefined);
  sending.write(BYTES);
  await expect.poll(unfinished).toHaveLength(1);
  sending.destroy();
  await expect.poll(unfinished).toEqual([]);
  expect((await api.get(`${path}/body`)).text).toBe("old");
  await api.delete(path);
  await expectNothingKept();
});

test("export and load take files from one bucket to another, and a backup to a folder", async () => {
  const { db, options, proxy, pathOf } = await serveBucket();
  const paths = [await pathOf(LARGE), await pathOf("")];
  const [spec, folder, target] = [scratchFile("service.yaml", DOCS), scratch(), await newBucket()];
  const run = (args, from = db, files = options.files) =>
    ninefold([...args, "--db", from, "--files", files], { env: S3_ENV });
  async function expectFilesIn(place) {
    const { api } = await serve(DOCS, place);
    expect(await Promise.all(paths.map((path) => hashAt(api, path)))).toEqual([LARGE, ""].map(sha256));
  }
  const [exported, loaded] = [join(folder, "data.jsonl"), await freshDatabase()];
  proxy.meddle(/^GET/, "cut");
  expect(await run(["export", spec, "-o", exported])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^The store s3:\S+ has failed/),
  });
  proxy.mend();
  expect(await run(["export", spec, "-o", exported])).toMatchObject({ code: 0 });
  expect(await run(["load", spec, "-i", exported], loaded, target.options.files)).toMatchObject({ code: 0 });
  await expectFilesIn({ ...target.options, db: loaded });
  if (onPostgres) return;
  expect(await run(["backup", "-o", join(folder, "copy.db")])).toMatchObject({ code: 0 });
  await expectFilesIn({ db: join(folder, "copy.db") });
});
