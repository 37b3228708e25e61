import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { exportData } from "../../src/data/transfer/export.js";
import { backUpDatabase } from "../../src/store/backup.js";
import { FolderStore } from "../../src/store/files/folder.js";
import { freshDatabase, freshSqlite, onPostgres } from "../support/database.js";
import { scratch, scratchFile } from "../support/files.js";
import { migrateWithLoss } from "../support/migration.js";
import { ninefold } from "../support/process.js";
import { openSandbox } from "../support/sandbox.js";
import { serve } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";
import { bytesOf, DESK, fileOf, formOf, listFolder, serveFiles } from "../support/uploads.js";

const [LARGE, SMALL] = [bytesOf(700_000), bytesOf(20, 1)];

async function filled(spec = DESK, options = {}) {
  const server = await serveFiles(spec, options);
  const attachments = [fileOf(SMALL), fileOf("", "empty")];
  const ticket = await server.api.create("/tickets", formOf({ photo: fileOf(LARGE), attachments }));
  await server.api.post(`/tickets/${ticket.id}/copy`);
  return { ...server, path: `/tickets/${ticket.id}` };
}

test("an export holds the files, and a load gives them to a database with its own", async () => {
  const source = await filled();
  await (await source.as({ tenant: "other" })).create("/notes", formOf({ file: fileOf("theirs") }));
  const db = await freshDatabase();
  // The same folder, as when a service moves to another database.
  await loadInto(db, source.service.model, await exportOf(source, "acme"), {
    files: new FolderStore(source.folder),
  });
  const { api, stored } = await serveFiles(`${DESK}limits: { storage: 700030b }`, {
    db,
    files: source.folder,
  });
  expect(stored()).toHaveLength(7);
  expect((await api.get(`${source.path}/photo`)).bytes.equals(LARGE)).toBe(true);
  expect((await api.post("/notes", formOf({ file: fileOf(SMALL) }))).status).toBe(413);
  await api.patch(source.path, { photo: null, attachments: null });
  await expect.poll(stored).toHaveLength(5);
  await api.delete(source.path);
  await expect.poll(stored).toHaveLength(4);
  expect((await source.api.get(`${source.path}/attachments/0`)).bytes).toEqual(SMALL);
});

test.each([
  [
    "whose bytes do not match its hash",
    (text) => text.replace(SMALL.toString("base64"), bytesOf(20).toString("base64")),
  ],
  ["has a file that the export lacks", (text) => text.replace(/^.*"size":0}\n/m, "")],
  [
    "do not hold the file's 20 bytes",
    (text) => text.slice(0, text.indexOf(`{"bytes":"${SMALL.toString("base64")}`)),
  ],
])("a load keeps no file of an export that says: %s", async (message, damage) => {
  const source = await filled();
  const files = new FolderStore(scratch());
  const loading = loadInto(await freshDatabase(), source.service.model, damage(await exportOf(source)), {
    files,
  });
  await expect(loading).rejects.toThrow(message);
  expect(listFolder(files.name)).toEqual([]);
});

test("files that are deleted during an export stay until it has them", async () => {
  const { api, service, path, stored } = await filled();
  const { database, files } = service.engine;
  const lines: string[] = [];
  const write = async (text) => {
    if (lines.push(text) === 1) await api.delete(path).then(() => sleep(1200));
  };
  await exportData(database, service.model, write, { files });
  expect(lines.filter((line) => line.startsWith('{"file"'))).toHaveLength(3);
  await expect.poll(stored).toEqual([]);
});

test("an export fails where a file is lost", async () => {
  const source = await filled();
  rmSync(source.stored()[0] ?? "");
  await expect(exportOf(source)).rejects.toThrow("lacks the file");
});

test("a backup has its own files beside it, where a service finds them", async () => {
  const { db, api, path, folder, stored } = await filled(DESK, { db: freshSqlite() });
  const copy = join(scratch(), "monday.db");
  await expect(backUpDatabase(db, copy)).rejects.toThrow("Is --files what the service runs with?");
  expect([existsSync(copy), existsSync(`${copy}.files`)]).toEqual([false, false]);
  await backUpDatabase(db, copy, { files: folder });
  await api.delete(path);
  await expect.poll(stored).toEqual([]);
  const restored = await serve(DESK, { db: copy });
  expect((await restored.api.get(`${path}/photo`)).bytes.equals(LARGE)).toBe(true);
});

const docs = (fields) => `ninefold: 1\nauth: none\nresources: { doc: { fields: { ${fields} } } }`;

test("a migration adds, moves and drops files", async () => {
  const plain = await serveFiles(docs("title: { type: string }"));
  const { db, folder: files, stored } = plain;
  await plain.stop();
  const first = await serveFiles(docs("title: { type: string }, a: { type: file }, b: { type: file }"), {
    db,
    files,
  });
  const { id } = await first.api.create("/docs", formOf({ a: fileOf(SMALL), b: fileOf(LARGE) }));
  await first.stop();
  await expect(
    serveFiles(docs("title: { type: string }, a: { type: file }, b: { type: file, maxSize: 1kb }"), {
      db,
      files,
    }),
  ).rejects.toThrow("at most 1kb");
  const moved = docs(
    'title: { type: string }, all: { type: array, items: { type: file }, backfill: "=[old.a]" }',
  );
  await migrateWithLoss(moved, db);
  const second = await serveFiles(moved, { db, files });
  await expect.poll(() => stored().map((path) => readFileSync(path))).toEqual([SMALL]);
  expect((await second.api.get(`/docs/${id}/all/0`)).bytes).toEqual(SMALL);
  await second.stop();
  await migrateWithLoss(docs("title: { type: string }"), db);
  await serveFiles(docs("title: { type: string }"), { db, files });
  await expect.poll(stored).toEqual([]);
});

test("a migration with loss backs up the files that it drops", async () => {
  const old = docs("a: { type: file }");
  const { api, db, folder, stop } = await serveFiles(old, { db: freshSqlite() });
  const { id } = await api.create("/docs", formOf({ a: fileOf(SMALL) }));
  await stop();
  const spec = scratchFile("service.yaml", docs("b: { type: file }"));
  const { code, stdout, stderr } = await ninefold([
    "migrate",
    spec,
    "--db",
    db,
    "--files",
    folder,
    "--allow-loss",
  ]);
  expect(code, stderr).toBe(0);
  const restored = await serve(old, { db: /backup as (.*)/.exec(stdout)?.[1] });
  expect((await restored.api.get(`/docs/${id}/a`)).bytes).toEqual(SMALL);
});

test("a spec whose only file is an input takes it, on a new database or one that it needs no migration of", async () => {
  const plain = docs("title: { type: string }");
  const spec = `${plain}
service:
  actions:
    measure: { input: { f: { type: file, required: true } }, returns: { type: integer, computed: =input.f.size } }`;
  const earlier = await serveFiles(plain);
  await earlier.stop();
  for (const options of [{}, { db: earlier.db }]) {
    const { api, stored } = await serveFiles(spec, options);
    expect(await api.post("/measure", formOf({ f: fileOf(SMALL) }))).toMatchObject({ status: 200, body: 20 });
    await expect.poll(stored).toEqual([]);
  }
});

test("a start says where the files are not", async () => {
  const { db, stop } = await filled();
  await stop();
  const lines: string[] = [];
  await serveFiles(DESK, { db, report: (line) => lines.push(line) });
  expect(lines.join()).toContain("lacks a file that the database has");
  const refusals = [
    ["s3://bucket", {}, "needs its address"],
    ["s3://bucket?endpoint=http://127.0.0.1:1", {}, "takes its credentials from"],
    ["s3://bucket?acl=public", {}, 'takes no "acl"'],
    ["ftp://host/x", {}, "Files are kept in a folder, or at s3://"],
    ...(onPostgres ? [[undefined, {}, "Say where with --files"] as const] : []),
  ] as const;
  for (const [files, env, message] of refusals)
    await expect(serve(DESK, { db, files, env })).rejects.toThrow(message);
});

test("a sandbox's snapshot keeps its files, until the tenant goes", async () => {
  const folder = scratch();
  const own = await (await openSandbox(`${DESK}limits: { storage: 30b }`, { files: folder })).tenant();
  const create = () => own.api.post("/tickets", formOf({ photo: fileOf(SMALL) }));
  const { id } = (await create()).body;
  const snapshot = await own.snapshot();
  await own.reset();
  expect((await create()).status).toBe(201);
  await sleep(1200);
  await own.restore(snapshot);
  expect((await own.api.get(`/tickets/${id}/photo`)).bytes).toEqual(SMALL);
  expect((await create()).status).toBe(413);
  await own.delete();
  await expect.poll(() => listFolder(folder)).toEqual([]);
});

test("a family that is removed in batches gives up its files, and none that others share", async () => {
  const { api, path, stored } = await filled(`${DESK}limits: { records: 100 }`);
  const other = await api.create("/tickets");
  const [shared] = await api.all("/notes");
  await api.patch(`/notes/${shared.id}`, { ticket: other.id });
  await Promise.all(Array.from({ length: 120 }, () => api.post(`${path}/copy`)));
  await api.create("/notes", formOf({ ticket: path.split("/")[2], file: fileOf("own") }));
  expect((await api.delete(path)).status).toBe(204);
  await expect.poll(stored).toHaveLength(1);
  await sleep(700);
  expect((await api.get(`/notes/${shared.id}/file`)).bytes.equals(LARGE)).toBe(true);
  await api.delete(`/notes/${shared.id}`);
  await expect.poll(stored).toEqual([]);
});
