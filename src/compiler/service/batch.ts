// The operation that runs several requests. Only a spec that asks for it has it.
import { BATCH, bareOperation } from "../../core/model/operations.js";
import { mustGet } from "../../core/model/model.js";
import { SERVICE } from "../../core/model/resource.js";
import type { Fields, ValueType } from "../../core/model/value.js";
import { mapType } from "../../core/model/walk.js";
import { RESULT } from "../../core/model/versions.js";
import type { Context } from "../language/context.js";
import type { FieldSpec } from "../resources/field-schema.js";
import { compileFields } from "../resources/fields.js";
import type { Spec } from "../schema.js";

const MOST_REQUESTS = 1000;
const AT = ["endpoints", "batch"];

function listOf(fields: Record<string, FieldSpec>, more = {}): FieldSpec {
  return { type: "array", required: true, items: { type: "object", fields }, ...more };
}

const INPUT: Record<string, FieldSpec> = {
  requests: listOf(
    {
      method: { type: "string", required: true, pattern: "^[A-Z-]+$", description: "Such as POST." },
      path: {
        type: "string",
        required: true,
        pattern: "^/",
        maxLength: 16_384,
        description: "With its query.",
      },
      body: { type: "json" },
      headers: {
        type: "map",
        values: { type: "string" },
        description: "Only If-Match, If-None-Match and an idempotency key.",
      },
      name: {
        type: "string",
        pattern: String.raw`^\w{1,64}$`,
        description: "In later requests, the name in braces stands for the id of this one's record.",
      },
    } as Record<string, FieldSpec>,
    { maxItems: MOST_REQUESTS },
  ),
  atomic: {
    type: "boolean",
    default: true,
    description: "Whether all are stored, or none. If not, each stands alone.",
  },
};

const RETURNS: FieldSpec = {
  type: "object",
  required: true,
  fields: { replies: listOf({ status: { type: "integer", required: true }, body: { type: "json" } }) },
};

/** Whether `allow` or a route has this name. */
export function namesOperation({ auth, endpoints }: Spec, name: string): boolean {
  const allowed = Object.keys((typeof auth === "object" && auth?.allow) || {});
  const routed = Object.values(endpoints?.routes ?? {})
    .flat()
    .map((entry) => (typeof entry === "string" ? entry : entry.operation));
  return allowed.includes(name) || routed.includes(name);
}

function isWanted(spec: Spec): boolean {
  return spec.endpoints?.batch ?? (namesOperation(spec, BATCH) || namesOperation(spec, "$batch.*"));
}

function compileRelayed(context: Context, specs: Record<string, FieldSpec>): Fields {
  const leaf = (type: ValueType): ValueType => (type.kind === "json" ? { ...type, relayed: true } : type);
  const fields = [...compileFields(context, specs, AT, "input").values()];
  return new Map(fields.map((field) => [field.name, { ...field, type: mapType(field.type, { leaf }) }]));
}

export function declareBatch(context: Context, spec: Spec): void {
  if (!isWanted(spec)) return;
  context.operations.set(BATCH, {
    ...bareOperation(SERVICE.name, "batch"),
    id: BATCH,
    declaredAt: AT,
    description: "Runs several requests in order: by default in one commit, so that all are stored or none.",
    input: compileRelayed(context, INPUT),
    returns: mustGet(compileRelayed(context, { [RESULT]: RETURNS }), RESULT),
    usual: { at: "POST /batch", route: { request: { formats: ["json"] } } },
  });
}
