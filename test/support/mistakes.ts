import { compileSpec } from "../../src/index.js";

/** A spec's diagnostics, each as "LINE:COLUMN message hint". */
export function mistakesOf(spec: string, severity = "error", file = "service.yaml") {
  return compileSpec(spec, file)
    .diagnostics.filter((diagnostic) => diagnostic.severity === severity)
    .map(({ line, column, message, hint }) => `${line}:${column} ${message}${hint ? ` ${hint}` : ""}`);
}
