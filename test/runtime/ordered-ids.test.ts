import { expect, test } from "vitest";
import { mistakesOf } from "../support/mistakes.js";
import { serveOpen } from "../support/service.js";

const CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const specOf = (id) => `resources:
  book: { children: { notes: { resource: note, create: true, limit: 500 } } }
  note: { id: { kind: ordered, ${id} }, fields: { book: { type: ref, to: book } } }`;

async function draw(id) {
  const { api } = await serveOpen(specOf(id));
  for (const length of [90, 1, 90]) await api.create("/books", { notes: Array.from({ length }, () => ({})) });
  return (await api.all("/notes?sort=created_at&limit=100")).map((note) => note.id);
}

test.each([
  ["", /^[0-9A-Za-z]{24}$/],
  ["alphabet: digits, length: 18", /^[1-9]\d{17}$/],
  ["prefix: n_, alphabet: zyxw-_10, length: 30", /^n_[w-z01_-]{30}$/],
])("ids with {%s} sort as they were made, also within a millisecond", async (id, form) => {
  const ids = await draw(id);
  expect([ids.length, ids.filter((one) => !form.test(one))]).toEqual([181, []]);
  expect(ids).toEqual([...new Set<string>(ids)].toSorted());
});

test("with its alphabet and length, an id is a ULID", async () => {
  const before = Date.now();
  const [id] = await draw(`alphabet: ${CROCKFORD}, length: 26`);
  const time = id
    .slice(0, 10)
    .split("")
    .reduce((sum, digit) => sum * 32 + CROCKFORD.indexOf(digit), 0);
  expect([id.length, time >= before, time <= Date.now()]).toEqual([26, true, true]);
});

test("a length that leaves no room after the time is a mistake", () => {
  expect(mistakesOf(`ninefold: 1\n${specOf("alphabet: digits, length: 16")}`).join()).toContain(
    "at least 17",
  );
});

test("events can have such ids too", async () => {
  const events =
    "events: { id: { kind: ordered, alphabet: digits, length: 18 }, types: { made: note.create } }";
  const { api } = await serveOpen(`${specOf("")}\n${events}`);
  await api.create("/books", { notes: Array.from({ length: 30 }, () => ({})) });
  const ids: string[] = (await api.all("/events?sort=created_at")).map(({ id }) => id);
  expect(ids.filter((id) => /^evt_\d{18}$/.test(id))).toHaveLength(30);
  expect(ids).toEqual(ids.toSorted());
});
