import type { Path } from "../../core/model/json.js";
import type {
  Invariant,
  Operation,
  Resource,
  ResourceFacts,
  StateMachine,
} from "../../core/model/resource.js";
import type { Deployment, Setting } from "../../core/model/settings.js";
import type { Field, Template, UserFunction } from "../../core/model/value.js";
import type { Reporter } from "./reporter.js";

/** A resource while the parts that add to it are compiled. */
export interface DraftResource extends Resource {
  readonly fields: Map<string, Field>;
  readonly computed: Map<string, Field>;
  readonly keys: (readonly string[])[];
  readonly invariants: Invariant[];
  indexes?: readonly (readonly string[])[];
  ruled?: Set<string>;
  shape?: Template;
  readonly states: StateMachine[];
  readonly operations: Map<string, Operation>;
}

export interface BuiltInResource {
  readonly facts: ResourceFacts;
  /** The services that have it, in words that follow "a service that". */
  readonly onlyIn: string;
}

/** What the parts share while a spec is compiled. */
export interface Context {
  readonly reporter: Reporter;
  /** Every built-in resource, whether or not this service has it. */
  readonly builtIn: ReadonlyMap<string, BuiltInResource>;
  readonly resources: Map<string, DraftResource>;
  readonly operations: Map<string, Operation>;
  readonly functions: Map<string, UserFunction>;
  /** Absent if the spec declares none. */
  readonly settings?: {
    readonly declared: ReadonlyMap<string, Setting>;
    readonly deployment?: Deployment;
    readonly variables: Record<string, string>;
  };
  readonly roles: readonly string[];
  /** The names of all errors, built-in or declared. */
  readonly errors: readonly string[];
}

export function findResource(
  context: Context,
  name: string,
  at: Path,
  onKey = false,
): DraftResource | undefined {
  const { resources, reporter } = context;
  return resources.get(name) ?? reporter.reportUnknown(at, "resource", name, resources.keys(), onKey);
}

export function findOperation(context: Context, id: string, at: Path, onKey = false): Operation | undefined {
  const { operations, reporter } = context;
  const [resource = ""] = id.split(".");
  const absent = context.resources.has(resource) ? undefined : context.builtIn.get(resource);
  if (absent !== undefined)
    return reporter.report(at, "unknown_name", `"${id}" exists only in a service that ${absent.onlyIn}.`, {
      onKey,
    });
  return operations.get(id) ?? reporter.reportUnknown(at, "operation", id, operations.keys(), onKey);
}

/** The operations that `thing.pay` or `thing.*` stands for. */
export function findOperations(context: Context, pattern: string, at: Path, onKey = false): Operation[] {
  if (pattern.endsWith(".*")) {
    return [...(findResource(context, pattern.slice(0, -2), at, onKey)?.operations.values() ?? [])];
  }
  const operation = findOperation(context, pattern, at, onKey);
  return operation === undefined ? [] : [operation];
}

export function findField(
  context: Context,
  resource: Resource,
  name: string,
  at: Path,
  onKey = false,
): Field | undefined {
  const what = `field of ${resource.name} named`;
  return (
    resource.fields.get(name) ?? context.reporter.reportUnknown(at, what, name, resource.fields.keys(), onKey)
  );
}
