// Writes the steps that show a fault as a scenario file.
import { Document, isMap, isSeq } from "yaml";
import { toRfc3339 } from "../../core/values/time.js";
import { ANY_STATUS, type Setting, type Step } from "../scenarios/format.js";
import type { Outcome } from "../scenarios/player.js";
import { uses, type Steps } from "./shrink.js";

const ORDER = [
  "run",
  "request",
  "advance",
  "caller",
  "version",
  "id",
  "params",
  "query",
  "headers",
  "input",
  "body",
  "idempotencyKey",
  "expect",
  "as",
] as const;

/** The last step may be refused once the spec is mended, and the scenario is then to pass. */
function withExpectation(step: Step, { refusal }: Outcome, isLast: boolean): Step {
  if (step.advance !== undefined) return step;
  return { ...step, expect: isLast ? { status: ANY_STATUS } : refusal && { error: refusal.code } };
}

export function printScenario(
  title: string,
  setting: Setting,
  steps: Steps,
  outcomes: readonly Outcome[],
): string {
  const written = steps.map((own, at) => {
    const step = withExpectation(
      own,
      outcomes[at] ?? { mismatches: [], faults: [] },
      at === steps.length - 1,
    );
    const isUsed = steps.some((other) => uses(other, step.as ?? "\0"));
    return Object.fromEntries(ORDER.map((key) => [key, key === "as" && !isUsed ? undefined : step[key]]));
  });
  const properties = setting.properties.map(({ name, that }) => [name, { that: `=${that.source}` }]);
  const file = {
    now: toRfc3339(setting.now).replace(".000", ""),
    code: setting.code ? undefined : false,
    env: Object.keys(setting.env).length === 0 ? undefined : setting.env,
    callers: setting.callers,
    properties: properties.length === 0 ? undefined : (Object.fromEntries(properties) as object),
    // A fault of joining needs no step, but a scenario does.
    scenarios: { [title]: written.length === 0 ? [{ advance: "0s" }] : written },
  };
  const document = new Document(JSON.parse(JSON.stringify(file)));
  const [list, callers] = [document.getIn(["scenarios", title]), document.get("callers")];
  for (const owner of [...(isSeq(list) ? list.items : []), callers])
    for (const { value } of isMap(owner) ? owner.items : [])
      if (isMap(value) || isSeq(value)) value.flow = true;
  return document.toString({ lineWidth: 0 });
}
