// What the documents say of replies and streams that wait on a record.
import { toLine } from "../expression/syntax.js";
import type { Route } from "../model/endpoints.js";
import { formatDuration } from "../values/units.js";

/** `code` marks an expression or a name as such. */
export function tellWaiting({ wait, operation }: Route, code: (text: string) => string): string | undefined {
  if (operation.kind === "watch") {
    const until = operation.until
      ? `${code(toLine(operation.until))}, or the record is gone`
      : "the record is gone";
    return `It starts with the record's oldest event, and ends once ${until}. Then a request with nothing left to get has 204.`;
  }
  if (wait === undefined) return undefined;
  const { until, timeout } = wait;
  const time = typeof timeout === "number" ? formatDuration(timeout) : code(toLine(timeout));
  const then = wait.else === undefined ? "it has the record as it is" : `it is the error ${code(wait.else)}`;
  return `The reply is held until ${code(toLine(until))}, for at most ${time}. Then ${then}.`;
}
