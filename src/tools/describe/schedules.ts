import { MOST_MISSED_RUNS, saySchedule } from "../../core/model/schedule.js";
import { describeBehaviour } from "./endpoints.js";
import { blocks, bullets, code, paragraphs, type Block } from "./markdown.js";
import { count, noun, rule, type Subject } from "./words.js";

/** The actions that run by themselves. Most have no route to be described under. */
export function describeSchedules(subject: Subject): Block[] {
  const described = [...subject.model.operations.values()].flatMap((operation) => {
    const { id, resource, description, require, schedule } = operation;
    if (schedule === undefined) return [];
    // No caller gets an answer.
    const silent = { ...operation, require: [], failures: undefined, returns: undefined, code: undefined };
    return blocks(
      `### ${code(id)}`,
      paragraphs(description),
      bullets(
        `Runs for each ${schedule.kind === "cron" ? "tenant" : noun(resource)}, ${saySchedule(schedule, code)}.`,
        ...require.map(({ that }) => `A run is skipped unless ${rule(that)}.`),
        operation.code && "Runs code.",
        ...describeBehaviour(subject, silent),
      ),
    );
  });
  const lead = `These actions run by themselves, each time once. After an outage, each makes up for its last ${count(MOST_MISSED_RUNS, "run")}, in order.`;
  return described.length === 0 ? [] : [lead, ...described];
}
