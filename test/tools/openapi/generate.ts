// Makes requests from an OpenAPI document and the replies so far. It knows nothing of the spec.
import fc from "fast-check";
import { seeded } from "../../support/random.js";

const JUNK = [
  null,
  true,
  -1,
  0,
  1.5,
  1e21,
  2 ** 53,
  "",
  " ",
  "-",
  "0",
  "NaN",
  "a\0b",
  "\ud800",
  "😀",
  "'; --",
  "%",
  "x".repeat(5000),
  "9".repeat(90),
  "2030-02-30",
  "__proto__",
  "=1/0",
  [],
  [[]],
  [null],
  {},
  { a: { b: [] } },
  JSON.parse('{"__proto__":{"a":1},"constructor":1}'),
];
const WORDS = ["alpha", "beta", "gamma", "delta", "é😀", "a b&c=d"];

export const resolve = (document, node) =>
  node?.$ref === undefined
    ? node
    : node.$ref
        .split("/")
        .slice(1)
        .reduce((parent, name) => parent[name], document);

export function listOperations(document) {
  return Object.entries<any>(document.paths).flatMap(([path, item]) =>
    Object.entries<any>(item).map(([key, operation]) => {
      const method = key.replace("x-ninefold-", "").toUpperCase();
      return { ...operation, path, method };
    }),
  );
}

function toPairs(name, value): [string, any][] {
  if (value instanceof Blob) return [[name, value]];
  if (typeof value !== "object" || value === null) return [[name, String(value)]];
  return Object.entries(value).flatMap(([key, item]) =>
    toPairs(Array.isArray(value) && typeof item !== "object" ? name : `${name}[${key}]`, item),
  );
}

function encodeBody(mediaType, value, encoding = {}) {
  if (value instanceof Blob) return { body: value, type: value.type };
  if (mediaType.includes("json") || typeof value !== "object" || value === null)
    return { body: JSON.stringify(value), type: mediaType };
  const pairs = Object.entries(value).flatMap(([name, item]): [string, any][] => {
    const type = encoding[name]?.contentType;
    if (type === undefined) return toPairs(name, item);
    if (type === "application/json") return [[name, JSON.stringify(item)]];
    return [item].flat().map((one) => [name, one instanceof Blob ? one : JSON.stringify(one)]);
  });
  if (!mediaType.startsWith("multipart"))
    return { body: new URLSearchParams(pairs).toString(), type: mediaType };
  const form = new FormData();
  for (const [name, text] of pairs) form.append(name, text);
  return { body: form };
}

/** `url` is the only address that it ever writes. `guesses` are texts that may mean something to the service. */
export function createGenerator(document, seed, { url, guesses }) {
  const { below, pick } = seeded(seed);
  const seen = new Map<string, unknown[]>();
  const remember = (key, value) => seen.set(key, [...(seen.get(key) ?? []).slice(-3), value]);
  const recall = (key) => seen.get(key) && pick(seen.get(key)!);
  // One in this many optional members is sent.
  let sparseness = 3;
  // Each time is later than the last, as ranges need.
  let hours = 0;
  const moment = () => new Date(Date.UTC(2031, 0, 1, ++hours)).toISOString();

  function text({ format, pattern, examples, minLength = 0, maxLength = 200 }) {
    const formats = {
      "date-time": moment,
      date: () => moment().slice(0, 10),
      time: () => "09:30:00Z",
      duration: () => "P1D",
      email: () => `user${below(1e6)}@example.test`,
      uri: () => url,
      uuid: () => `00000000-0000-4000-8000-${String(below(1e9)).padStart(12, "0")}`,
      ipv4: () => "127.0.0.1",
      ipv6: () => "::1",
      hostname: () => "localhost",
      decimal: () => String(1 + below(50)),
    };
    if (examples !== undefined) return pick(examples);
    if (format in formats) return formats[format]();
    if (pattern === undefined && minLength <= 1 && maxLength > 10 && below(4) === 0) return pick(guesses);
    if (pattern === undefined)
      return `${pick(WORDS)}${below(1000)}`.padEnd(minLength, "x").slice(0, maxLength).toWellFormed();
    const samples = fc.sample(fc.stringMatching(new RegExp(pattern)), { seed: below(1e9), numRuns: 5 });
    return samples.find(({ length }) => length >= minLength && length <= maxLength) ?? samples[0];
  }

  function number(schema) {
    const least = Math.ceil(schema.minimum ?? (schema.exclusiveMinimum ?? 0) + 1);
    const most = Math.floor(schema.maximum ?? (schema.exclusiveMaximum ?? Infinity) - 1);
    if (/since 1970/.test(schema.description ?? "")) return 2e9 + below(1e6);
    const step = schema.multipleOf ?? 1;
    return below(8) === 0 && most < Infinity
      ? most
      : Math.min(most, (Math.ceil(least / step) + below(40)) * step);
  }

  function valueOf(node, depth = 0): any {
    const schema = resolve(document, node);
    if ("const" in schema) return schema.const;
    if (schema.enum !== undefined) return pick(schema.enum);
    if (schema.anyOf !== undefined) return valueOf(pick(schema.anyOf), depth);
    const types = [schema.type].flat();
    if (types.includes("null") && (types.length === 1 || below(6) === 0)) return null;
    const known = recall(`ref ${schema["x-ninefold-ref"]}`);
    if (known !== undefined) return known;
    if (schema.contentMediaType !== undefined) {
      const type = pick(schema["x-ninefold-accept"] ?? ["text/*"]).replace("*", "x-any");
      return new File([pick(WORDS)], pick(WORDS), { type });
    }
    const several = (least = 1, most = 3) =>
      Array.from({ length: Math.min(most, Math.max(1, least) + below(2)) });
    switch (types[0]) {
      case "string":
        return text(schema);
      case "integer":
      case "number":
        return number(schema);
      case "boolean":
        return below(2) === 0;
      case "array":
        return [
          ...new Set(several(schema.minItems, schema.maxItems).map(() => valueOf(schema.items, depth + 1))),
        ];
      case "object":
        return Object.fromEntries(
          schema.properties === undefined
            ? several(schema.minProperties, schema.maxProperties).map((_, at) => [
                (schema.propertyNames?.pattern ?? schema.propertyNames?.enum)
                  ? valueOf(schema.propertyNames)
                  : `k${at}`,
                valueOf(schema.additionalProperties ?? {}, depth + 1),
              ])
            : Object.entries(schema.properties)
                .filter(([name]) => schema.required?.includes(name) || below(sparseness) === 0)
                .map(([name, member]) => [name, valueOf(member, depth + 1)]),
        );
      default:
        return pick([1, "word", { key: [true] }]);
    }
  }

  /** Replaces, removes or adds one thing somewhere in a value. */
  function spoil(value) {
    if (typeof value !== "object" || value === null || below(10) === 0) return pick(JUNK);
    const copy = structuredClone(value);
    const key = pick(Object.keys(copy));
    if (key === undefined || below(6) === 0) copy[Array.isArray(copy) ? copy.length : "stray"] = pick(JUNK);
    else if (below(5) === 0) delete copy[key];
    else copy[key] = spoil(copy[key]);
    return copy;
  }

  function parameterOf({ name, in: place, schema }) {
    if (name === "Range") return pick(["bytes=1-2", "bytes=999-"]);
    if (place !== "path" || "const" in schema) return valueOf(schema);
    if (schema.minimum === 0) return below(2);
    const known = recall(`ref ${schema["x-ninefold-ref"]}`) ?? recall(schema["x-ninefold-field"] ?? name);
    return known ?? (schema["x-ninefold-field"] === undefined ? pick(guesses) : valueOf(schema));
  }

  /** `told` has the members of a body, and the parameters of a path, that nobody could guess. */
  function request(operation, valid, told: any = {}) {
    sparseness = pick([2, 4, 1000]);
    const declared = (operation.parameters ?? []).map((one) => resolve(document, one));
    // The version is always named, so that the reply is this document's.
    const sent = declared
      .filter(
        (one) =>
          one.required || "const" in one.schema || below(Math.max(6, declared.length, sparseness)) === 0,
      )
      .map((one) => ({ ...one, value: told.path?.[one.name] ?? parameterOf(one) }));
    const [mediaType, media] = pick(Object.entries<any>(operation.requestBody?.content ?? {})) ?? [];
    let value = media && valueOf(media.schema);
    for (const [name, member] of Object.entries(told.members ?? {}))
      if (resolve(document, media?.schema)?.properties?.[name] !== undefined) value[name] = member;
    const fault = valid ? "" : pick(media ? ["body", "body", "body", "parameter", "bytes"] : ["parameter"]);
    if (fault === "body") value = spoil(value);
    if (fault === "parameter") {
      const open = declared.filter(({ schema }) => !("const" in schema));
      const target = pick([...open, ...open, { name: "stray", in: "query" }]);
      sent.unshift({ ...target, value: pick(JUNK) });
    }
    let { path } = operation;
    const query = new URLSearchParams();
    const headers = {};
    for (const { name, in: place, value: given } of sent) {
      const escaped = encodeURIComponent(
        (typeof given === "string" ? given : JSON.stringify(given)).toWellFormed(),
      );
      // An empty or dotted segment would be a request to another path.
      if (place === "path") path = path.replace(`{${name}}`, /^\.*$/.test(escaped) ? "%20" : escaped);
      else if (place === "header") headers[name] ??= escaped.replace("bytes%3D", "bytes=");
      else for (const pair of toPairs(name, given)) query.append(...pair);
    }
    const encoded = media && encodeBody(mediaType, value, media.encoding);
    const broken = { body: pick(["{", "[", "%zz=%", "a[=1&a[]=2"]), type: pick([mediaType, "text/plain"]) };
    const { body, type } = (fault === "bytes" ? broken : encoded) ?? {};
    if (type !== undefined) headers["content-type"] = type;
    const json =
      fault !== "bytes" && mediaType === "application/json" && !(value instanceof Blob)
        ? { value }
        : undefined;
    return {
      method: operation.method,
      url: query.size === 0 ? path : `${path}?${query.toString()}`,
      headers,
      body,
      json,
    };
  }

  /** Notes the ids and keys in a reply. */
  function learn(node, value, name = "") {
    const schema = resolve(document, node) ?? {};
    for (const choice of schema.anyOf ?? []) learn(choice, value, name);
    if (Array.isArray(value)) for (const item of value.slice(0, 2)) learn(schema.items, item, name);
    else if (typeof value === "object" && value !== null)
      for (const [key, member] of Object.entries(schema.properties ?? {})) learn(member, value[key], key);
    else if (value !== undefined && value !== null) {
      remember(name, value);
      if ("x-ninefold-ref" in schema) remember(`ref ${schema["x-ninefold-ref"]}`, value);
    }
  }

  return { request, learn, below };
}
