import { expect, test } from "vitest";
import { freshDatabase, runSql } from "../support/database.js";
import { scratchFile } from "../support/files.js";
import { ninefold } from "../support/process.js";
import { compile, serve, serveOpen } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";

const HOTEL = `ninefold: 1
service: { name: hotel }
resources:
  stay:
    history: true
    fields:
      name: { type: string, required: true, maxLength: 5 }
      room: { type: ref, to: room, required: true }
      price: { type: decimal, scale: 2, minimum: 0 }
      people: { type: integer, required: true, default: 1 }
      from: { type: date }
      to: { type: date }
      badge: { type: string }
      pin: { type: string, writeOnly: true, pattern: "^\\\\d+$" }
      extras:
        type: array
        items:
          type: object
          fields: { room: { type: ref, to: room }, fee: { type: decimal, scale: 2, required: true } }
    invariants:
      fits: { that: =self.people <= self.room.seats }
      free: { exclusive: { from: from, to: to, per: room } }
      one_badge: { unique: badge, when: =self.people > 0 }
  room:
    id: { kind: client }
    fields:
      seats: { type: integer, required: true }
      takings: { type: decimal, scale: 2, computed: "=self.stays.sum(s, s.price)" }
    children: { stays: { resource: stay, by: room } }
    invariants:
      modest: { that: =self.takings < 100 }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true } }
`;

async function fillHotel(api) {
  await api.create("/rooms", { id: "r1", seats: 2 });
  const stay = { room: "r1", price: "1.50", pin: "12", extras: [{ room: "r1", fee: "2.00" }] };
  const gone = await api.create("/stays", { ...stay, name: "gone" });
  await api.create("/stays", { ...stay, name: "one", badge: "a", from: "2030-01-01", to: "2030-01-05" });
  await api.create("/stays", { ...stay, name: "two", badge: "b", from: "2030-01-05", to: "2030-01-09" });
  await api.delete(`/stays/${gone.id}`);
}

/** Changes the last row of a table, and gives the text and that row's line. */
function edit(text, table, cells) {
  const lines = text.split("\n");
  const at = lines.findLastIndex((line) => line.startsWith(`{"table":"${table}","row"`));
  const row = { ...JSON.parse(lines[at]).row, ...cells };
  return { text: lines.with(at, JSON.stringify({ table, row })).join("\n"), line: at + 1 };
}

/** As release 0.1.0 wrote it. */
const withoutDigest = (text) => text.replace(/,"digest":"\w+"/, "");

test("a row that the service would not have stored is refused with its line, and nothing is stored", async () => {
  const source = await serve(HOTEL);
  await fillHotel(await source.as({ tenant: "first" }));
  await (await source.as({ tenant: "first" })).create("/rooms", { id: "theirs", seats: 9 });
  await fillHotel(source.api);
  const [text, model, db] = [await exportOf(source), compile(HOTEL), await freshDatabase()];
  const one = edit(text, "stay", {}).line - 1;
  const extras = (item) => ({ extras: JSON.stringify([item]) });
  for (const [table, cells, message] of [
    ["stay", { room: "r9" }, "stay.room must be the id of an existing room"],
    ["stay", { room: "theirs" }, "stay.room must be the id of an existing room"],
    ["stay", extras({ room: "r9", fee: "1.00" }), "stay.extras.0.room must be the id of an existing room"],
    ["stay", { name: null }, "stay.name is required"],
    ["stay", { name: "too long" }, "stay.name must have at most 5"],
    ["stay", { price: "1.505" }, "stay.price must have at most 2 decimal places"],
    ["stay", { price: "1.5" }, "stay.price must be in its plain form, with 2 decimal places"],
    ["stay", { price: "-1.00" }, "stay.price must be at least 0"],
    ["stay", { to: "2030-02-31" }, "stay.to must be a date"],
    ["stay", { pin: "x" }, "stay.pin must match"],
    ["stay", { created_at: 8e15 }, "stay.created_at must be"],
    ["stay", { id: "" }, "stay.id must have at least 1"],
    ["stay", { nf_seq: 0 }, "stay.nf_seq must be at least 1"],
    ["stay", extras({}), "stay.extras.0.fee is required"],
    ["stay", extras({ fee: 2 }), "stay.extras.0.fee must be a decimal"],
    ["stay", extras({ fee: "2.00", tip: 1 }), "stay.extras.0.tip is not a known field"],
    ["stay", extras(null), "stay.extras.0 must be an object"],
    ["stay", { people: 3 }, "stay.fits: this record would break this invariant"],
    ["stay", { to: "2030-01-02" }, "stay.free: this record would have a to that is not after from"],
    ["stay", { from: "2030-01-04" }, `stay.free: this record and that of line ${one} would overlap`],
    ["stay", { badge: "a" }, `stay.one_badge: this record and that of line ${one} would share`],
    ["stay_history", { actor: null }, "stay_history.actor is required"],
    ["nf_key", { roles: "admin" }, "nf_key.roles must be the JSON text of an array"],
  ] as const) {
    const bad = edit(text, table, cells);
    await expect(loadInto(db, model, bad.text), message).rejects.toThrow(`line ${bad.line}: ${message}`);
    expect(await runSql(db, "SELECT id FROM stay UNION ALL SELECT id FROM nf_key")).toEqual([]);
  }
  await expect(loadInto(db, model, edit(text, "stay", { price: "99.00" }).text)).rejects.toThrow(
    `line ${edit(text, "room", {}).line}: room.modest`,
  );
  expect(await loadInto(db, model, text)).toMatchObject({ warnings: [] });
  expect(await (await serve(HOTEL, { db })).api.all("/stays")).toEqual(await source.api.all("/stays"));
});

test("one tenant's load is held to its own rows, and names their lines after renumbering", async () => {
  const [source, target] = [await serve(HOTEL), await serve(HOTEL)];
  await fillHotel(await source.as({ tenant: "mover" }));
  await fillHotel(target.api);
  await runSql(target.db, "UPDATE stay SET people = 9");
  const text = await exportOf(source, "mover");
  const bad = edit(text, "stay", { people: 3 });
  await expect(loadInto(target.db, compile(HOTEL), bad.text)).rejects.toThrow(`line ${bad.line}: stay.fits`);
  expect(await loadInto(target.db, compile(HOTEL), text)).toMatchObject({ renumbered: true, warnings: [] });
});

test("an encrypted secret is checked as it reads, and one that was damaged is refused", async () => {
  const keys = ["k".repeat(32)];
  const source = await serve(HOTEL, { encryptionKeys: keys });
  await fillHotel(source.api);
  const [text, db] = [await exportOf(source), await freshDatabase()];
  const [{ pin }] = await runSql(source.db, "SELECT pin FROM stay");
  const bad = edit(text, "stay", { pin: pin.slice(0, -6) });
  await expect(loadInto(db, compile(HOTEL), bad.text, {}, keys)).rejects.toThrow(
    `line ${bad.line}: stay.pin`,
  );
  expect(await loadInto(db, compile(HOTEL), text, {}, keys)).toMatchObject({ warnings: [] });
});

test("--allow-invalid loads what a database held against its rules, and names it", async () => {
  const source = await serve(HOTEL);
  await fillHotel(source.api);
  await runSql(source.db, "UPDATE stay SET people = 9");
  const db = await freshDatabase();
  const file = scratchFile("data.jsonl", await exportOf(source));
  const load = (...flags) =>
    ninefold(["load", scratchFile("service.yaml", HOTEL), "--db", db, "-i", file, ...flags]);
  expect(await load()).toMatchObject({ code: 1, stderr: expect.stringContaining("--allow-invalid") });
  const { code, stderr } = await load("--allow-invalid");
  expect([code, stderr]).toEqual([0, expect.stringMatching(/line \d+ and 1 more: stay.fits/)]);
  expect(await (await serve(HOTEL, { db })).api.all("/stays")).toEqual(await source.api.all("/stays"));
});

test("what the service itself stores against a rule loads whole", async () => {
  const spec = (weight, type) => `ninefold: 1
service: { name: odd }
resources:
  box:
    fields:
      size: { type: number }
      weight: { type: number, computed: "=self.size * ${weight}" }
      number: { type: integer, counter: true, minimum: 5 }
      token: { type: string, generate: { bytes: 16 }, maxLength: 8 }
      shelf: { type: ref, to: box, default: none }
      label: { type: string, pattern: "^\\\\S+$" }
      code: { type: string }
      count: { type: string }
      lead: { type: string }
    invariants:
      loud: { that: "=!has(self.code) || self.code.upperAscii() == 'AÉ'" }
      few: { that: "=!has(self.count) || int(self.count) < 9" }
      early: { that: "=!has(self.lead) || duration(self.lead) + duration('0s') < duration('-2s')" }
  load:
    fields: { box: { type: ref, to: box, required: true } }
    invariants: { light: { that: =self.box.weight < 10.0 } }
events: { types: { box.made: box.create, ${type}: load.create } }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true, $webhook.*: true, $event.*: true } }`;
  const first = await serve(spec("1.0", "load.made"));
  await first.api.create("/boxes", { size: 1e300 });
  await first.api.create("/loads", { box: (await first.api.create("/boxes", { size: 5 })).id });
  await first.api.create("/webhooks", { url: "http://127.0.0.1:1/", events: ["load.made"], enabled: false });
  await first.stop();
  // Earlier releases took a no-break space for \S, changed the case of é, misread '' and -1.5s,
  // and stored a key's end beyond the safe integers.
  await runSql(first.db, "UPDATE box SET label = 'a\u00A0b', code = 'aé', count = '', lead = '-1.5s'");
  await runSql(first.db, "UPDATE nf_key SET ends_at = 86400001798215424");
  const later = spec("3.0", "load.added");
  const [source, db] = [await serve(later, { db: first.db }), await freshDatabase()];
  const { warnings } = await loadInto(db, compile(later), await exportOf(source));
  for (const place of [
    "box.number",
    "box.token",
    "box.shelf",
    "box.label",
    "box.loud",
    "box.few",
    "box.early",
    "load.light",
  ])
    expect(warnings.join()).toContain(place);
  const rewrapped = (await exportOf(source)).replaceAll("\n", "\r\n\r\n");
  expect((await loadInto(await freshDatabase(), compile(later), rewrapped)).warnings.join()).toContain(
    "light",
  );
  const earlier = await loadInto(
    await freshDatabase(),
    compile(later),
    withoutDigest(await exportOf(source)),
  );
  expect(earlier.warnings).toEqual(warnings);
  const plain = edit(withoutDigest(await exportOf(source)), "box", { code: "ae", label: "ab" });
  await expect(loadInto(await freshDatabase(), compile(later), plain.text)).rejects.toThrow("box.loud");
  const target = await serve(later, { db });
  for (const path of ["/boxes", "/loads", "/webhooks", "/events"])
    expect(await target.api.all(path)).toEqual(await source.api.all(path));
});

test("an edit that breaks an invariant is refused, however the invariant reaches the value", async () => {
  for (const invariant of [
    "{ that: =self.gross < 100 }",
    "{ that: =self.lines.count() == 0, when: =self.net >= 100 }",
    "{ that: '=self.lines.all(l, l.cost < 100)' }",
    "{ that: \"=self.lines.all(l, l.price < 100 || l.created_at.getFullYear('Europe/Berlin') < 1990)\" }",
  ]) {
    const source = await serveOpen(`
resources:
  order:
    fields:
      net: { type: integer, computed: "=self.lines.sum(l, l.price)" }
      gross: { type: integer, computed: =self.net * 2 }
    children: { lines: { resource: line, by: order } }
    invariants: { small: ${invariant} }
  line:
    fields:
      order: { type: ref, to: order, required: true }
      price: { type: integer, required: true }
      cost: { type: integer, computed: =self.price + 1 }`);
    await source.api.create("/lines", { order: (await source.api.create("/orders")).id, price: 1 });
    const [text, { model }, db] = [await exportOf(source), source.service, await freshDatabase()];
    await expect(loadInto(db, model, edit(text, "line", { price: 500 }).text), invariant).rejects.toThrow(
      `line ${edit(text, "order", {}).line}: order.small`,
    );
    expect(await runSql(db, "SELECT id FROM line")).toEqual([]);
    expect(await loadInto(db, model, edit(text, "line", { price: 2 }).text)).toMatchObject({ warnings: [] });
  }
});

test("a service without events or history is exported and loaded, empty or not", async () => {
  const spec = "resources: { note: {} }";
  const source = await serveOpen(spec);
  // A note brings the row of its tenant.
  for (const count of [0, 2]) {
    const db = await freshDatabase();
    expect(await loadInto(db, source.service.model, await exportOf(source))).toMatchObject({ rows: count });
    const target = await serveOpen(spec, { db });
    expect(await target.api.all("/notes")).toEqual(await source.api.all("/notes"));
    for (const { api } of [source, target]) await api.create("/notes");
  }
});

test("a timer's error with NUL in it is stored by either database, and loads from an earlier export", async () => {
  const spec = `
resources:
  note:
    invariants: { young: { that: "=self.status == 'new'", message: "='a\\\\x00b'" } }
states:
  note:
    status: { values: [new, old], initial: new, transitions: { age: { from: new, to: old, after: 1h } } }`;
  const source = await serveOpen(spec);
  await source.api.create("/notes");
  source.clock.advance(3_700_000);
  const errorIn = async (db) => (await runSql(db, "SELECT error FROM nf_timer"))[0].error;
  await expect.poll(() => errorIn(source.db)).toContain("a\uFFFDb");
  const db = await freshDatabase();
  await loadInto(db, source.service.model, edit(await exportOf(source), "nf_timer", { error: "c\0d" }).text);
  expect(await errorIn(db)).toBe("c\uFFFDd");
});
