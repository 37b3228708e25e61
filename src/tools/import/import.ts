import { SetupError } from "../../core/model/errors.js";
import { compileSpec } from "../../compiler/compile.js";
import { formatDiagnostics } from "../../compiler/language/diagnostic.js";
import { audit } from "./audit/operations.js";
import { CheckedTypes } from "./checked.js";
import type { Draft } from "./drafts.js";
import { Errors } from "./errors.js";
import { oneLine } from "./lines.js";
import { summarize, type Warning } from "./warnings.js";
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
  /** A line for each of `findings`, with its first places. */
  readonly warnings: readonly string[];
  /** What is wrong with the document, and all that it says and the spec does not serve. */
  readonly findings: readonly Warning[];
}

const MOST_COMMENTS = 50;

function findTwins(operations: readonly Operation[]): Map<Operation, string> {
  const [seen, twins] = [new Map<string, Operation>(), new Map<Operation, string>()];
  const hasQuery = ({ path }: Operation): number => Number(/[?#]/.test(path));
  for (const operation of operations.toSorted((a, b) => hasQuery(a) - hasQuery(b))) {
    const key = `${operation.method} ${routePath(operation)
      .replace(/\{[^{}]*\}/g, "{}")
      .replace(/\/$/, "")}`;
    const first = seen.get(key);
    if (first === undefined) seen.set(key, operation);
    else twins.set(operation, `It has no route: its requests cannot be told from those for ${first.path}.`);
  }
  return twins;
}

/** Lets any value do where the schema did not pass `check`. */
function loosen(draft: Draft): void {
  const { required, readOnly, writeOnly, hidden, shownAs, default: given } = draft.keys;
  const note = `its schema did not pass check, so any value will do${given === undefined ? "" : "; the default is a placeholder"}`;
  const inner = {
    items: undefined,
    values: undefined,
    fields: undefined,
    oneOf: undefined,
    named: undefined,
  };
  Object.assign(draft, inner, {
    keys: { type: "json", required, readOnly, writeOnly, hidden, shownAs, default: given },
    note,
  });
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
    throw new SetupError([...document.warnings.list(document.root).map(summarize), problem].join("\n"));
  }
  const reasons = findTwins(operations);
  const dropped = new Set<Owner>(reasons.keys());
  const types = new CheckedTypes();
  // Whatever does not pass `check` is demoted a step, until all that is left does.
  for (;;) {
    const planned = plan(operations, reasons, types);
    for (const { name, fields } of planned.resources)
      for (const [field, draft] of fields) if (dropped.has(`field ${name}.${field}`)) loosen(draft);
    const outcome = {
      document,
      operations,
      plan: planned,
      types,
      errors: new Errors(operations, [...planned.routes.values()]),
      reasons,
      dropped,
    };
    const lines = writeSpec(outcome);
    const spec = lines.toString();
    const errors = compileSpec(spec).diagnostics.filter(({ severity }) => severity === "error");
    if (errors.length === 0) {
      const unbound = operations.flatMap((operation) => {
        const reason = reasons.get(operation);
        return reason === undefined ? [] : [{ method: operation.method, path: operation.path, reason }];
      });
      audit(outcome);
      const findings = document.warnings.list(document.root);
      const warnings = findings.map(summarize);
      const comments = warnings.slice(0, MOST_COMMENTS).map((warning) => `# ${oneLine(warning)}\n`);
      return {
        spec:
          comments.length === 0
            ? spec
            : `${spec}\n# Warnings. \`import --json\` gives all, with every place.\n${comments.join("")}`,
        operations: operations.length,
        bound: planned.routes.size,
        unbound,
        warnings,
        findings,
      };
    }
    const before = reasons.size + dropped.size;
    // A mistake in a resource shows in its routes and in those of its children too.
    const inResources = errors.filter(({ line }) => {
      const owner = lines.ownerOf(line);
      return typeof owner === "string"
        ? owner.startsWith("field ")
        : owner !== undefined && !("method" in owner);
    });
    for (const { line, message } of inResources.length > 0 ? inResources : errors) {
      const owner = lines.ownerOf(line);
      if (owner instanceof Resource) {
        for (const { operation } of owner.uses)
          reasons.set(operation, `Its resource would not pass check: ${message}`);
      } else if (typeof owner === "string") {
        if (!dropped.has(owner))
          document.warnings.add(
            "document",
            `The ${owner} could not be carried over as written: ${message}`,
            document.root,
          );
        dropped.add(owner);
      } else if (owner !== undefined && "keys" in owner) {
        loosen(owner);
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
