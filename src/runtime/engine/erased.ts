import { isPersonal, toMention } from "../../core/model/personal.js";
import type { Resource } from "../../core/model/resource.js";
import type { Id } from "../../core/model/value.js";

/** A record whose personal values are to leave all copies. */
export interface Erased {
  readonly resource: Resource;
  readonly id: Id;
  /** A deletion lets its deliveries go out first. An erasure does not wait. */
  readonly patient: boolean;
}

/** It passes over a record that has nothing personal. */
export function noteErased(erased: Map<string, Erased>, { resource, id, patient }: Erased): void {
  if (!isPersonal(resource)) return;
  const mention = toMention(resource.name, id);
  erased.set(mention, { resource, id, patient: patient && erased.get(mention)?.patient !== false });
}
