import type { Path } from "../../core/model/json.js";
import { BATCH } from "../../core/model/operations.js";
import { isInner } from "../../core/model/reach.js";
import type {
  Invariant,
  Operation,
  Resource,
  ResourceFacts,
  StateMachine,
} from "../../core/model/resource.js";
import type { Deployment, Setting } from "../../core/model/settings.js";
import type { Field, Kind, NamedType, Template, UserFunction } from "../../core/model/value.js";
import type { Reporter } from "./reporter.js";

/** A resource while the parts that add to it are compiled. */
export interface DraftResource extends Resource {
  readonly fields: Map<string, Field>;
  readonly computed: Map<string, Field>;
  readonly keys: (readonly string[])[];
  readonly invariants: Invariant[];
  indexes?: readonly (readonly string[])[];
  ruled?: Set<string>;
  foundBy?: readonly string[];
  mentions?: true;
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
  /** The built-in operations that need a feature which this service lacks, each with its `onlyIn`. */
  readonly lacking: ReadonlyMap<string, string>;
  readonly types: Map<string, NamedType>;
  /** The kinds of the types that the spec has, anywhere. */
  readonly kinds: Set<Kind>;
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

/** A scheme with a mistake may have lost the very key that would bring what is named. */
function reportAbsent(
  { reporter }: Context,
  name: string,
  { facts, onlyIn }: BuiltInResource,
  at: Path,
  onKey: boolean,
): undefined {
  if (facts.namesRoutes === true && reporter.failedAt(["auth", "schemes"])) return undefined;
  return reporter.report(at, "unknown_name", `"${name}" exists only in a service that ${onlyIn}.`, { onKey });
}

export function findResource(
  context: Context,
  name: string,
  at: Path,
  onKey = false,
): DraftResource | undefined {
  const { resources, reporter } = context;
  const [found, builtIn] = [resources.get(name), context.builtIn.get(name)];
  if (found !== undefined && !isInner(found)) return found;
  if (builtIn !== undefined && !isInner(builtIn.facts))
    return reportAbsent(context, name, builtIn, at, onKey);
  const known = [...resources.values()].filter((one) => !isInner(one)).map((one) => one.name);
  return reporter.reportUnknown(at, "resource", name, known, onKey);
}

export function findOperation(context: Context, id: string, at: Path, onKey = false): Operation | undefined {
  const { operations, reporter } = context;
  const [resource = ""] = id.split(".");
  const builtIn = context.builtIn.get(resource);
  if (builtIn !== undefined && id === resource && !isInner(builtIn.facts))
    return reporter.report(at, "unknown_name", `"${id}" is a resource, not an operation.`, {
      hint: `For all its operations, write "${id}.*".`,
      onKey,
    });
  const onlyIn = context.resources.has(resource) ? context.lacking.get(id) : builtIn?.onlyIn;
  if (builtIn !== undefined && onlyIn !== undefined)
    return reportAbsent(context, id, { ...builtIn, onlyIn }, at, onKey);
  const isRemoved =
    builtIn === undefined && context.resources.has(resource) && /\.(create|update|delete)$/.test(id);
  if (isRemoved && !operations.has(id))
    return reporter.report(at, "unknown_name", `There is no operation "${id}".`, {
      hint: `If you have removed it, and effects need it, give it false in "allow" instead.`,
      onKey,
    });
  return operations.get(id) ?? reporter.reportUnknown(at, "operation", id, operations.keys(), onKey);
}

/** The operations that `thing.pay` or `thing.*` stands for. */
export function findOperations(context: Context, pattern: string, at: Path, onKey = false): Operation[] {
  if (pattern === "$batch.*") return findOperations(context, BATCH, at, onKey);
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
