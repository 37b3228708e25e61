import type { Model } from "../../core/model/model.js";
import type { Version } from "../../core/model/versions.js";
import type { Components } from "./components.js";

/** One document in the making. */
export interface Context {
  readonly model: Model;
  readonly version: Version;
  readonly components: Components;
}
