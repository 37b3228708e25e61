import type { ErrorCase, ErrorCode } from "../../core/model/errors.js";
import { getOwn } from "../../core/model/json.js";
import type { Template } from "../../core/model/value.js";
import { errorOf, routesOf } from "../../core/versions/view.js";
import { code, codes, sentences, series, table, text, type Block } from "./markdown.js";
import { DEFAULT, printTemplate, rule, shape, stated, value, type Subject } from "./words.js";

const MEANINGS: Readonly<Record<string, string>> = {
  malformed_request: "The body or a query parameter cannot be read.",
  unknown_version: "The request names no version that is served.",
  idempotency_required: "The operation needs an idempotency key.",
  unauthenticated: "The credentials are missing or wrong.",
  otp_required: "The account has a second factor, and its code is missing or wrong.",
  forbidden: "The caller may not do this.",
  tenant_suspended: "The tenant is suspended.",
  not_found: "There is no such route, or no such record for this caller.",
  method_not_allowed: "The path does not take this method.",
  invalid_state: "The record's state does not allow this.",
  already_exists: "Another record has this unique value.",
  still_referenced: "Other records refer to this one.",
  last_owner: "The tenant would be left without an owner.",
  idempotency_in_progress: "A request with this key is still running.",
  idempotency_repeated: "This key has been used.",
  version_retired: "The version is past its sunset.",
  precondition_failed: "The record has changed since the `ETag` in `If-Match`.",
  body_too_large: "The body is over the limit.",
  unsupported_media_type: "The route does not take this `Content-Type`.",
  validation_failed: "A field is missing, unknown or wrong.",
  idempotency_mismatch: "This key was used for another request.",
  rate_limited: "A rate limit is used up.",
  internal: "The service failed.",
  not_implemented: "The route does nothing yet.",
  unavailable: "The service cannot take the request just now.",
  timeout: "The request took too long. A write may have been kept: repeat it with the same idempotency key.",
};

function describeMessage(message: Template): string {
  return message.kind === "literal" && typeof message.value === "string"
    ? text(message.value)
    : value(message);
}

function describeCase(test: ErrorCase, routes: readonly string[]): Block[] {
  const among = (what: string, names: ReadonlySet<string> | undefined): Block =>
    names && `${what} is ${codes(names, "or")}`;
  const tests = [
    routes.length > 0 && `the route is ${codes(routes, "or")}`,
    among("the error", test.errors),
    among("the operation", test.operations),
    among("the resource", test.resources),
    among("the field", test.fields),
    among("the rule", test.rules),
    test.when && rule(test.when),
  ];
  return [
    series(tests.flatMap((each) => each || [])) || "always",
    test.status?.toString(),
    test.code && value(test.code),
    sentences(
      test.message && describeMessage(test.message),
      ...[...test.data, ...test.headers].map(([name, template]) => `${code(name)} is ${value(template)}.`),
      test.body && `Body: ${value(test.body)}.`,
    ),
  ];
}

export function describeErrors(subject: Subject): Block[] {
  const { model, version, baseline } = subject;
  const usualBody = printTemplate(errorOf(model, version, "internal").body);
  const describe = (current: string, error: ErrorCode): Block[] => {
    const usual = baseline.errors.codes.get(current);
    const unchanged =
      usual?.status === error.status &&
      printTemplate(usual.code) === printTemplate(error.code) &&
      error.message === undefined;
    return [
      String(error.status),
      sentences(code(error.name), unchanged && DEFAULT),
      printTemplate(error.code) !== JSON.stringify(error.name) && value(error.code),
      sentences(
        error.builtIn && error.message?.kind !== "literal"
          ? getOwn(MEANINGS, current)
          : error.message && describeMessage(error.message),
        ...[...error.data].map(
          ([name, template]) =>
            template.kind === "literal" && `${code(`data.${name}`)} is ${value(template)}.`,
        ),
        error.headers.size > 0 && `Comes with ${codes(error.headers.keys())}.`,
        printTemplate(error.body) !== usualBody && `Body: ${value(error.body)}.`,
      ),
    ];
  };
  const errors = [...model.errors.codes.keys()]
    .map((name): [string, ErrorCode] => [name, errorOf(model, version, name)])
    .toSorted(([, a], [, b]) => Number(a.builtIn) - Number(b.builtIn) || a.status - b.status);
  const cases = new Map<ErrorCase, string[]>();
  for (const route of routesOf(model, version))
    for (const test of route.errors)
      cases.set(test, [...(cases.get(test) ?? []), `${route.method} ${route.path}`]);
  for (const test of model.errors.cases) cases.set(test, []);
  return [
    stated(
      subject,
      (service) =>
        `An error is ${code(service.errors.mediaType)}, with this body:\n\n${shape(errorOf(service, service === model ? version : service.versions.current, "internal").body)}`,
    ),
    table(
      ["Status", "Error", "Sent as the code", "Means"],
      errors.map(([name, error]) => describe(name, error)),
    ),
    cases.size > 0 && "These cases come first, in this order:",
    table(
      ["Where", "Status", "Code", "Notes"],
      [...cases].map(([test, routes]) => describeCase(test, routes)),
    ),
    model.errors.violations.length > 0 && "Within a failed validation, each violation is told of like this:",
    table(
      ["Where", "Status", "Code", "Notes"],
      model.errors.violations.map((test) => describeCase(test, [])),
    ),
  ];
}
