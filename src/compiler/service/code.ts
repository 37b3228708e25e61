import { dirname, relative, resolve } from "node:path";
import { z } from "zod";
import { wrapFunction } from "../code/functions.js";
import type { OpenCode, OpenedCode } from "../code/open.js";
import { listGlobalFunctions } from "../../core/expression/language.js";
import { describeThrown, listUserFrames, type Code, type CodeHandler } from "../../core/model/code.js";
import type { Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { suggest } from "../../core/model/suggest.js";
import type { ValueType } from "../../core/model/value.js";
import type { Context } from "../language/context.js";
import { fieldSchema, fieldsSchema, type FieldSpec } from "../resources/field-schema.js";
import { compileType } from "../resources/field-types.js";
import { compileFields, refuseFiles } from "../resources/fields.js";
import {
  description,
  duration,
  identifier,
  keys,
  listOf,
  named,
  oneOrMore,
  timeout,
  toMilliseconds,
} from "../language/words.js";

const functionSchema = keys({
  description,
  parameters: fieldsSchema.optional().describe("The parameters in order, by name. Each has a field's type."),
  returns: z.lazy(() => fieldSchema).describe("The type of the result. Its constraints are enforced."),
});

const handlerSchema = keys({
  description,
  on: oneOrMore(z.string()).describe('The event types that it runs for, or "*".'),
  timeout: timeout.optional().describe("How long one attempt may take. Default 30s."),
  retries: z.array(duration).optional().describe("The gaps between attempts. Default: those of webhooks."),
});

export const codeSchema = keys({
  file: z.string().min(1).describe("A TypeScript or JavaScript file, relative to the spec."),
  functions: named(functionSchema, identifier).optional().describe("Pure exports that expressions can call."),
  handlers: named(handlerSchema, identifier).optional().describe("Exports that run after an event's commit."),
});

type CodeSpec = z.output<typeof codeSchema>;

/** The user's file, once it has been run or read. */
export interface LoadedCode extends OpenedCode {
  readonly file: string;
  readonly spec: CodeSpec;
}

const AT: Path = ["service", "code"];
const MACROS = ["has", "optional", "toTimestamp", "step", "in", "true", "false", "null"];

/** The message of a failure to load, and its place in the user's files where that is known. */
function explainFailure(error: unknown, folder: string): string {
  const { message, stack } = describeThrown(error);
  const [first = "", ...rest] = message.split("\n");
  const place = [...rest, ...listUserFrames(stack)]
    .map((line) => /((?:[A-Z]:)?[\\/][^()]*:\d+:\d+)\)?\s*$/.exec(line)?.[1])
    .find((found) => found !== undefined);
  const cause = first
    .replace(/^ParseError: /, "")
    .trim()
    .replace(/\.$/, "");
  return `${place === undefined ? "" : `${relative(folder, place)}: `}${cause}`;
}

function load(context: Context, spec: CodeSpec, specFile: string, open: OpenCode): LoadedCode | undefined {
  const folder = dirname(resolve(specFile));
  const file = resolve(folder, spec.file);
  try {
    const opened = open(file, Object.keys(spec.functions ?? {}).length > 0);
    if (opened !== undefined) return { ...opened, file, spec };
    return context.reporter.report([...AT, "file"], "code_not_loaded", `There is no file ${file}.`);
  } catch (error) {
    return context.reporter.report(
      [...AT, "file"],
      "code_not_loaded",
      `This file does not load: ${explainFailure(error, folder)}.`,
    );
  }
}

function findExport(
  context: Context,
  code: LoadedCode,
  name: string,
  at: Path,
  onKey = true,
): ((...values: unknown[]) => unknown) | undefined {
  const found = name in Object.prototype ? undefined : (code.exports[name] ?? code.unseen);
  if (typeof found === "function") return found as (...values: unknown[]) => unknown;
  const hint = suggest(name, Object.keys(code.exports));
  return context.reporter.report(at, "unknown_name", `${code.spec.file} exports no function "${name}".`, {
    hint,
    onKey,
  });
}

/** It asks the spec, as no resource is declared yet that a compiled ref could point to. */
function holdsRef({ type, items, values, fields = {} }: FieldSpec): boolean {
  return (
    type === "ref" ||
    [items, values, ...Object.values(fields)].some((inner) => inner !== undefined && holdsRef(inner))
  );
}

function compileValueType(context: Context, spec: FieldSpec, at: Path): ValueType {
  const flags = [
    "required",
    "default",
    "generate",
    "unique",
    "immutable",
    "readOnly",
    "writeOnly",
    "shownOnce",
  ];
  for (const flag of [...flags, "filter", "sort", "was", "backfill"].filter((key) => key in spec))
    context.reporter.report(
      [...at, flag],
      "misplaced_key",
      `"${flag}" is for fields, not for a function's values.`,
      {
        onKey: true,
      },
    );
  for (const flag of [
    "computed",
    "counter",
    "hidden",
    "shownAs",
    "time",
    "embed",
    "onDelete",
    "onErase",
    "read",
    "write",
  ])
    if (flag in spec) context.reporter.reportIdle([...at, flag], "on a function's values");
  if (holdsRef(spec))
    context.reporter.report(at, "wrong_type", "A function cannot take or give a record.", {
      hint: "Pass its id or its fields.",
    });
  const type = compileType(context, spec, at, (members, where, plain) =>
    compileFields(context, members, where, plain ? "checked" : "object"),
  );
  refuseFiles(context, type, at);
  return type;
}

/** Opens the user's file and makes its functions known. It comes before any expression is compiled. */
export function declareCode(
  context: Context,
  spec: CodeSpec | undefined,
  specFile: string,
  open: OpenCode,
): LoadedCode | undefined {
  if (spec === undefined) return undefined;
  const code = load(context, spec, specFile, open);
  const taken = new Set([...MACROS, ...listGlobalFunctions()]);
  for (const [name, written] of Object.entries(spec.functions ?? {})) {
    const at = [...AT, "functions", name];
    if (taken.has(name)) {
      context.reporter.report(at, "duplicate", `Expressions have a "${name}" already.`, {
        hint: "Choose another name.",
        onKey: true,
      });
      continue;
    }
    const parameters = Object.entries(written.parameters ?? {}).map(([parameter, type]) =>
      compileValueType(context, type, [...at, "parameters", parameter]),
    );
    const returns = compileValueType(context, written.returns, [...at, "returns"]);
    // Declared even without its export, so that its uses are checked in the same run.
    const target = (code && findExport(context, code, name, at)) ?? ((): undefined => undefined);
    const signature = { name, parameters, returns, absent: code?.ran !== true };
    context.functions.set(
      name,
      wrapFunction(code?.file ?? spec.file, signature, target, context.settings?.deployment),
    );
  }
  return code;
}

/** Compiles the handlers, and checks that the exports which schemes and actions name are there. */
export function compileCode(
  context: Context,
  code: LoadedCode | undefined,
  { auth, events }: Pick<Model, "auth" | "events">,
): Code | undefined {
  const named = [
    ...auth.schemes.flatMap((scheme) =>
      Object.entries(scheme.kind.listExports?.(scheme) ?? {}).map(([key, name]): [string, Path] => [
        name,
        ["auth", "schemes", scheme.name, key],
      ]),
    ),
    ...[...context.operations.values()].flatMap(({ code: own, declaredAt }): [string, Path][] =>
      own === undefined ? [] : [[own.name, [...declaredAt, "code"]]],
    ),
  ];
  for (const [name, at] of named) {
    if (code !== undefined) findExport(context, code, name, at, false);
    else if (!context.reporter.failed)
      context.reporter.report(at, "missing_key", "The spec names no code.", {
        hint: "Add service: { code: { file: code.ts } }.",
      });
  }
  if (code === undefined) return undefined;
  const handlers = new Map<string, CodeHandler>();
  for (const [name, spec] of Object.entries(code.spec.handlers ?? {})) {
    const at = [...AT, "handlers", name];
    findExport(context, code, name, at);
    const on = listOf(spec.on, [...at, "on"]).flatMap(([type, where]) => {
      if (type === "*" && events.types.size > 0) return [...events.types.keys()];
      if (events.types.has(type)) return [type];
      return context.reporter.reportUnknown(where, "event type", type, events.types.keys()) ?? [];
    });
    const retries = spec.retries?.map(toMilliseconds);
    handlers.set(name, { name, on: new Set(on), timeout: toMilliseconds(spec.timeout ?? "30s"), retries });
  }
  return { file: code.file, sources: code.sources, compiled: code.compiled, ran: code.ran, handlers };
}
