// Text for examples, chosen to fit its constraints.
import type { StringType } from "../../model/value.js";
import { WEBHOOK_URL } from "../formats.js";
import { matchesPattern } from "../pattern.js";
import type { Sampling } from "./entry.js";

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
  "time-zone": "Europe/Berlin",
  uuid: "3f2b8c1e-7a4d-4e9b-9c55-0d6e1f2a3b4c",
  [WEBHOOK_URL]: "{{webhook_url}}",
};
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

/** `name` is that of the field. */
export function sampleText(
  { enum: choices, format, pattern, minLength = 0, maxLength = Infinity }: StringType,
  name: string,
  texts?: Sampling["texts"],
): string {
  if (choices?.[0] !== undefined) return choices[0];
  const plain =
    format === undefined
      ? `Example ${name.replace(/[^\p{L}\d]+/gu, " ")}`
          .padEnd(Math.min(minLength, 2000), "x")
          .slice(0, maxLength)
      : (texts?.[format] ?? FORMATTED[format] ?? "https://example.com/page");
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
