import pg from "pg";
import { expect, onTestFinished, test, vi } from "vitest";
import { serve } from "../support/service.js";
import { openStream } from "../support/stream.js";

const NOTES = `
ninefold: 1
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, $event.stream: true }
resources: { note: { fields: { text: { type: string } } } }
events: { types: { made: note.create } }`;

/** Leaves a transaction open with a copy of the first event, as the tenant slow, and has another tenant pass it. */
async function overtake() {
  const { url, db, service, api } = await serve(NOTES);
  const follow = async (tenant) =>
    openStream(`${url}/events/stream`, {
      authorization: `Bearer ${(await service.keys.create({ tenant })).secret}`,
    });
  const [slow, quick] = [await follow("slow"), await follow("acme")];
  await api.create("/notes");
  const writer = new pg.Client(db);
  await writer.connect();
  onTestFinished(() => writer.end());
  const kept = "nf_revision, type, resource, operation, actor, data, created_at";
  await writer.query(`SELECT setval(pg_get_serial_sequence('nf_event', 'nf_seq'), 5); BEGIN;
    INSERT INTO nf_event (nf_seq, nf_tenant, id, ${kept}) SELECT 3, 'slow', 'evt_late', ${kept} FROM nf_event`);
  await api.create("/notes");
  await expect.poll(quick.events).toHaveLength(2);
  expect(slow.events()).toEqual([]);
  return { service, slow, quick, commit: () => writer.query("COMMIT") };
}

// Each way of finding it must do without the other.
test.each([
  ["the gap that it left", "json_array_elements_text"],
  ["the round of the tenants", "unnest"],
])("an event that is committed after a later one is found by %s", async (_, silenced) => {
  const { service, slow, quick, commit } = await overtake();
  const { reader } = service.engine.database;
  const rows = reader.rows.bind(reader);
  vi.spyOn(reader, "rows").mockImplementation(async (text, cells) =>
    text.includes(silenced) ? [] : rows(text, cells),
  );
  await commit();
  await expect.poll(() => slow.events().map(({ id }) => id)).toEqual(["evt_late"]);
  expect(quick.events()).toHaveLength(2);
});
