// Runs a scenario of a file, and says where it went wrong.
import type { Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type { Coverage, PlaceOf } from "./coverage.js";
import type { Scenario, ScenarioFile, Spot } from "./format.js";
import { LocalStage } from "./local.js";
import { Player, type Outcome } from "./player.js";
import { RemoteStage, type Remote } from "./remote.js";
import type { Fault } from "./stage.js";

export interface Note extends Spot {
  readonly message: string;
}

export interface Result {
  readonly file: string;
  readonly name: string;
  readonly failures: readonly Note[];
  /** The steps that did not run, each with the reason. */
  readonly skipped: readonly Note[];
  /** How many did. */
  readonly ran: number;
  readonly seconds: number;
}

export interface Rehearsal {
  readonly model: Model;
  readonly placeOf: PlaceOf;
  readonly coverage: Coverage;
  /** The variables of the process. */
  readonly env: ScenarioFile["env"];
  readonly against?: Remote;
}

/** Where in the spec to look: at the expression that failed, or else at the destination or the operation. */
export function placeFault(model: Model, placeOf: PlaceOf, fault: Fault, { operation }: Outcome): string {
  const about = model.operations.get(fault.subject) ?? operation;
  const { emails, webhooks } = model.events;
  const list = emails.has(fault.subject)
    ? ["emails"]
    : webhooks.destinations.has(fault.subject)
      ? ["webhooks", "destinations"]
      : undefined;
  if (fault.kind === "delivery" && list !== undefined)
    return fault.place ?? placeOf(["events", ...list, fault.subject]);
  return fault.place ?? placeOf(about?.declaredAt ?? []);
}

export async function runScenario(
  rehearsal: Rehearsal,
  file: ScenarioFile,
  scenario: Scenario,
): Promise<Result> {
  const { model, placeOf, coverage, against } = rehearsal;
  const started = performance.now();
  const setting = { ...file, inherited: rehearsal.env };
  const stage = against ? new RemoteStage(model, setting, against) : await LocalStage.open(model, setting);
  const [failures, skipped]: [Note[], Note[]] = [[], []];
  /** Tells whether to go on. Against another service, every difference is worth finding. */
  const take = (outcome: Outcome, at: Path): boolean => {
    coverage.add(outcome);
    for (const fault of new Map(outcome.faults.map((one) => [one.message, one])).values())
      failures.push({
        ...file.locate(at),
        message: `${fault.message}\n  at ${placeFault(model, placeOf, fault, outcome)}`,
      });
    for (const { at: within, message } of outcome.mismatches)
      failures.push({ ...file.locate([...at, ...within]), message });
    if (outcome.skipped !== undefined) skipped.push({ ...file.locate(at), message: outcome.skipped });
    return outcome.ends !== true && (against !== undefined || failures.length === 0);
  };
  let ran = 0;
  try {
    const player = new Player(model, setting, stage);
    let goesOn = take(await player.begin(), []);
    for (const [step, at] of scenario.steps) {
      if (!goesOn && failures.length === 0) skipped.push({ ...file.locate(at), message: "" });
      if (!goesOn) continue;
      const outcome = await player.play(step);
      ran += Number(outcome.skipped === undefined);
      goesOn = take(outcome, at);
    }
  } finally {
    await stage.close();
  }
  return {
    file: file.file,
    name: scenario.name,
    failures,
    skipped,
    ran,
    seconds: (performance.now() - started) / 1000,
  };
}
