// What a signature scheme's expressions read outside a request's body. A signature covers that only where its recipe says so.
import { readsOf } from "../expression/reads.js";
import type { Expression } from "../model/value.js";

/** The paths in `request`, such as `headers.x-shop`. That of `request` as a whole is empty. */
export function listEnvelopeReads(expression: Expression | string | undefined): (readonly string[])[] {
  if (typeof expression !== "object") return [];
  const paths = readsOf([expression], "request")
    .filter(({ path, use }) => use !== "step" && path[0] !== "body")
    .map(({ path }) => path);
  return "url" in expression.variables ? [["url"], ...paths] : paths;
}

const IN_URL = new Set<string | undefined>(["url", "origin", "path", "params", "query"]);

/** Whether the signed text reads all of the envelope that `expression` does. */
export function isCovered(expression: Expression | string | undefined, text: Expression): boolean {
  const signed = listEnvelopeReads(text);
  const covers = (own: readonly string[], path: readonly string[]): boolean =>
    own[0] === "url" ? IN_URL.has(path[0]) : own.every((step, at) => step === path[at]);
  return listEnvelopeReads(expression).every((path) => signed.some((own) => covers(own, path)));
}
