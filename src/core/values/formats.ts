import { fullFormats } from "ajv-formats/dist/formats.js";
import { isZone } from "./zone.js";

/** A URL that the service will call, so the address guard must accept it too. */
export const WEBHOOK_URL = "webhook-url";

// The library's expressions can backtrack, so they only ever see short text.
const LONGEST_FORMATTED = 4096;
const STANDARD = [
  "date",
  "date-time",
  "duration",
  "email",
  "hostname",
  "ipv4",
  "ipv6",
  "json-pointer",
  "time",
  "uri",
  "uri-reference",
  "uri-template",
  "uuid",
] as const;

type Test = (text: string) => boolean;

function toTest(format: unknown): Test {
  if (format instanceof RegExp) return (text) => format.test(text);
  return typeof format === "function" ? (format as Test) : toTest((format as { validate: unknown }).validate);
}

function isWebUrl(text: string): boolean {
  return /^https?:\/\/\S+$/i.test(text) && URL.canParse(text);
}

const TESTS = new Map<string, Test>([
  ...STANDARD.map((name): [string, Test] => [name, toTest(fullFormats[name])]),
  ["time-zone", isZone],
  ["url", isWebUrl],
  [WEBHOOK_URL, isWebUrl],
]);

export const FORMATS: readonly string[] = [...TESTS.keys()];

export function hasFormat(format: string, text: string): boolean {
  return text.length <= LONGEST_FORMATTED && TESTS.get(format)?.(text) === true;
}
