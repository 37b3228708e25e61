import { z } from "zod";
import type { ErrorCode, Errors } from "../model/errors.js";
import { ANY_JSON, arrayOf, INTEGER, objectOf, STRING, type Scope } from "../model/value.js";
import type { Context } from "./context.js";
import { REQUEST_SCOPE } from "./replies.js";
import { compileHeaders, compileTemplate } from "./templates.js";
import { description, given, headers, keys, mediaType, named, template } from "./words.js";

const codeSchema = keys({
  status: z.int().min(400).max(599).optional().describe("The HTTP status."),
  code: template.optional().describe("What clients see as the code. Default: the name."),
  message: z.string().optional().describe("Text or an expression."),
  description,
  headers: headers.optional().describe("Header templates, added to the ones for all errors."),
  body: template.optional().describe("A template for this error's body alone."),
});

export const errorsSchema = keys({
  mediaType: mediaType.optional().describe("The Content-Type of errors."),
  headers: headers.optional().describe("Header templates for every error."),
  body: template.optional().describe("A template for an error's body."),
  codes: named(codeSchema).optional().describe("The service's own errors, and changes to the built-in ones."),
});

export type ErrorsSpec = z.output<typeof errorsSchema>;

const ERROR_SCOPE: Scope = {
  ...REQUEST_SCOPE,
  error: objectOf({
    name: STRING,
    code: ANY_JSON,
    status: INTEGER,
    title: STRING,
    message: STRING,
    violations: arrayOf(objectOf({ pointer: STRING, field: STRING, code: STRING, detail: STRING })),
    "resource?": STRING,
    "retry_after?": INTEGER,
    "allow?": STRING,
    "challenge?": STRING,
  }),
};

export function compileErrors(context: Context, spec: ErrorsSpec, builtIn: ErrorsSpec): Errors {
  const site = { scope: ERROR_SCOPE };
  const body = compileTemplate(context, given(spec.body), ["errors", "body"], site);
  const common = compileHeaders(context, spec.headers, ["errors", "headers"], site);
  const codes = new Map<string, ErrorCode>();
  for (const [name, code] of Object.entries(spec.codes ?? {})) {
    const at = ["errors", "codes", name];
    if (code.status === undefined && context.reporter.textOf([...at, "status"]) === undefined) {
      context.reporter.report(at, 'The key "status" is missing here.', { onKey: true });
    }
    codes.set(name, {
      name,
      builtIn: Object.hasOwn(given(builtIn.codes), name),
      status: code.status ?? 400,
      code: code.code === undefined ? name : code.code,
      message:
        code.message === undefined
          ? undefined
          : compileTemplate(context, code.message, [...at, "message"], site, STRING),
      headers: new Map([...common, ...compileHeaders(context, code.headers, [...at, "headers"], site)]),
      body: code.body === undefined ? body : compileTemplate(context, code.body, [...at, "body"], site),
    });
  }
  return { codes, mediaType: given(spec.mediaType) };
}
