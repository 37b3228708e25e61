// Walks forward and back through a generated sequence of specs. Each record has a true amount, and each spec a unit
// in which it shows amounts, so what every reply must hold follows from the spec alone, whatever the way there was.
import { expect, test } from "vitest";
import { runSql } from "../support/database.js";
import { forgetConversions, migrateTo } from "../support/migration.js";
import { seeded } from "../support/random.js";
import { serve } from "../support/service.js";

const SPECS = 7;
const MOVES = 14;
const LARGEST = 10 ** 14;
/** Every amount is whole in every unit, so no type refuses one by luck. */
const FIRST_UNIT = 1000;
const FACTORS = [2, 3, 10, 1 / 10];

const ENUM = [1, 2, 3];
const decimal = (scale) => ({
  spec: (limit) => ({ type: "decimal", scale, maximum: limit && String(LARGEST - limit) }),
  show: (n) => n.toFixed(scale),
  make: (source) => `int(${source})`,
});
const TYPES = {
  integer: {
    spec: (limit) => ({ type: "integer", maximum: limit && LARGEST - limit }),
    show: (n) => n,
    make: (source) => `int(${source})`,
  },
  coarse: decimal(0),
  fine: decimal(2),
  text: {
    spec: (limit) => ({ type: "string", maxLength: limit && 100 - limit }),
    show: String,
    make: (source) => `string(int(${source}))`,
  },
};
const NUMERIC = ["integer", "coarse", "fine"];

/** Where in a field its amount is. */
const HOLDERS = {
  plain: { spec: (type) => type, show: (value) => value, fill: (old, make) => `=${make(old)}` },
  object: {
    spec: (type) => ({ type: "object", fields: { net: type } }),
    show: (net) => ({ net }),
    fill: (old, make) => ({ net: `=${make(`${old}.net`)}` }),
  },
  array: {
    spec: (items) => ({ type: "array", items }),
    show: (value) => [value],
    fill: (old, make) => `=${old}.map(n, ${make("n")})`,
  },
};

const label = (amount, { unit }) => `v${amount * unit}`;

function valueOf(amount, field) {
  if (field.type === "enum") return HOLDERS[field.holder].show(label(amount, field));
  return HOLDERS[field.holder].show(TYPES[field.type].show(amount * field.unit));
}

function typeOf(field) {
  const type =
    field.type === "enum"
      ? { ...TYPES.text.spec(field.limit), enum: ENUM.map((amount) => label(amount, field)) }
      : TYPES[field.type].spec(field.limit);
  return HOLDERS[field.holder].spec(type);
}

const gcd = (a, b) => (b === 0 ? a : gcd(b, a % b));

/** The backfill from one form of a field to another, in one of several spellings. */
function backfillOf(from, to, spelling = 0) {
  const [times, by] = [to.unit, from.unit].map((unit) => unit / gcd(to.unit, from.unit));
  const make = (old) => {
    if (to.type === "enum") {
      const pairs = ENUM.map((amount) => `'${label(amount, from)}': '${label(amount, to)}'`);
      return `{${pairs.join(", ")}}[${" ".repeat(spelling)}${old}]`;
    }
    const spellings = [
      `decimal(${old}) * ${times}`,
      `decimal(${old})*${times}`,
      `${times} * decimal(${old})`,
    ];
    return TYPES[to.type].make(`${spellings[spelling % 3]} / ${by}`);
  };
  return HOLDERS[to.holder].fill(`old.${from.name}`, make);
}

function textOf({ resource, was, fields }) {
  const entries = fields.map((field) => [
    field.name,
    { ...typeOf(field), was: field.was, backfill: field.backfill },
  ]);
  return JSON.stringify({
    ninefold: 1,
    service: { name: "shop" },
    auth: "none",
    resources: { [resource]: { was, history: true, fields: Object.fromEntries(entries) } },
    events: { types: { made: `${resource}.create` } },
  });
}

const EDITS = {
  none: (field) => field,
  tighten: (field, step) => ({ ...field, limit: step }),
  convert(field, step, { pick }, name = field.name) {
    // The same conversion twice in a row cannot be told from one that was left in the spec.
    const factor = pick(FACTORS.filter((one) => one !== field.factor && Number.isInteger(field.unit * one)));
    const type = field.type === "enum" ? "enum" : pick(Object.keys(TYPES));
    const limit = type === field.type ? step : pick([step, undefined]);
    const was = name === field.name ? field.was : field.name;
    const next = { ...field, name, was, type, limit, factor, unit: Math.round(field.unit * factor) };
    return {
      ...next,
      backfill: backfillOf(field, next),
      origin: [field, next],
      inPlace: type === field.type,
    };
  },
  convertAndRename: (field, step, random) => EDITS.convert(field, step, random, `${field.name}${step}`),
  rename: (field, step) => ({ ...field, name: `${field.name}${step}`, was: field.name }),
  respell: (field, step) => ({
    ...field,
    limit: step,
    backfill: field.backfill && backfillOf(field.origin[0], field.origin[1], step),
  }),
  retype: (field, step, { pick }) =>
    NUMERIC.includes(field.type) ? { ...field, type: pick(NUMERIC), limit: step } : field,
  tidy: (field) => ({ ...field, backfill: undefined }),
};
const CHOICES = [...Object.keys(EDITS), "none", "none", "convert", "convert", "respell"];

function generate(random, forgets) {
  const fields = ["a", "b"].map((name) => ({
    name,
    holder: random.pick(["plain", ...Object.keys(HOLDERS)]),
    type: random.pick([...Object.keys(TYPES), "enum"]),
    unit: FIRST_UNIT,
  }));
  const specs: any[] = [{ resource: "item", fields }];
  for (let step = 1; step < SPECS; step++) {
    const last = specs[step - 1];
    const moved = random.below(12) === 0 ? { resource: `${"re".repeat(step)}item`, was: last.resource } : {};
    const edit = (field) => {
      // Without an account, nothing would be left to show that the values were converted.
      const choices = CHOICES.filter((name) => !(forgets && name === "tidy" && field.inPlace));
      return EDITS[random.pick(choices)](field, step, random);
    };
    specs.push({ ...last, ...moved, fields: last.fields.map(edit) });
  }
  return specs;
}

/** The spec `to` as an operator would write it, to get there from `from` as the refusal says. */
function advised(from, to, refusal) {
  const convert: string[] = [];
  const fields = to.fields.map((field, index) => {
    const stored = from.fields[index];
    const place = `${to.resource}.${field.name}`;
    const was = stored.name === field.name ? undefined : stored.name;
    if (refusal.includes(`--convert ${place}.`)) convert.push(place);
    else if (!refusal.includes(`Give ${place} a "backfill"`)) return { ...field, was };
    return { ...field, was, backfill: backfillOf(stored, field) };
  });
  return { spec: { ...to, fields, was: from.resource === to.resource ? undefined : from.resource }, convert };
}

/** Whether two specs differ in a unit and in nothing that a database could notice. */
function isUntold(from, to, arrivals) {
  return to.fields.some((field, index) => {
    const stored = from.fields[index];
    if (field.unit === stored.unit) return false;
    const isLeftOver =
      field.backfill !== undefined && arrivals.has(`${index} ${stored.unit} ${field.factor}`);
    const isSame =
      field.name === stored.name && JSON.stringify(typeOf(field)) === JSON.stringify(typeOf(stored));
    return isSame || isLeftOver;
  });
}

const dump = (db, { resource }) =>
  Promise.all(
    [resource, `${resource}_history`, "nf_event", "nf_meta"].map((table) =>
      runSql(db, `SELECT * FROM ${table} ORDER BY 1`),
    ),
  );

const FIRST = Number(process.env.MIGRATION_FIRST_SEED ?? 1);
const SEEDS = Number(process.env.MIGRATION_SEEDS ?? 4);

test.each(Array.from({ length: SEEDS }, (_, index) => FIRST + index))(
  "a walk through a sequence of specs converts no value twice, or is refused, with seed %i",
  async (seed) => {
    const random = seeded(seed);
    const forgets = seed % 3 === 0;
    const specs = generate(random, forgets);
    const amounts: number[] = [];
    const trail: string[] = [];
    const arrivals = new Set<string>();
    let [current, at, furthest] = [specs[0], 0, 0];
    let db;

    async function visit(spec) {
      const server = await serve(textOf(spec), { db });
      db = server.db;
      const bodyOf = (amount) =>
        Object.fromEntries(spec.fields.map((one) => [one.name, valueOf(amount, one)]));
      amounts.push(random.pick(ENUM));
      const { id } = await server.api.create(`/${spec.resource}s`, bodyOf(amounts.at(-1)));
      const [records, events] = await Promise.all(
        [`/${spec.resource}s`, "/events"].map((path) => server.api.all(`${path}?sort=created_at`)),
      );
      const history = await server.api.all(`/${spec.resource}s/${records[0]?.id ?? id}/history`);
      await server.stop();
      const first = Object.entries<any>(history[0].changes).map(([name, { to }]) => [name, to]);
      const bodies = amounts.map(bodyOf);
      expect(
        [records, events.map(({ data }) => data), Object.fromEntries(first)],
        trail.join("\n"),
      ).toMatchObject([bodies, bodies, bodies[0]]);
      for (const [index, { unit }] of spec.fields.entries())
        arrivals.add(`${index} ${unit} ${unit / current.fields[index].unit}`);
      current = spec;
    }

    /** Gives the refusal, if there is one. */
    async function attempt(spec, convert: string[] = []) {
      const before = await dump(db, current);
      trail.push(`${JSON.stringify(JSON.parse(textOf(spec)).resources)} ${convert.join()}`);
      const error = await migrateTo(textOf(spec), db, ...convert).then(
        () => undefined,
        (reason) => reason,
      );
      if (error === undefined) return visit(spec);
      trail.push(`  refused: ${error.message.split("\n")[2]}`);
      expect(error.name, error.stack).toBe("SetupError");
      expect(await dump(db, current)).toEqual(before);
      return error.message;
    }

    trail.push(textOf(current));
    await visit(current);
    for (let move = 0; move < MOVES; move++) {
      // A database cannot know of a spec that it has never run, so none is skipped.
      const onward = at === furthest && at + 1 < SPECS && (move < 3 || random.below(3) > 0);
      const next = onward ? at + 1 : random.pick([furthest, random.below(furthest + 1)]);
      if (forgets && move === 3) {
        await forgetConversions(db);
        trail.push("forgotten");
      }
      if (isUntold(current, specs[next], arrivals)) continue;
      let refusals = await attempt(specs[next]);
      if (refusals !== undefined && !onward && random.below(2) === 0) continue;
      // A name is put right first, and only then can the values be in doubt.
      for (let round = 0; refusals !== undefined; round++) {
        expect(round, `The advice does not work:\n${trail.join("\n")}`).toBeLessThan(3);
        const { spec, convert } = advised(current, specs[next], refusals);
        const again = await attempt(spec, convert);
        refusals = again && refusals + again;
      }
      [at, furthest] = [next, Math.max(furthest, next)];
    }
  },
);
