import type { Expression } from "../../core/model/value.js";
import { listSpots } from "../../core/wire/spots.js";
import type { Context } from "../language/context.js";

/** Senders document their headers with capitals, and an expression that copied those would never find one. */
export function checkHeaderNames({ reporter }: Context, expression: Expression): void {
  for (const { name } of listSpots(expression).filter(
    (spot) => spot.in === "header" && /[A-Z]/.test(spot.name),
  ))
    reporter.report(
      reporter.pathOf(expression) ?? [],
      "unknown_name",
      "The names in request.headers are in lower case.",
      {
        hint: `Write "${name.toLowerCase()}".`,
      },
    );
}
