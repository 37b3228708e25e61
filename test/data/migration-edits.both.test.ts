// Edits a spec at random, again and again, and keeps its own account of what every record must hold.
import { expect, test } from "vitest";
import { migrateWithLoss, redeploy, refusalOf } from "../support/migration.js";
import { serve } from "../support/service.js";

function randomOf(seed) {
  let state = seed * 7919;
  const below = (limit) => Math.floor(((state = (state * 48_271) % 2_147_483_647) / 2_147_483_647) * limit);
  return { below, pick: (items) => items[below(items.length)] };
}

const object = (member, was?) => ({ type: "object", fields: { [member]: { type: "integer", was } } });

// `next` lists what a kind can become: the new kind, what a value turns into, and any backfill that it takes.
const KINDS = {
  integer: {
    spec: { type: "integer" },
    make: (n) => n - 3,
    next: [
      ["number", (n) => n],
      ["cents", (n) => n.toFixed(2)],
      ["text", (n) => `#${n}`, (old) => `='#' + string(${old})`],
    ],
  },
  number: { spec: { type: "number" }, make: (n) => n / 4, next: [["cents", (n) => n.toFixed(2)]] },
  cents: {
    spec: { type: "decimal", scale: 2 },
    make: (n) => `${n}.25`,
    next: [["fine", (text) => `${text}00`]],
  },
  fine: { spec: { type: "decimal", scale: 4 }, make: (n) => `-${n}.0001`, next: [["json", (text) => text]] },
  text: {
    spec: { type: "string" },
    make: (n) => `it's "${n}" ? \\ é`,
    next: [
      ["json", (text) => text],
      ["list", (text) => [text], (old) => `=[${old}]`],
    ],
  },
  flag: {
    spec: { type: "boolean" },
    make: (n) => n % 2 === 0,
    next: [["integer", Number, (old) => `=${old} ? 1 : 0`]],
  },
  time: {
    spec: { type: "timestamp" },
    make: (n) => new Date(n * 1e10).toISOString(),
    next: [["json", (text) => text]],
  },
  list: {
    spec: { type: "array", items: { type: "string" } },
    make: (n) => [`${n}`],
    next: [["json", (list) => list]],
  },
  left: {
    spec: object("left", "right"),
    make: (n) => ({ left: n }),
    next: [["right", ({ left }) => ({ right: left })]],
  },
  right: {
    spec: object("right", "left"),
    make: (n) => ({ right: n }),
    next: [["left", ({ right }) => ({ left: right })]],
  },
  json: { spec: { type: "json" }, make: (n) => ({ any: [n] }), next: [] },
};
const SCALARS = ["integer", "number", "cents", "fine", "text", "time"];

function specOf({ resource, was, fields }) {
  const entries = Object.entries<any>(fields).map(([name, { kind, indexed, ...flags }]) => [
    name,
    { ...KINDS[kind].spec, ...flags, ...(indexed && SCALARS.includes(kind) && { sort: true, filter: true }) },
  ]);
  return JSON.stringify({
    ninefold: 1,
    service: { name: "shop" },
    auth: "none",
    resources: { [resource]: { was, fields: Object.fromEntries(entries) } },
    events: { types: { made: `${resource}.create` } },
  });
}

/** Each changes `draft`, which holds the spec and the records as they must be afterwards, or says what stops it. */
const EDITS = {
  add(draft, { pick }, _, fresh) {
    const kind = pick(Object.keys(KINDS));
    const backfill = pick([undefined, KINDS[kind].make(1)]);
    draft.fields[fresh] = { kind, backfill, required: backfill !== undefined };
    for (const record of draft.records) record[fresh] = backfill ?? null;
  },
  rename(draft, _, name, fresh) {
    draft.fields[fresh] = { ...draft.fields[name], was: name };
    for (const record of draft.records) record[fresh] = record[name];
    EDITS.drop(draft, _, name);
  },
  retype(draft, { pick }, name) {
    const [kind, convert, backfill] = pick(KINDS[draft.fields[name].kind].next) ?? [];
    if (kind === undefined) return;
    Object.assign(draft.fields[name], { kind, backfill: backfill?.(`old.${name}`) });
    for (const record of draft.records) record[name] = record[name] === null ? null : convert(record[name]);
  },
  index(draft, _, name) {
    draft.fields[name].indexed = !draft.fields[name].indexed;
  },
  require(draft, _, name) {
    Object.assign(draft.fields[name], { required: true, backfill: undefined });
    return draft.records.some((record) => record[name] === null) ? "breach" : undefined;
  },
  drop(draft, _, name) {
    const holdsData = draft.records.some((record) => record[name] !== null);
    for (const holder of [draft.fields, ...draft.records]) delete holder[name];
    return holdsData ? "loss" : undefined;
  },
  move(draft, _random, _name, fresh) {
    Object.assign(draft, { resource: `${fresh}_item`, was: draft.resource });
  },
};
const CHOICES = ["add", "add", "rename", "retype", "retype", "retype", "index", "require", "drop"];
const SEEDS = Number(process.env.MIGRATION_SEEDS ?? 4);

test.each(Array.from({ length: SEEDS }, (_, index) => index + 1))(
  "no value is lost, with seed %i",
  async (seed) => {
    const random = randomOf(seed);
    const fields = Object.fromEntries(Object.keys(KINDS).map((kind) => [`${kind}_0`, { kind }]));
    let state: any = { resource: "item", fields, records: [] };
    let server = await serve(specOf(state));
    for (let round = 1; round <= 10; round++) {
      const body = Object.entries<any>(state.fields)
        .filter(([, { required }]) => required || random.below(5) > 0)
        .map(([name, { kind }]) => [name, KINDS[kind].make(random.below(9))]);
      state.records.push(await server.api.create(`/${state.resource}s`, Object.fromEntries(body)));

      const draft = structuredClone(state);
      const untouched = Object.keys(draft.fields);
      const stops = [1, 2, 3].map((step) => {
        const [name] = untouched.splice(random.below(untouched.length), 1);
        const edit =
          step === 1 && random.below(5) === 0 ? "move" : name === undefined ? "add" : random.pick(CHOICES);
        return EDITS[edit](draft, random, name, `f${round}_${step}`);
      });
      const spec = specOf(draft);
      if (stops.some(Boolean)) await refusalOf(spec, server.db);
      if (!stops.includes("breach")) {
        if (stops.includes("loss")) await migrateWithLoss(spec, server.db);
        server = await redeploy(server, spec);
        state = draft;
      }
      expect(await server.api.all(`/${state.resource}s?sort=created_at`), spec).toEqual(state.records);
      expect(
        (await server.api.all("/events?sort=created_at")).map(({ data }) => data),
        spec,
      ).toEqual(state.records);
    }
  },
);
