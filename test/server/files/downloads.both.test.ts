import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { client, expectError } from "../../support/client.js";
import { bytesOf, DESK, fileOf, formOf, serveFiles, sha256 } from "../../support/uploads.js";

const BYTES = bytesOf(100);
const TAG = `"${sha256(BYTES)}"`;
const stranger = client("");

async function withPhoto(spec = DESK) {
  const server = await serveFiles(spec);
  const admin = await server.as({ roles: ["admin"] });
  const { id } = await admin.create(
    "/tickets",
    formOf({ photo: fileOf(BYTES), scan: fileOf(BYTES, "scan"), attachments: fileOf("x") }),
  );
  return { ...server, admin, path: `/tickets/${id}` };
}

test("one range gives its part, and any other request the whole", async () => {
  const { api, path } = await withPhoto();
  const ask = async (range, more = {}) => {
    const { status, headers, bytes } = await api.get(`${path}/photo`, { range, ...more });
    return [status, headers.get("content-range"), bytes];
  };
  expect(await ask("bytes=10-19")).toEqual([206, "bytes 10-19/100", BYTES.subarray(10, 20)]);
  expect(await ask("bytes=90-500", { "if-range": TAG })).toEqual([
    206,
    "bytes 90-99/100",
    BYTES.subarray(90),
  ]);
  expect(await ask("bytes=-5")).toEqual([206, "bytes 95-99/100", BYTES.subarray(95)]);
  expect(await ask("bytes=-500")).toEqual([206, "bytes 0-99/100", BYTES]);
  for (const range of ["bytes=100-", "bytes=-0"])
    expect(await ask(range)).toEqual([416, "bytes */100", Buffer.alloc(0)]);
  for (const range of ["bytes=5-2", "bytes=0-1,5-6", "lines=1-2", "bytes=a-b"])
    expect(await ask(range)).toEqual([200, null, BYTES]);
  expect(await ask("bytes=0-1", { "if-range": '"stale"' })).toEqual([200, null, BYTES]);
});

test("a file's tag spares a download, and guards its replacement", async () => {
  const { api, path } = await withPhoto();
  const head = await api.send("HEAD", `${path}/photo`);
  expect(Object.fromEntries(head.headers)).toMatchObject({
    etag: TAG,
    "content-length": "100",
    "accept-ranges": "bytes",
  });
  await api.patch(path, { title: "other" });
  expect((await api.get(`${path}/photo`, { "if-none-match": TAG })).status).toBe(304);
  const replace = (tag) => api.put(`${path}/photo`, fileOf("new"), { "if-match": tag });
  expect((await replace(TAG)).status).toBe(200);
  // The record's other fields still have such bytes.
  expectError(await replace(TAG), 412, "precondition_failed");
  expectError(await api.get(`${path}/photo`, { "if-match": TAG }), 412, "precondition_failed");
  expect((await api.get(`${path}/photo`, { "if-none-match": TAG })).text).toBe("new");
});

test("only what cannot run is shown inline", async () => {
  const { api } = await serveFiles(DESK);
  const served = async (type, name = "x") => {
    const { id } = await api.create("/notes", formOf({ file: fileOf("<script>", name, type) }));
    const { headers } = await api.get(`/notes/${id}/file`);
    expect(headers.get("x-content-type-options")).toBe("nosniff");
    expect(headers.get("content-security-policy")).toBe("default-src 'none'; sandbox");
    return `${headers.get("content-type")} ${headers.get("content-disposition")}`;
  };
  expect(await served("image/png")).toBe("image/png inline; filename=x");
  for (const type of ["text/html", "image/svg+xml", "application/xhtml+xml", "application/pdf"])
    expect(await served(type)).toBe(`${type} attachment; filename=x`);
  expect(await served("text/javascript")).toBe("application/octet-stream attachment; filename=x");
  expect(await served("text/plain", "猫\r\nSet-Cookie: a.txt")).toContain(
    "filename*=UTF-8''%E7%8C%ABSet-Cookie%3A%20a.txt",
  );
});

test("a file is read under its record's and its field's rules", async () => {
  const { api, admin, anonymous, as, path } = await withPhoto();
  expectError(await anonymous.get(`${path}/photo`), 401, "unauthenticated");
  expectError(await (await as({ tenant: "other" })).get(`${path}/photo`), 404, "not_found");
  expectError(await api.get(`${path}/scan`), 404, "not_found");
  expect((await api.get(`${path}?expand=scan`)).body.scan).toBeUndefined();
  expect((await admin.get(`${path}/scan`)).bytes).toEqual(BYTES);
  await admin.patch(path, { private: true });
  expectError(await api.get(`${path}/photo`), 404, "not_found");
});

test("an expanded file has a link that needs no credentials, until its time or its file has gone", async () => {
  const { api, path, clock } = await withPhoto(`${DESK}limits: { links: 10m }`);
  const linkOf = async () => (await api.get(`${path}?expand=photo`)).body.photo.url;
  const [listed] = await api.all("/tickets?expand=attachments");
  expect([listed.photo.url, (await stranger.get(listed.attachments[0].url)).text]).toEqual([undefined, "x"]);
  const link = await linkOf();
  expect((await stranger.get(link, { range: "bytes=0-9" })).bytes).toEqual(BYTES.subarray(0, 10));
  const [, base, claim = "", signature] = /^(.*=)(.*)\.(.*)$/.exec(link) ?? [];
  const [tenant, resource, id, until] = JSON.parse(Buffer.from(claim, "base64url").toString());
  for (const forged of [
    [tenant, resource, id, until + 1],
    ["other", resource, id, until],
    [tenant, "x", id, until],
    [tenant, resource, "\0", until],
    null,
  ])
    expectError(
      await stranger.get(`${base}${Buffer.from(JSON.stringify(forged)).toString("base64url")}.${signature}`),
      404,
      "not_found",
    );
  clock.advance(7 * 60_000);
  expect((await stranger.get(link)).status).toBe(200);
  clock.advance(3 * 60_000);
  expectError(await stranger.get(link), 404, "not_found");
  const fresh = await linkOf();
  await api.put(`${path}/photo`, fileOf("new"));
  expectError(await stranger.get(fresh), 404, "not_found");
});

test("an embedded file always has its link", async () => {
  const { api } = await serveFiles(DESK.replace("file: { type: file }", "file: { type: file, embed: true }"));
  const note = await api.create("/notes", formOf({ file: fileOf("x") }));
  expect((await api.patch(`/notes/${note.id}`, { file: note.file })).status).toBe(200);
  expect((await stranger.get(note.file.url)).text).toBe("x");
});

test("bytes that the store has lost are a fault, and no empty file", async () => {
  const { api, path, stored, faults } = await withPhoto();
  for (const file of stored()) rmSync(file);
  expectError(await api.get(`${path}/photo`), 500, "internal");
  expect(faults().join()).toContain("has lost the bytes");
});

test("a hash is a tag only to those who may see the file", async () => {
  const { api, admin, path } = await withPhoto(DESK.replace("accept: [image/*]", "hidden: true"));
  const statuses = async (tag) => [
    (await api.get(`${path}/scan`, { "if-match": tag })).status,
    (await api.put(`${path}/scan`, fileOf("x"), { "if-match": tag })).status,
    (await api.put(`${path}/scan`, fileOf("x"), { "if-none-match": tag })).status,
    (await api.put(`${path}/photo`, fileOf("x"), { "if-match": tag })).status,
  ];
  for (const tag of [TAG, `"${sha256("other")}"`]) expect(await statuses(tag)).toEqual([412, 412, 403, 412]);
  expect((await admin.put(`${path}/scan`, fileOf("x"), { "if-match": TAG })).status).toBe(200);
});

test("a record in the trash has no links", async () => {
  const { api, path } = await withPhoto(DESK.replace("history: true", "trash: 1d"));
  await api.delete(path);
  const [{ photo, attachments }] = await api.all("/tickets?trashed=true&expand=photo,attachments");
  expect([photo.size, photo.url, attachments[0].url]).toEqual([100, undefined, undefined]);
  const restored = await api.post(`${path}/restore?expand=photo`);
  expect((await stranger.get(restored.body.photo.url)).bytes).toEqual(BYTES);
});

test("a link counts against the rate limits that need no caller", async () => {
  const rate = "{ near: { requests: 4, per: 1m, by: address }, own: { requests: 2, per: 1m, by: tenant } }";
  const { api, path } = await withPhoto(`${DESK}limits: { rate: ${rate} }`);
  const { url } = (await api.get(`${path}?expand=photo`)).body.photo;
  const statuses: number[] = [];
  for (const link of [`${url}x`, url, url, url]) statuses.push((await stranger.get(link)).status);
  expect(statuses).toEqual([404, 200, 200, 429]);
});

test("a version that moves a file into an object expands it as little as a ref", async () => {
  const { api } = await serveFiles(`ninefold: 1
auth: none
resources: { doc: { fields: { m: { type: file }, r: { type: ref, to: doc } } } }
versions:
  current: "2"
  default: "1"
  older: { "1": { differs: [{ field: doc.m, at: media.m }, { field: doc.r, at: media.r }] } }`);
  for (const name of ["media.m", "media.r", "m", "r"])
    expectError(await api.get(`/docs?expand=${name}`), 400, "malformed_request");
});
