// Makes a valid spec from a seed, and valid records for it.
import { expect } from "vitest";
import { stringify } from "yaml";
import { runSql } from "./database.js";
import { seeded } from "./random.js";

// Words that SQL, PostgreSQL, SQLite or YAML treat specially, and the longest name allowed.
const NAMES = ["name", "order", "select", "from", "group", "user", "table", "rowid", "oid", "key", "value"]
  .concat(["index", "Mixed", "camelCase", "a_b", "no", "x", "length", "data", "tenant", "seq", "revision"])
  .concat("n".repeat(50));
const RESOURCES = ["thing", "order", "user", "group", "Item", "line_item", "table"];
const TEXTS = ["plain", "", " ", "007", "null", "é😀", "'; --", '"\\', "a\r\nb\t", "\u2028", "=1+1", "{}"];
const KEYS = ["a", "b", "", "a.b", "a/b~", "0", "é😀", "__proto__", "constructor", "..."];
const SCALARS = {
  string: TEXTS,
  integer: [0, 1, -1, 42, 2 ** 31, Number.MAX_SAFE_INTEGER, Number.MIN_SAFE_INTEGER],
  number: [0, 1, -1.5, 0.1 + 0.2, 1e21, 5e-324, Number.MAX_VALUE],
  boolean: [true, false],
  date: ["2030-01-31", "2024-02-29", "0001-01-01", "9999-12-31"],
  timestamp: [0, 1_893_456_000_000, 1_893_456_000_123, 1_899_336_600_999, -86_399_500],
  json: [0, "", "null", false, [], {}, [null, [1.5]], { a: null, b: { c: [] } }, { "é😀": "\\u0000" }],
};
const TIMES = {
  rfc3339: (time) => new Date(time).toISOString(),
  "rfc3339-seconds": (time) => new Date(time).toISOString(),
  rfc2822: (time) => new Date(time).toUTCString(),
  unix: (time) => Math.floor(time / 1000),
  "unix-ms": (time) => time,
};
const IDS = [
  { kind: "random" },
  { prefix: "r_", alphabet: "hex", length: 20 },
  { kind: "uuid" },
  { kind: "counter" },
  { kind: "counter", prefix: "INV-", length: 4, start: 7 },
  { kind: "client" },
];

export interface Made {
  resource: string;
  id: string | number;
  /** Where to get, put, patch and delete it. */
  path: string;
}

/**
 * `spec` is the YAML and `document` the same as data. Each resource has a list at one of `lists`.
 * Callers need an API key; only the role `staff` reads the fields that have a `read` rule.
 * `populate` makes records through a client of the served spec. PUT ignores read-only fields.
 */
export function generateService(seed) {
  const { below, pick } = seeded(seed);
  const chance = (percent) => below(100) < percent;
  const some = (items, count) => {
    const left = [...items];
    return Array.from({ length: count }, () => left.splice(below(left.length), 1)[0]);
  };
  const resources: Record<string, any> = {};

  function makeType(depth) {
    const earlier = Object.keys(resources);
    if (depth < 3 && chance(45)) {
      const type = pick(["object", "object", "array", "map"]);
      if (type === "object") return { type, fields: makeFields(depth + 1) };
      return { type, [type === "array" ? "items" : "values"]: makeType(depth + 1) };
    }
    if (earlier.length > 0 && chance(15)) return { type: "ref", to: pick(earlier) };
    if (chance(15)) return { type: "decimal", scale: pick([0, 2, 18]) };
    return chance(8) ? { type: "string", enum: ["on", "off"] } : { type: pick(Object.keys(SCALARS)) };
  }

  function makeField(depth) {
    const field = makeType(depth);
    const plain = ["string", "integer", "number", "boolean", "decimal", "date"].includes(field.type);
    if (plain && chance(35)) field.default = makeValue(field, []);
    if (String(field.default).startsWith("=")) field.default = `='${field.default}'`;
    if (depth > 0 && String(field.default).startsWith("=")) delete field.default;
    if (field.type === "timestamp" && chance(50)) field.time = pick(Object.keys(TIMES));
    const flags = ["hidden", "writeOnly", "readOnly", ...(depth === 0 ? ["immutable", "shownOnce"] : [])];
    if (chance(40)) field[pick(flags)] = true;
    else if (depth === 0 && chance(15)) field[pick(["read", "write"])] = "='staff' in caller.roles";
    else if (depth === 0 && plain && chance(30)) field[pick(["filter", "sort"])] = true;
    if (field.type === "string" && depth === 0 && !field.enum && !("default" in field) && chance(20))
      field.generate = { prefix: "g_" };
    if (!field.readOnly && chance(20)) field.required = true;
    return field;
  }

  function makeFields(depth) {
    const names = some(NAMES, depth === 0 ? 3 + below(7) : 1 + below(4));
    return Object.fromEntries(names.map((name) => [name, makeField(depth)]));
  }

  function makeValue(field, made: Made[]) {
    const several = () => Array.from({ length: below(4) });
    if (field.enum) return pick(field.enum);
    if (field.type === "ref") return pick(made.filter(({ resource }) => resource === field.to)).id;
    if (field.type === "array") return several().map(() => makeValue(field.items, made));
    if (field.type === "object") return makeBody(field.fields, made);
    if (field.type === "map")
      return Object.fromEntries(several().map(() => [pick(KEYS), makeValue(field.values, made)]));
    if (field.type === "timestamp") return TIMES[field.time ?? "rfc3339"](pick(SCALARS.timestamp));
    if (field.type !== "decimal") return pick(SCALARS[field.type]);
    const fraction = field.scale === 0 ? "" : pick(["", ".5", `.${"9".repeat(field.scale)}`]);
    return pick(["0", "12", "-3", "9".repeat(38)]) + fraction;
  }

  function makeBody(fields, made: Made[]) {
    const sent = Object.entries<any>(fields).flatMap(([name, field]) => {
      if (field.readOnly || field.counter || "computed" in field) return [];
      if (field.required || chance(75)) return [[name, makeValue(field, made)]];
      return chance(40) ? [[name, null]] : [];
    });
    return Object.fromEntries(sent);
  }

  const states: Record<string, any> = {};
  const routes: Record<string, string> = {};
  const types: Record<string, any> = {};
  const hasEvents = chance(50);
  const names: string[] = some(RESOURCES, 1 + below(3));
  const listOf = (name) => `/r${names.indexOf(name)}`;
  for (const name of names) {
    const fields: any = makeFields(0);
    if (chance(25)) fields.number = { type: "integer", counter: true };
    if (chance(25)) fields.label = { type: "string", computed: "='#' + string(self.id)" };
    resources[name] = { id: { ...pick(IDS) }, fields, ...(chance(30) && { history: true }) };
    const list = listOf(name);
    routes[`POST ${list}`] = `${name}.create`;
    routes[`GET ${list}`] = `${name}.list`;
    routes[`GET ${list}/{id}`] = `${name}.get`;
    routes[`PUT ${list}/{id}`] = `${name}.update`;
    routes[`PATCH ${list}/{id}`] = `${name}.update`;
    routes[`DELETE ${list}/{id}`] = `${name}.delete`;
    if (resources[name].history) routes[`GET /history${list}`] = `${name}_history.list`;
    if (hasEvents) types[`${name}.changed`] = [`${name}.create`, `${name}.update`];
    if (chance(50)) continue;
    const transitions = {
      close: { from: "open", to: "closed" },
      lapse: { from: "open", to: "lapsed", after: "30d" },
    };
    states[name] = { status: { values: ["open", "closed", "lapsed"], initial: "open", transitions } };
    routes[`POST ${list}/{id}/close`] = `${name}.close`;
  }
  if (hasEvents) routes["GET /events"] = "$event.list";

  const document = {
    ninefold: 1,
    service: { name: "generated" },
    resources,
    ...(Object.keys(states).length > 0 && { states }),
    endpoints: { unset: pick(["null", "omit"]), request: { readOnlyFields: "ignore" }, routes },
    auth: {
      schemes: { key: { type: "apiKey" } },
      roles: ["staff"],
      allow: { "*": true, ...(hasEvents && { "$event.list": "='staff' in caller.roles" }) },
    },
    ...(hasEvents && { events: { types } }),
  };

  /** `staff` is a client with that role. Refs lead to records that this call made. */
  async function populate(staff, each = 3): Promise<Made[]> {
    const made: Made[] = [];
    for (const [resource, { id: form, fields }] of Object.entries(resources)) {
      for (let count = 0; count < each; count++) {
        const own = form.kind === "client" && { id: `${pick(["a", "A b", "é😀", "0"])}${below(1e9)}` };
        const { id } = await staff.create(listOf(resource), { ...makeBody(fields, made), ...own });
        const path = `${listOf(resource)}/${encodeURIComponent(id)}`;
        if (resource in states && chance(40)) expect((await staff.post(`${path}/close`)).status).toBe(200);
        made.push({ resource, id, path });
      }
    }
    return made;
  }

  const lists = Object.keys(routes).flatMap((key) => (/^GET [^{]*$/.test(key) ? [key.slice(4)] : []));
  /** Every column of every record, by resource. */
  const readRows = async (db) => {
    const read = (name) => runSql(db, `SELECT * FROM "${name}" ORDER BY nf_seq`);
    return Object.fromEntries(await Promise.all(names.map(async (name) => [name, await read(name)])));
  };
  return { spec: stringify(document, { aliasDuplicateObjects: false }), document, lists, populate, readRows };
}
