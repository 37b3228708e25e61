import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { diff, edited, pasted } from "../support/edits.js";
import { ROOT, scratch } from "../support/files.js";
import { launch } from "../support/process.js";
import { bytesOf, fileOf, formOf, serveFiles, shownAs } from "../support/uploads.js";

const SPEC = `ninefold: 1
auth: none
resources:
  doc:
    fields:
      title: { type: string }
      cover: { type: file, maxSize: 1mb, accept: [image/png, image/gif] }
      pages: { type: array, items: { type: file } }
endpoints: { list: { export: true, fields: true } }
`;
const FIELDS = "resources > doc > fields";
const ONE = bytesOf(100);
const listChanges = (old, next) =>
  diff(old, next).changes.map(({ severity, reason }) => `${severity}: ${reason}`);

test.each([
  [`${FIELDS} > cover > maxSize`, "10kb", /^breaking: .* changes maxSize from "1mb" to "10kb"/],
  [`${FIELDS} > cover > maxSize`, undefined, /^safe/],
  [`${FIELDS} > cover > accept`, "image/png", /^breaking/],
  [`${FIELDS} > cover > accept`, "image/*", /^safe/],
  [`${FIELDS} > pages > items > accept`, "image/*", /^breaking/],
  ["limits > storage", "1gb", /^breaking/],
  ["limits > storage", "200gb", /^safe/],
  ["limits > links", "1m", /^risky/],
])("diff tells once of %s as %s", (path, value, expected) => {
  expect(listChanges(SPEC, edited(SPEC, { [path]: value }))).toEqual([expect.stringMatching(expected)]);
});

test("diff tells of a route that gives something else, and does not take one file's route for another's", () => {
  const routed = (routes) => edited(SPEC, { endpoints: { routes }, [`${FIELDS} > back`]: { type: "file" } });
  const giving = (file) => ({ operation: "doc.get", file });
  const old = routed({ "GET /a/{id}": giving("cover") });
  expect(listChanges(old, routed({ "GET /a/{id}": giving("back") }))).toEqual([
    'breaking: GET /a/{id} gives the file "back" in place of the file "cover".',
  ]);
  expect(listChanges(old, routed({ "GET /b/{id}": "doc.get" }))).toContain(
    "breaking: GET /a/{id} is removed.",
  );
});

test("the lines that diff prints keep a renamed file and its routes for older clients", async () => {
  const old = edited(SPEC, { versions: { current: "1" } });
  const next = edited(old, {
    [FIELDS]: ({ cover, ...rest }) => ({ ...rest, front: { ...cover, was: "cover" } }),
  });
  const spec = pasted(next, diff(old, next).cover!.yaml);
  expect(listChanges(old, spec).filter((change) => !change.startsWith("safe"))).toEqual([]);
  const api = (await serveFiles(spec)).api.with({ "api-version": "1" });
  const { id, cover } = await api.create("/docs?expand=cover", formOf({ cover: fileOf(ONE) }));
  expect((await fetch(cover.url)).status).toBe(200);
  expect((await api.patch(`/docs/${id}`, { cover })).body.cover).toEqual(shownAs(ONE));
  expect((await api.put(`/docs/${id}/cover`, fileOf("x"))).body.cover.size).toBe(1);
  expect((await api.get(`/docs/${id}/cover`)).text).toBe("x");
});

test("a version that lacks a file lacks its routes, and leaves it alone", async () => {
  const differs = [{ field: "doc.cover", absent: true }];
  const { api } = await serveFiles(edited(SPEC, { versions: { current: "2", older: { 1: { differs } } } }));
  const older = api.with({ "api-version": "1" });
  const path = `/docs/${(await api.create("/docs", formOf({ cover: fileOf(ONE) }))).id}`;
  expect((await older.get(`${path}/cover`)).status).toBe(404);
  expect((await older.put(`${path}/cover`, fileOf("x"))).status).toBe(404);
  expect((await older.patch(path, { title: "new" })).status).toBe(200);
  expect((await api.get(`${path}/cover`)).bytes).toEqual(ONE);
});

test("a file has a column for each member, and one for its link if it is expanded", async () => {
  const { api } = await serveFiles(SPEC);
  await api.create("/docs", formOf({ cover: fileOf(ONE, "=1.png") }));
  const table = async (query) => (await api.get(`/docs?${query}`, { accept: "text/csv" })).text;
  expect(await table("fields=cover")).toBe(
    `cover.name,cover.type,cover.size,cover.sha256\r\n'=1.png,image/png,100,${shownAs(ONE).sha256}\r\n`,
  );
  expect(await table("fields=cover.url&expand=cover")).toMatch(/^cover.url\r\nhttp.*\/_file\?token=/);
  expect((await api.get("/docs?fields=cover.key")).status).toBe(400);
});

test("the commands in the manual of uploads work", async () => {
  const manual = readFileSync(join(ROOT, "docs/reference/files.md"), "utf8");
  const [spec, commands] = [...manual.matchAll(/```\w+\n(.*?)```/gs)].map(([, block]) => block);
  const { api, url } = await serveFiles(`${spec}auth: none`);
  const cwd = scratch();
  for (const name of ["door.png", "notes.txt"]) writeFileSync(join(cwd, name), ONE);
  const env = { URL: url, ID: "" };
  for (const command of commands.trim().split("\n")) {
    const { stdout } = await launch("sh", ["-c", command], { cwd, env }).ended;
    env.ID ||= JSON.parse(stdout).id;
  }
  expect(readFileSync(join(cwd, "copy.png"))).toEqual(ONE);
  expect((await api.get(`/tickets/${env.ID}`)).body.attachments).toEqual([
    shownAs(ONE, "notes.txt", "text/plain"),
  ]);
});
