import { z } from "zod";
import type { Path } from "../../../core/model/json.js";
import type { Context } from "../../language/context.js";
import { fieldSchema } from "../../resources/field-schema.js";
import { description, expression, keys, template } from "../../language/words.js";

const values = z.record(z.string(), z.union([z.string(), z.number()]));

export const differenceSchema = keys({
  field: z.string().optional().describe("RESOURCE.FIELD, with more dots for a nested field."),
  input: z.string().optional().describe("RESOURCE.OPERATION.FIELD: a field of an operation's input."),
  result: z.string().optional().describe("An action, with more dots for a member of what it returns."),
  route: z.string().optional().describe("METHOD /path, without the base."),
  event: z.string().optional().describe("An event type."),
  error: z.string().optional().describe("An error's name."),
  description,
  named: z.string().min(1).optional().describe("What this version calls it."),
  at: z.string().min(1).optional().describe("Where this version has the field, as a path with dots."),
  absent: z.literal(true).optional().describe("This version does not have it."),
  fill: template
    .optional()
    .describe("For requests that leave the field out: a value, or an expression that sees `input`."),
  removed: fieldSchema.optional().describe("Only this version has the field. Its definition."),
  value: template
    .optional()
    .describe("What replies show for a removed or unset field: a value, or an expression that sees `self`."),
  values: values.optional().describe("From the newer version's values to this one's."),
  shownAs: z
    .union([values, z.string()])
    .optional()
    .describe("From each value that this version lacks to the one it sees; for an error, the error it sees."),
  readAs: values.optional().describe("From each value that only this version has to the newer one it means."),
  as: fieldSchema.optional().describe("The type of a converted field in this version."),
  down: expression.optional().describe("From the newer version's `value` to this one's."),
  up: expression.optional().describe("From this version's `value` to the newer one's."),
  status: z.int().min(400).max(599).optional().describe("An error's status in this version."),
});

export type DifferenceSpec = z.output<typeof differenceSchema>;
type Key = keyof DifferenceSpec;

const FIELD_KEYS: readonly Key[] = [
  "named",
  "at",
  "absent",
  "fill",
  "removed",
  "value",
  "values",
  "shownAs",
  "readAs",
  "as",
  "down",
  "up",
];

const SUBJECTS = {
  field: FIELD_KEYS,
  input: FIELD_KEYS.filter((key) => key !== "value" && key !== "shownAs"),
  result: FIELD_KEYS.filter((key) => key !== "fill" && key !== "readAs" && key !== "up"),
  route: ["named", "absent"],
  event: ["named", "absent"],
  error: ["named", "shownAs", "status"],
} as const satisfies Record<string, readonly Key[]>;

export type Subject = keyof typeof SUBJECTS;

/** The only keys that may stand beside each of these. */
const COMPANIONS: Partial<Record<Key, readonly Key[]>> = { absent: ["fill"], removed: ["value"] };

const CONFLICTS: readonly (readonly [Key, Key])[] = [
  ["named", "at"],
  ...(["values", "shownAs", "readAs"] as const).flatMap((one) =>
    (["as", "down", "up"] as const).map((other) => [one, other] as const),
  ),
];

/** What a difference is about, or nothing if its keys do not go together. */
export function findSubject({ reporter }: Context, spec: DifferenceSpec, at: Path): Subject | undefined {
  const subjects = (Object.keys(SUBJECTS) as Subject[]).filter((key) => spec[key] !== undefined);
  const [subject] = subjects;
  if (subject === undefined || subjects.length > 1)
    return reporter.report(
      at,
      "missing_key",
      `A difference is about one of: ${Object.keys(SUBJECTS).join(", ")}.`,
    );
  const allowed: readonly Key[] = SUBJECTS[subject];
  const written = (Object.keys(spec) as Key[]).filter((key) => key !== subject && key !== "description");
  const refuse = (key: Key, why: string): undefined =>
    reporter.report([...at, key], "misplaced_key", `"${key}" ${why}.`, { onKey: true });
  if (written.length === 0)
    return reporter.report(at, "missing_key", "This does not say what differs.", {
      hint: `Add: ${allowed.join(", ")}.`,
    });
  for (const key of written) {
    if (!allowed.includes(key)) return refuse(key, `does not apply to "${subject}"`);
    const other = written.find(
      (one) =>
        one !== key &&
        (COMPANIONS[one]?.includes(key) === false || CONFLICTS.some(([a, b]) => a === one && b === key)),
    );
    if (other !== undefined) return refuse(key, `cannot go with "${other}"`);
  }
  if (spec.shownAs !== undefined && (typeof spec.shownAs === "string") !== (subject === "error"))
    return refuse("shownAs", subject === "error" ? "names another error" : "maps values to values");
  return subject;
}
