import { describeCredential } from "../auth/authenticate.js";
import type { Model } from "../model/model.js";

function quoteForShell(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

/** A `curl` line that succeeds on an empty service. */
export function describeFirstRequest(model: Model, url: string, secret: string): string {
  const lists = model.endpoints.routes.filter(
    ({ method, operation, path }) =>
      method === "GET" &&
      operation.kind === "list" &&
      !path.includes("{") &&
      (model.auth.allow.get(operation.id) ?? false) !== false,
  );
  const route = lists.find(({ operation }) => model.auth.allow.get(operation.id) === true) ?? lists[0];
  const [scheme] = model.auth.schemes;
  const header = scheme === undefined ? [] : ["-H", describeCredential(scheme, secret)];
  return `\nTry it:\n  ${["curl", url + (route?.path ?? "/_health"), ...header].map(quoteForShell).join(" ")}\n`;
}
