// The places where a spec declares a resource's operations, and the kind that each place gives.
import { z } from "zod";
import type { Path } from "../../core/model/json.js";
import {
  OPERATION_KINDS,
  STANDARD_KINDS,
  type Holding,
  type OperationKind,
} from "../../core/model/operation-kinds.js";
import { soleIdOf, type Operation, type Resource, type Usual } from "../../core/model/resource.js";
import { mayBeTrashed } from "../../core/model/trash.js";
import type { FieldSpec } from "../resources/field-schema.js";
import type { Context } from "../language/context.js";
import { description, keys } from "../language/words.js";
import { reportsSchema } from "../resources/reports.js";
import { behaviourKeys, type BehaviourSpec } from "./behaviour.js";
import { actionsSchema, type ActionSpec } from "./actions.js";
import { watchSchema, type WatchSpec } from "./watch.js";

const reading = z.union([z.boolean(), keys({ description })]).optional();
const writing = z.union([z.boolean(), keys(behaviourKeys)]).optional();
const standardKeys = Object.fromEntries<z.ZodType<boolean | BehaviourSpec | undefined>>(
  STANDARD_KINDS.map(({ kind, writes, help }) => [
    kind,
    (kind === "watch" ? watchSchema : writes ? writing : reading).describe(help),
  ]),
);

/** The keys of a resource that declare operations. */
export const operationKeys = {
  operations: keys(standardKeys)
    .optional()
    .describe("The standard operations. Transitions are declared under states."),
  actions: actionsSchema.optional().describe("Operations on one record that change no state, by name."),
  reports: reportsSchema.optional().describe("Totals of its records, by name."),
};

type Machines = Readonly<Record<string, { readonly transitions?: Record<string, BehaviourSpec> }>>;

/** No operation takes the name of one that a resource has by default, even where that is removed. */
const RESERVED = STANDARD_KINDS.filter(
  ({ givenTo }) => givenTo.includes("records") || givenTo.includes("several"),
).map(({ kind }) => kind);

/** The keys that only defaults/ can give an operation. */
export interface BuiltInKeys extends Usual, Pick<Operation, "realm" | "flow"> {
  /** In place of `serviceAction`, for one under `flows`. */
  readonly kind?: OperationKind;
  /** In place of `at` for a transition, where that is the time of its timer. */
  readonly servedAt?: string;
  /** Besides those of its kind. */
  readonly errors?: readonly string[];
  /** It exists only where the spec has this feature. */
  readonly needs?: string;
}

/** What those keys add to an operation. */
export function declareBuiltIn(
  { kind }: Pick<Operation, "kind">,
  { realm, flow, errors = [], servedAt, at = servedAt, route, only, unlessNamed, takesProfile }: BuiltInKeys,
): Partial<Operation> {
  return {
    realm,
    flow,
    errors: [...OPERATION_KINDS[kind].facts.errors, ...errors],
    usual: {
      at,
      route: realm === "open" ? { public: true, ...route } : route,
      only,
      unlessNamed,
      takesProfile,
    },
  };
}

interface Declaration {
  readonly name: string;
  readonly kind: OperationKind;
  readonly spec: ActionSpec & BuiltInKeys & WatchSpec;
  readonly at: Path;
}

const NEEDED: Readonly<Partial<Record<Holding, string>>> = {
  trash: '"trash"',
  restorable: '"trash", here or on a resource that this one cascades from',
  personal: 'a field that is "personal"',
};

function listHoldings(resource: Resource, specs: Readonly<Record<string, FieldSpec>> = {}): Holding[] {
  const holdings: Record<Holding, boolean> = {
    records: resource.historyOf === undefined,
    several: resource.historyOf === undefined && soleIdOf(resource) === undefined,
    history: resource.historyOf !== undefined,
    trash: resource.trash !== undefined,
    restorable: mayBeTrashed(resource),
    personal: resource.builtIn !== true && Object.values(specs).some(({ personal }) => personal === true),
  };
  return (Object.keys(holdings) as Holding[]).filter((holding) => holdings[holding]);
}

export function listDeclarations(
  { reporter }: Context,
  resource: Resource,
  written: z.output<z.ZodObject<typeof operationKeys>> & {
    flows?: Record<string, Declaration["spec"]>;
    fields?: Record<string, FieldSpec>;
  } = {},
  machines: Machines = {},
): Declaration[] {
  const holdings = listHoldings(resource, written.fields);
  const declarations = STANDARD_KINDS.flatMap(({ kind: name, givenTo }): Declaration[] => {
    const isGiven = givenTo.some((holding) => holdings.includes(holding));
    const spec = written.operations?.[name] ?? isGiven;
    const at = ["resources", resource.name, "operations", name];
    const needed = isGiven || spec === false ? undefined : givenTo.map((holding) => NEEDED[holding])[0];
    if (needed !== undefined)
      return reporter.report(at, "misplaced_key", `"${name}" needs ${needed}.`, { onKey: true }) ?? [];
    return spec === false ? [] : [{ name, kind: name, spec: spec === true ? {} : spec, at }];
  });
  const addNamed = (kind: OperationKind, within: Path, specs: Record<string, ActionSpec> = {}): void => {
    for (const [name, spec] of Object.entries(specs)) {
      const at = [...within, name];
      if ([...RESERVED, ...declarations.map((other) => other.name)].includes(name))
        reporter.report(at, "duplicate", `${resource.name} has an operation "${name}" already.`, {
          onKey: true,
        });
      else declarations.push({ name, kind, spec, at });
    }
  };
  for (const [field, { transitions }] of Object.entries(machines))
    addNamed("transition", ["states", resource.name, field, "transitions"], transitions);
  addNamed("action", ["resources", resource.name, "actions"], written.actions);
  const reports = Object.entries(written.reports ?? {}).map(
    ([name, report]) => [name, { description: report.description }] as const,
  );
  addNamed("report", ["resources", resource.name, "reports"], Object.fromEntries(reports));
  // Built-in operations that name no record.
  for (const [name, spec] of Object.entries(written.flows ?? {})) {
    const at = ["resources", resource.name, "flows", name];
    declarations.push({ name, kind: spec.kind ?? "serviceAction", spec: { ...spec, flow: true }, at });
  }
  return declarations;
}
