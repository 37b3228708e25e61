// What a webhook that carries several events may read.
import { membersRead, readsOf, readsWhole } from "../../core/expression/reads.js";
import type { EventShape } from "../../core/model/events.js";
import { expressionsOf, templateText } from "../../core/model/value.js";
import type { Context } from "../language/context.js";

const OF_ONE_EVENT = ["record", "previous", "records", "self", "vars", "caller"];

export function checkBatch({ reporter }: Context, shapes: Iterable<EventShape>): void {
  const at = ["events", "webhooks", "batch"];
  const all = [...shapes];
  if (all.some(({ sent }) => readsOf(expressionsOf(sent), "events").length === 0))
    return reporter.report(at, "missing_key", 'Several events need a "body" that reads them.', {
      hint: 'Write "body: { events: =events }" beside it.',
      onKey: true,
    });
  const spell = ({ headers }: EventShape): string =>
    JSON.stringify([...headers].map(([name, one]) => [name, templateText(one)]));
  if (new Set(all.map(spell)).size > 1)
    return reporter.report(
      at,
      "conflict",
      'A webhook has events of several types, so none can have "headers" of its own.',
      {
        onKey: true,
      },
    );
  const expressions = all.flatMap(({ sent, headers, signed }) => [
    ...[sent, ...headers.values()].flatMap(expressionsOf),
    ...(signed ? [signed] : []),
  ]);
  const single = expressions.find(
    (one) =>
      OF_ONE_EVENT.some((name) => name in one.variables) ||
      readsWhole([one], "event") ||
      [...membersRead([one], "event")].some((name) => name !== "id"),
  );
  if (single !== undefined)
    reporter.report(at, "conflict", `A webhook has several events, but =${single.source} reads one.`, {
      hint: "Put it in the body of each event.",
      onKey: true,
    });
}
