// Where in a request an expression looks.
import { readsOf } from "../expression/reads.js";
import type { Expression } from "../model/value.js";

export interface Spot {
  readonly in: "header" | "query";
  readonly name: string;
}

/** The headers and query parameters that these read by name. */
export function listSpots(...expressions: readonly (Expression | undefined)[]): Spot[] {
  const reads = readsOf(
    expressions.filter((one) => one !== undefined),
    "request",
  );
  const spots = reads.flatMap(({ path: [part, name] }): Spot[] =>
    name === undefined || (part !== "headers" && part !== "query")
      ? []
      : [{ in: part === "query" ? part : "header", name }],
  );
  return [...new Map(spots.map((spot) => [`${spot.in} ${spot.name}`, spot])).values()];
}
