import type { Model } from "../model/model.js";
import type { Version } from "../model/versions.js";
import type { Components } from "./components.js";

/** One document in the making. */
export interface Context {
  readonly model: Model;
  readonly version: Version;
  readonly components: Components;
}
