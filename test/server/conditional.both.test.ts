import { describe, expect, test } from "vitest";
import { client, expectError } from "../support/client.js";
import { runSql } from "../support/database.js";
import { useNginx } from "../support/nginx.js";
import { serveOpen } from "../support/service.js";

const SPEC = `
resources:
  doc: { id: { kind: client }, fields: { text: { type: string } } }
  page: { fields: { slug: { type: string, unique: true }, text: { type: string } } }
  draft: { fields: { text: { type: string } } }
states:
  doc:
    status: { values: [open, shut], initial: open, transitions: { shut: { from: open, to: shut } } }
endpoints:
  routes:
    PUT /docs/{id}: doc.update
    PATCH /docs/{id}: doc.update
    DELETE /docs/{id}: doc.delete
    POST /docs/{id}/shut: doc.shut
    GET /docs/{id}:
      operation: doc.get
      headers: { ETag: =etag, Cache-Control: "private, max-age=60", Content-Location: /here }
    POST /pages: page.create
    PATCH /pages/{slug}: page.update
    DELETE /pages/{slug}: page.delete
    POST /drafts: draft.create
    PATCH /draft: { operation: draft.update, first: true }
    DELETE /draft: { operation: draft.delete, first: true }
`;
const frozen = { clock: { now: () => Date.parse("2030-01-01T00:00:00Z"), ahead: () => [] } };
const tagOf = async (reply) => (await reply).headers.get("etag");
const expectStale = async (reply) => expectError(await reply, 412, "precondition_failed");

test("a record that is made again accepts no tag of its forerunners, though no time has passed", async () => {
  const { api } = await serveOpen(SPEC, frozen);
  const tags: string[] = [];
  for (let life = 0; life < 3; life++) {
    const made = await tagOf(api.send("PUT", "/docs/a", { text: "same" }));
    for (const tag of tags) await expectStale(api.patch("/docs/a", { text: "lost" }, { "if-match": tag }));
    for (const tag of tags) expect((await api.get("/docs/a", { "if-none-match": tag })).status).toBe(200);
    const changed = await tagOf(api.patch("/docs/a", { text: "next" }, { "if-match": made }));
    for (const tag of tags) await expectStale(api.delete("/docs/a", { "if-match": tag }));
    expect((await api.delete("/docs/a", { "if-match": changed })).status).toBe(204);
    tags.push(made, changed);
  }
});

test.each([
  ["a unique field", "/pages", "/pages/home", { slug: "home" }],
  ["being the first", "/drafts", "/draft", {}],
])("a record found by %s accepts no tag of another that had its address", async (_, list, path, body) => {
  const { api } = await serveOpen(SPEC, frozen);
  const tag = await tagOf(api.post(list, body));
  await api.delete(path);
  const own = await tagOf(api.post(list, body));
  await expectStale(api.patch(path, { text: "lost" }, { "if-match": tag }));
  expect((await api.patch(path, { text: "kept" }, { "if-match": own })).status).toBe(200);
});

test("the tag of a record whose revisions count from 1 holds, until that record is gone", async () => {
  const { api, db } = await serveOpen(SPEC, frozen);
  await api.send("PUT", "/docs/a", {});
  await runSql(db, "UPDATE doc SET nf_revision = 1");
  const headers = { "if-match": '"1-1kq3zt8"' };
  expect((await api.patch("/docs/a", {}, headers)).status).toBe(200);
  await runSql(db, "DELETE FROM doc");
  await api.send("PUT", "/docs/a", {});
  await expectStale(api.patch("/docs/a", {}, headers));
});

test("a write with If-None-Match is refused while the record has that tag", async () => {
  const { api } = await serveOpen(SPEC);
  const tag = await tagOf(api.send("PUT", "/docs/a", { text: "one" }, { "if-none-match": '"1-a"' }));
  for (const sent of [tag, `W/${tag}`, `"other", ${tag}`]) {
    const headers = { "if-none-match": sent };
    await expectStale(api.patch("/docs/a", { text: "lost" }, headers));
    await expectStale(api.send("PUT", "/docs/a", { text: "lost" }, headers));
    await expectStale(api.post("/docs/a/shut", {}, headers));
    await expectStale(api.delete("/docs/a", headers));
  }
  expect(await tagOf(api.get("/docs/a"))).toBe(tag);
  await api.patch("/docs/a", { text: "two" });
  expect((await api.patch("/docs/a", { text: "three" }, { "if-none-match": tag })).status).toBe(200);
  expectError(
    await api.send("PUT", "/docs/b", {}, { "if-match": "*", "if-none-match": "*" }),
    404,
    "not_found",
  );
});

test("a 304 has the headers of the reply that it stands for, and no body", async () => {
  const { api } = await serveOpen(SPEC);
  const etag = await tagOf(api.send("PUT", "/docs/a", {}));
  const { status, headers, text } = await api.get("/docs/a", { "if-none-match": etag });
  expect([status, text, headers.get("content-type")]).toEqual([304, "", null]);
  expect(Object.fromEntries(headers)).toMatchObject({
    etag,
    "cache-control": "private, max-age=60",
    "content-location": "/here",
  });
});

test("a tag to which a proxy has added its coding still names the revision", async () => {
  const { api } = await serveOpen(SPEC);
  const tag = (await tagOf(api.send("PUT", "/docs/a", {}))).replace(/"$/, '-gzip"');
  expect((await api.get("/docs/a", { "if-none-match": tag })).status).toBe(304);
  expect((await api.patch("/docs/a", { text: "one" }, { "if-match": tag })).status).toBe(200);
  await expectStale(api.patch("/docs/a", { text: "lost" }, { "if-match": tag }));
});

describe("behind nginx with gzip", () => {
  const nginx = useNginx();

  test("the weak tag guards a write and spares a read", async () => {
    const { url } = await serveOpen(SPEC);
    const proxy = await nginx(
      `gzip on; gzip_types application/json; gzip_min_length 1; location / { proxy_pass ${url}; }`,
    );
    const api = client(proxy.url);
    await api.send("PUT", "/docs/a", { text: "one" });
    const tag = await tagOf(api.get("/docs/a"));
    expect(tag).toMatch(/^W\//);
    expect((await api.get("/docs/a", { "if-none-match": tag })).status).toBe(304);
    expect((await api.patch("/docs/a", { text: "two" }, { "if-match": tag })).status).toBe(200);
    await expectStale(api.patch("/docs/a", { text: "lost" }, { "if-match": tag }));
    expect((await api.get("/docs/a")).body.text).toBe("two");
  });
});
