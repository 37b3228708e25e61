// Finds the operation for a purpose, and stands a bare one in where a spec has removed it.
import { outlineEffect } from "./effects.js";
import { OPERATION_KINDS, type OperationKind } from "./operation-kinds.js";
import { SERVICE, type Operation, type Resource } from "./resource.js";
import { ANY_JSON, arrayOf, BOOLEAN, INTEGER, objectOf, STRING, type Field } from "./value.js";
import { RESULT } from "./versions.js";

/** It has no record either, and is no action: only a request can run it. */
export const BATCH = "$batch.run";
/** The header that says which request ended an atomic batch. */
export const FAILED_REQUEST = "failed-request";

export function listServiceActions(operations: ReadonlyMap<string, Operation>): Operation[] {
  return [...operations.values()].filter(({ id, resource }) => resource === SERVICE.name && id !== BATCH);
}

export function listReports({ operations }: Resource): Operation[] {
  return [...operations.values()].filter(({ report }) => report !== undefined);
}

const DISCLOSURE: Field = {
  name: RESULT,
  role: "data",
  required: true,
  type: objectOf({
    records: arrayOf(
      objectOf({
        resource: STRING,
        record: ANY_JSON,
        hidden: ANY_JSON,
        history: arrayOf(ANY_JSON),
        events: arrayOf(ANY_JSON),
      }),
    ),
  }),
};

const RECOVERY: Field = {
  name: RESULT,
  role: "data",
  required: true,
  type: objectOf({ was_disabled: BOOLEAN, deliveries: arrayOf(STRING), remaining: INTEGER }),
};

/** An operation that does what its kind does, and no more. */
export function bareOperation(resource: string, kind: OperationKind, name: string = kind): Operation {
  const rules = { input: new Map(), require: [], set: new Map(), effects: [] };
  const declaredAt = ["resources", resource, "operations", name];
  return {
    id: resource === SERVICE.name ? name : `${resource}.${name}`,
    resource,
    name,
    kind,
    declaredAt,
    ...OPERATION_KINDS[kind].facts,
    ...(kind === "disclose" && { returns: DISCLOSURE }),
    ...(kind === "recover" && { returns: RECOVERY }),
    ...rules,
  };
}

/** A resource's standard operation, or a bare one where the spec removed it or has its own of that name. */
export function standardOperation({ name, operations }: Resource, kind: OperationKind): Operation {
  const operation = operations.get(kind);
  return operation?.kind === kind ? operation : bareOperation(name, kind);
}

/** How a subscription is recovered, even if the spec gives no caller that. */
export function recoveryOf({ name, operations }: Resource): Operation {
  return [...operations.values()].find(({ kind }) => kind === "recover") ?? bareOperation(name, "recover");
}

/** The operation that makes a resource's records, unless the spec removed it. */
export function creatorOf({ operations }: Resource): Operation | undefined {
  return operations.get("create");
}

/** The same for editing them. */
export function editorOf({ operations }: Resource): Operation | undefined {
  return operations.get("update");
}

/** How its records are made, even if no caller can ask for that. */
export function creationOf(resource: Resource): Operation {
  return standardOperation(resource, "create");
}

/** The operation whose rule decides which records a caller can see, even if the spec removed it. */
export function viewingOf(resource: Resource): Operation {
  return standardOperation(resource, "get");
}

/** How its records are listed, likewise. */
export function listingOf(resource: Resource): Operation {
  return standardOperation(resource, "list");
}

export function viewingIdOf(resource: string): string {
  return `${resource}.get`;
}

/** What runs on a record when the one that its ref points to is deleted. */
export function cascadeOf(resource: Resource, onDelete: "cascade" | "unset"): Operation {
  return standardOperation(resource, onDelete === "cascade" ? "delete" : "update");
}

/** The ids of the operations that its effects and triggers may run. */
export function listRunAfter({ effects, triggers = [] }: Operation): string[] {
  return [
    ...effects.flatMap((effect) => outlineEffect(effect).runs),
    ...triggers.map(({ operation }) => operation),
  ];
}
