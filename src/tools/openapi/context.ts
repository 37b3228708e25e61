import type { Model } from "../../core/model/model.js";
import { hasNamesake } from "../../core/model/reach.js";
import { wordOf } from "../../core/model/resource.js";
import type { Version } from "../../core/model/versions.js";
import type { Components } from "./components.js";

/** One document in the making. */
export interface Context {
  readonly model: Model;
  readonly version: Version;
  readonly components: Components;
}

/** What names are made of for a resource, given its `word`. Beside the spec's own `member`, `$member` is `auth_member`. */
export function wordFor({ model }: Context, resource: string, word: string = wordOf(resource)): string {
  return hasNamesake(model.resources, resource) ? `auth_${word}` : word;
}
