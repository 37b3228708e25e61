import { join } from "node:path";
import { Readable } from "node:stream";
import { expect } from "vitest";
import { openDatabase } from "../../src/store/open.js";
import { exportData } from "../../src/data/transfer/export.js";
import { loadData } from "../../src/data/transfer/load.js";
import { scratch, scratchFile } from "./files.js";
import { ninefold } from "./process.js";

/** A spec with every kind of thing that is stored. */
export const SHOP = `ninefold: 1
service: { name: shop }
resources:
  item:
    fields:
      name: { type: string, unique: true }
      price: { type: decimal, scale: 2, sort: true }
      weight: { type: number }
      stock: { type: integer }
      fragile: { type: boolean }
      tags: { type: array, items: { type: string } }
      extra: { type: json }
      pin: { type: string, writeOnly: true }
      pin_seen: { type: string, readOnly: true }
  ticket:
    id: { kind: counter }
    fields:
      item: { type: ref, to: item }
states:
  item:
    status:
      values: [fresh, stale, checked]
      initial: fresh
      transitions:
        spoil: { from: fresh, to: stale, after: 1h }
        check: { from: fresh, to: checked, set: { pin_seen: =self.pin } }
auth:
  schemes:
    key: { type: apiKey, header: Authorization, scheme: Bearer }
  allow: { "*": true, $event.*: true, $webhook.*: true, $delivery.*: true }
events:
  types:
    item.created: item.create
  webhooks: { retries: [1h] }
`;

/** Runs a command of the shop, such as `export`, against a database. */
export const shopCommand = (command, db, flags: string[] = [], env = {}) =>
  ninefold([command, scratchFile("service.yaml", SHOP), "--db", db, ...flags], { env });

export async function exportShop(db, flags: string[] = [], env = {}) {
  const file = join(scratch(), "shop.jsonl");
  const { code, stderr } = await shopCommand("export", db, ["-o", file, ...flags], env);
  expect(code, stderr).toBe(0);
  return file;
}

export async function moveShop(from, to, flags: string[] = [], env = {}) {
  const { code, stderr } = await shopCommand("load", to, ["-i", await exportShop(from, flags, env)], env);
  expect(code, stderr).toBe(0);
  return stderr;
}

/** The export of a running service. */
export async function exportOf({ service }, tenant?: string) {
  let text = "";
  const { database, files } = service.engine;
  await exportData(database, service.model, async (more) => void (text += more), { tenant, files });
  return text;
}

/** Loads an export in this process. */
export async function loadInto(db, model, text, options = {}, encryptionKeys: string[] = []) {
  const database = await openDatabase(db, model.service.name, { encryptionKeys, durable: false });
  try {
    return await loadData(database, model, Readable.from([Buffer.from(text)]), options);
  } finally {
    await database.close();
  }
}
