import { SetupError } from "../../core/model/errors.js";
import { compileSpec } from "../../compiler/compile.js";
import { formatDiagnostics } from "../../compiler/language/diagnostic.js";
import { Document, objectOf } from "./document.js";
import { listOperations, type Operation } from "./operations.js";
import { plan } from "./plan.js";
import { Resource } from "./resource.js";
import { routePath } from "./routes.js";
import { writeSpec, type Owner } from "./write.js";

export interface Unbound {
  readonly method: string;
  /** As the document writes it. */
  readonly path: string;
  readonly reason: string;
}

export interface Imported {
  /** The text of a spec that passes `check`. */
  readonly spec: string;
  readonly operations: number;
  readonly bound: number;
  readonly unbound: readonly Unbound[];
  /** What was wrong with the document, such as a reference that leads nowhere. */
  readonly warnings: readonly string[];
}

function findTwins(operations: readonly Operation[]): Map<Operation, string> {
  const [seen, twins] = [new Map<string, Operation>(), new Map<Operation, string>()];
  for (const operation of operations) {
    const key = `${operation.method} ${routePath(operation)
      .replace(/\{[^{}]*\}/g, "{}")
      .replace(/\/$/, "")}`;
    const first = seen.get(key);
    if (first === undefined) seen.set(key, operation);
    else twins.set(operation, `It has no route: its requests cannot be told from those for ${first.path}.`);
  }
  return twins;
}

/**
 * Makes a spec from the text of a Swagger 2.0, OpenAPI 3.0 or 3.1 document. It reads nothing else.
 *
 * @example
 * const { spec, unbound } = importOpenApi(text, "openapi.yaml");
 */
export function importOpenApi(text: string, file = "openapi.yaml"): Imported {
  const document = new Document(text, file);
  const operations = listOperations(document);
  if (operations.length === 0) {
    const hasWebhooks = Object.keys(objectOf(document.root.webhooks)).length > 0;
    const detail = hasWebhooks ? ' It has only "webhooks", which are requests that a service sends.' : "";
    const problem = `${file} has no operations under "paths", so there is nothing to import.${detail}`;
    throw new SetupError([...document.warnings, problem].join("\n"));
  }
  const reasons = findTwins(operations);
  const dropped = new Set<Owner>(reasons.keys());
  // Whatever does not pass `check` is demoted a step, until all that is left does.
  for (;;) {
    const planned = plan(operations, reasons);
    const lines = writeSpec({ document, operations, plan: planned, reasons, dropped });
    const spec = lines.toString();
    const errors = compileSpec(spec).diagnostics.filter(({ severity }) => severity === "error");
    if (errors.length === 0) {
      const unbound = operations.flatMap((operation) => {
        const reason = reasons.get(operation);
        return reason === undefined ? [] : [{ method: operation.method, path: operation.path, reason }];
      });
      return {
        spec,
        operations: operations.length,
        bound: planned.routes.size,
        unbound,
        warnings: [...document.warnings],
      };
    }
    const before = reasons.size + dropped.size;
    // A mistake in a resource shows in its routes and in those of its children too.
    const inResources = errors.filter(({ line }) => {
      const owner = lines.ownerOf(line);
      return owner instanceof Resource || (typeof owner === "string" && owner.startsWith("field "));
    });
    for (const { line, message } of inResources.length > 0 ? inResources : errors) {
      const owner = lines.ownerOf(line);
      if (owner instanceof Resource) {
        for (const { operation } of owner.uses)
          reasons.set(operation, `Its resource would not pass check: ${message}`);
      } else if (typeof owner === "string") {
        if (!dropped.has(owner))
          document.warnings.add(`The ${owner} could not be carried over as written: ${message}`);
        dropped.add(owner);
      } else if (owner !== undefined && planned.routes.has(owner)) {
        reasons.set(owner, `Its route would not pass check: ${message}`);
      } else if (owner !== undefined) {
        reasons.set(owner, `It has no route: ${message}`);
        dropped.add(owner);
      }
    }
    if (reasons.size + dropped.size === before)
      throw new SetupError(
        `${file} gives a spec that does not pass check:\n\n${formatDiagnostics(errors.slice(0, 5))}`,
      );
  }
}
