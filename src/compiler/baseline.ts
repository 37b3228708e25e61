import type { Model } from "../core/model/model.js";
import { compileSpec } from "./compile.js";
import { SpecError } from "./language/diagnostic.js";

const LEAST = `
ninefold: 1
resources: { thing: {} }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true } }
events: { types: { thing.created: thing.create } }
`;

/** A service with just enough in it for every default to show, to compare others with. */
export function loadBaseline(): Model {
  const { model, diagnostics } = compileSpec(LEAST);
  if (model === undefined) throw new SpecError(diagnostics);
  return model;
}
