import type { Invariant, Resource } from "../model/resource.js";
import type { Field, Template } from "../model/value.js";

/** The parts of a resource that are filled in as it is compiled. */
export interface Draft {
  readonly computed: Map<string, Field>;
  readonly keys: (readonly string[])[];
  readonly invariants: Invariant[];
  shape?: Template;
}

/** A resource of the context, which `declareResources` made with these parts open. */
export function draftOf(resource: Resource): Draft {
  return resource as unknown as Draft;
}
