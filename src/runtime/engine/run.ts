import { refuseInput, type Violation } from "../../core/model/errors.js";
import type { Json } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import type { Operation, Resource, StoredRecord } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { checkCaller } from "./access.js";
import { applyStep } from "./apply.js";
import { readInput } from "./input.js";
import { locate } from "./read.js";
import type { Updating } from "./replacement.js";
import { checkRevision, type Preconditions } from "./revisions.js";
import type { Work } from "./work.js";

/** A request for an operation on one record, free of any wire format. */
export interface Command extends Preconditions, Updating {
  readonly operation: Operation;
  /** Field values that identify the record. Empty for `create`. */
  readonly key: Values;
  /** In the current version's shape. */
  readonly body: Json;
  /** On `create`, field values that the path supplies, such as the parent. A ref to nothing is `not_found`. */
  readonly fixed?: Values;
  /** What was found wrong with the body on its way here; reported with the rest. */
  readonly violations?: readonly Violation[];
}

async function checkFixed(work: Work, resource: Resource, fixed: Values): Promise<void> {
  for (const [name, value] of Object.entries(fixed)) {
    const { type } = mustGet(resource.fields, name);
    if (type.kind !== "ref") continue;
    const parent = mustGet(work.model.resources, type.to);
    await locate(work, parent, { [parent.id.field]: value });
  }
}

/** Runs any operation but `list` for the work's caller, in the order that decides which refusal they get. */
export async function runCommand(work: Work, command: Command): Promise<StoredRecord> {
  const { operation } = command;
  const resource = mustGet(work.model.resources, operation.resource);
  const create =
    command.replace === true && resource.id.kind === "client" ? resource.operations.get("create") : undefined;
  const id = command.key[resource.id.field] as Id | undefined;
  if (
    create !== undefined &&
    id !== undefined &&
    command.revisions === undefined &&
    (await work.records.get(resource, id)) === undefined
  ) {
    checkCaller(work.model, work.actor, create, work.now);
    work.created = true;
    return runCommand(work, {
      ...command,
      operation: create,
      key: {},
      fixed: { ...command.fixed, ...command.key },
      replace: false,
    });
  }
  const target = operation.target === "one" ? await locate(work, resource, command.key) : undefined;
  if (target !== undefined) checkRevision(resource, target, command);
  if (target !== undefined && operation.kind === "get") return target;
  const violations = command.violations?.slice() ?? [];
  if (command.fixed !== undefined) await checkFixed(work, resource, command.fixed);
  const input = await readInput(work, resource, command, target?.values, violations);
  if (violations.length > 0) throw refuseInput(violations, resource.name);
  const { fields, extra, guessed } = input;
  return await applyStep(work, { operation, target, fields, extra, guessed, depth: 0 });
}
