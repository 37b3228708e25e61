import { z } from "zod";
import type { Route, Wait } from "../../core/model/endpoints.js";
import type { Path } from "../../core/model/json.js";
import { resourceOf } from "../../core/model/resource.js";
import { STRING, type Scope } from "../../core/model/value.js";
import { findError } from "../errors/errors.js";
import type { Context } from "../language/context.js";
import { compileTemplate } from "../language/templates.js";
import { expression, keys, timeout, toMilliseconds } from "../language/words.js";
import { compileUntil } from "../service/watch.js";

export const waitSchema = keys({
  until: expression.describe("The reply is held until this is true of the record."),
  timeout: z
    .string()
    .refine(
      (text) => text.startsWith("=") || timeout.safeParse(text).success,
      "must be a duration of at most 1h, or an expression",
    )
    .describe("For how long at most: a duration, or an expression that gives one as text."),
  else: z
    .string()
    .optional()
    .describe("For a read: the error when the time runs out. Default: the record as it is."),
});

export function compileWait(
  context: Context,
  { operation, file }: Pick<Route, "operation" | "file">,
  spec: z.output<typeof waitSchema>,
  at: Path,
  routeScope: Scope,
): Wait | undefined {
  const refuse = (where: Path, message: string): undefined =>
    context.reporter.report(where, "misplaced_key", message, { onKey: true });
  const resource = resourceOf(context.resources, operation);
  if (
    operation.output !== "record" ||
    operation.does === "removes" ||
    resource.builtIn ||
    (file && !operation.writes)
  )
    return refuse(
      at,
      '"wait" is for a reply that shows one of the spec\'s own records, which is still there.',
    );
  if (spec.else !== undefined && operation.writes)
    return refuse([...at, "else"], '"else" is for a read: a write has been stored by then.');
  const { now: _, ...scope } = routeScope;
  const until = compileUntil(context, resource, spec.until, [...at, "until"], scope);
  const given = spec.timeout.startsWith("=")
    ? compileTemplate(context, spec.timeout, [...at, "timeout"], { scope: routeScope }, STRING)
    : undefined;
  if (until === undefined || given?.kind === "literal") return undefined;
  return {
    until,
    timeout: given?.kind === "expression" ? given.expression : toMilliseconds(spec.timeout),
    else: spec.else === undefined ? undefined : findError(context, spec.else, [...at, "else"]),
  };
}
