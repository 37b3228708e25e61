import { Refusal, refuseInput, type Violation } from "../model/errors.js";
import type { Json } from "../model/json.js";
import { mustGet } from "../model/model.js";
import { hasTarget, type Operation, type StoredRecord } from "../model/resource.js";
import type { Values } from "../model/value.js";
import { applyStep } from "./apply.js";
import { readInput } from "./input.js";
import { locate } from "./read.js";
import type { Work } from "./work.js";

/** A request for an operation on one record, free of any wire format. */
export interface Command {
  readonly operation: Operation;
  /** Field values that identify the record. Empty for `create`. */
  readonly key: Values;
  /** In the current version's shape. */
  readonly body: Json;
  /** The record must be at one of these revisions. */
  readonly revisions?: readonly number[];
  /** What was found wrong with the body on its way here; reported with the rest. */
  readonly violations?: readonly Violation[];
}

/** Runs any operation but `list` for the work's caller, in the order that decides which refusal they get. */
export async function runCommand(work: Work, command: Command): Promise<StoredRecord> {
  const { operation } = command;
  const resource = mustGet(work.model.resources, operation.resource);
  const target = hasTarget(operation) ? await locate(work, resource, command.key) : undefined;
  if (target !== undefined && command.revisions?.includes(target.revision) === false) {
    throw new Refusal("precondition_failed", `The ${resource.name} has changed since it was read.`, {
      resource: resource.name,
    });
  }
  if (target !== undefined && operation.kind === "get") return target;
  const violations = [...(command.violations ?? [])];
  const input = await readInput(work, resource, operation, command.body, target?.values, violations);
  if (violations.length > 0) throw refuseInput(violations, resource.name);
  return applyStep(work, { operation, target, ...input, depth: 0 });
}
