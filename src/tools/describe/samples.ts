// Values for examples, chosen to fit their fields' constraints.
import type { Json } from "../../core/model/json.js";
import { memberName, type RequestFormat } from "../../core/model/requests.js";
import type {
  DecimalType,
  Field,
  NumberType,
  StringType,
  TimeFormat,
  ValueType,
} from "../../core/model/value.js";
import { Decimal } from "../../core/values/decimal.js";
import { matchesPattern } from "../../core/values/pattern.js";
import { formatTime } from "../../core/values/time.js";

export interface Sampling {
  readonly format: RequestFormat;
  readonly time: TimeFormat;
  /** Stands for the id of a record of this resource. */
  readonly refer: (resource: string) => string;
  /** Counts the times drawn. Each is later than the last, as the end of a period must be. */
  step: number;
}

const FORMATTED: Readonly<Record<string, string>> = {
  date: "2040-01-15",
  "date-time": "2040-01-15T09:00:00Z",
  duration: "PT1H",
  email: "name@example.com",
  hostname: "example.com",
  ipv4: "192.0.2.1",
  ipv6: "2001:db8::1",
  "json-pointer": "/name",
  time: "09:00:00Z",
  uuid: "3f2b8c1e-7a4d-4e9b-9c55-0d6e1f2a3b4c",
  "webhook-url": "{{webhook_url}}",
};
const FIRST_TIME = Date.UTC(2040, 0, 15, 9);
const HOUR = 3_600_000;
const ATOM = /(\[\^?\]?(?:\\.|[^\]])*\]|\\[pP]\{\w+\}|\\.|[^\\])(?:\{(\d+)(,\d*)?\}|([*+?]))?\??/g;
const CANDIDATES = "a1A-_ .@+/:#23456789bcdefghijklmnopqrstuvwxyzBCDEFGHIJKLMNOPQRSTUVWXYZ0".split("");

/** Takes the first branch of each group, and lets what repeats do so `stretch` times. The result may not match. */
function spell(pattern: string, stretch: number): string {
  const group = /(?<!\\)\((?:\?:)?((?:\\.|[^()|\\])*)(?:\|(?:\\.|[^()\\])*)?\)(?:\{(\d+)[,\d]*\}|([*+?]))?/;
  let flat = pattern;
  for (let turns = 0; turns < 50 && flat.length < 2000 && group.test(flat); turns++)
    flat = flat.replace(group, (_, first: string, times?: string, sign?: string) =>
      first.repeat(sign === "*" || sign === "?" ? 0 : Number(times ?? 1)),
    );
  const [branch = ""] = flat.split(/(?<!\\)\|/);
  return branch.replace(ATOM, (_, atom: string, times?: string, range?: string, sign?: string) => {
    if (/^([$^]|\\[AbBz])$/.test(atom)) return "";
    const one = /^\\?[^\w.[]$|^\w$/.test(atom)
      ? atom.slice(-1)
      : CANDIDATES.find((each) => matchesPattern(atom, each));
    const most = range === undefined ? Number(times ?? 1) : Number(range.slice(1) || Infinity);
    return (one ?? "").repeat(
      sign === "?" ? 0 : sign === undefined ? Math.max(Number(times ?? 1), Math.min(most, stretch)) : stretch,
    );
  });
}

function sampleText(
  { enum: choices, format, pattern, minLength = 0, maxLength = Infinity }: StringType,
  name: string,
): string {
  if (choices?.[0] !== undefined) return choices[0];
  const plain =
    format === undefined
      ? `Example ${name.replace(/[^\p{L}\d]+/gu, " ")}`
          .padEnd(Math.min(minLength, 2000), "x")
          .slice(0, maxLength)
      : (FORMATTED[format] ?? "https://example.com/page");
  if (pattern === undefined || matchesPattern(pattern, plain)) return plain;
  for (const stretch of [3, 1, 0, minLength]) {
    try {
      const spelled = spell(pattern, Math.min(stretch, 2000));
      if (spelled.length >= minLength && spelled.length <= maxLength && matchesPattern(pattern, spelled))
        return spelled;
    } catch {
      break; // A piece of the pattern is no pattern by itself.
    }
  }
  return `{{${name.replace(/\W/g, "_")}}}`;
}

function sampleNumber(type: NumberType | DecimalType): Decimal {
  const { minimum, maximum, exclusiveMinimum: above, exclusiveMaximum: below } = type;
  const least = type.kind === "decimal" ? Decimal.pow(10, -type.scale) : type.kind === "integer" ? 1 : 0.001;
  const unit = new Decimal(type.multipleOf ?? least);
  const low = Decimal.max(
    minimum ?? -Infinity,
    new Decimal(above ?? -Infinity).toNearest(unit, Decimal.ROUND_FLOOR).plus(unit),
  );
  const high = Decimal.min(
    maximum ?? Infinity,
    new Decimal(below ?? Infinity).toNearest(unit, Decimal.ROUND_CEIL).minus(unit),
  );
  const near = Decimal.max(low, 10).toNearest(unit, Decimal.ROUND_CEIL);
  return near.lte(high) ? near : high.toNearest(unit, Decimal.ROUND_FLOOR);
}

export function isNeeded(field: Field): boolean {
  return (
    field.required && field.readOnly !== true && field.default === undefined && field.generate === undefined
  );
}

export function sample(type: ValueType, field: Pick<Field, "name" | "time">, sampling: Sampling): Json {
  switch (type.kind) {
    case "string":
      return sampleText(type, field.name);
    case "integer":
    case "number":
      return type.enum?.[0] ?? sampleNumber(type).toNumber();
    case "decimal":
      return sampleNumber(type).toFixed(type.scale);
    case "boolean":
      return true;
    case "timestamp":
      return formatTime(FIRST_TIME + HOUR * sampling.step++, field.time ?? sampling.time);
    case "date":
      return new Date(FIRST_TIME + 24 * HOUR * sampling.step++).toISOString().slice(0, 10);
    case "ref":
      return sampling.refer(type.to);
    case "json":
      return { key: "value" };
    case "array":
      return Array.from({ length: Math.min(type.maxItems ?? 20, Math.max(1, type.minItems ?? 1)) }, (_, at) =>
        "enum" in type.items && type.items.enum?.[at] !== undefined
          ? type.items.enum[at]
          : sample(type.items, field, sampling),
      );
    case "map":
      return {
        [type.propertyNames ? sampleText(type.propertyNames, "key") : "key"]: sample(
          type.values,
          field,
          sampling,
        ),
      };
    case "object": {
      const writable = [...type.fields.values()].filter(({ readOnly }) => readOnly !== true);
      const members = writable.some(isNeeded) ? writable.filter(isNeeded) : writable.slice(0, 1);
      return Object.fromEntries(
        members.map((member) => [memberName(sampling.format, member), sample(member.type, member, sampling)]),
      );
    }
  }
}
