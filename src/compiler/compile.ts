import { basename, dirname, resolve } from "node:path";
import type { JsonObject, Path } from "../core/model/json.js";
import { PARTS, type Model, type Part } from "../core/model/model.js";
import { hasBuiltInName } from "../core/model/resource.js";
import type { Deployment } from "../core/model/settings.js";
import { compileAuth } from "./auth/auth.js";
import { withRoutes } from "./auth/routes.js";
import { BUILT_IN } from "./built-in.js";
import { createOpener, type CodeUse, type OpenCode } from "./code/open.js";
import { declareBatch, namesOperation } from "./service/batch.js";
import { compileReports } from "./resources/reports.js";
import { compileCode, declareCode } from "./service/code.js";
import { declareTypes } from "./service/types.js";
import { declareSettings } from "./service/settings.js";
import type { Context } from "./language/context.js";
import { checkAccountUses } from "./auth/account-uses.js";
import { listLacking, loadDefaults, selectDefaults, withDefaults } from "./defaults.js";
import { applySettings } from "./deployment.js";
import { SpecError, type Diagnostic } from "./language/diagnostic.js";
import { compileEndpoints } from "./endpoints/endpoints.js";
import { compileErrors } from "./errors/errors.js";
import { compileEvents, declareEventOperations } from "./events/events.js";
import { checkIdleKeys } from "./endpoints/idle-keys.js";
import { compileLimits } from "./limits/limits.js";
import { compileOperations } from "./service/operations.js";
import type { RecipeSpec } from "./language/recipes.js";
import { Reporter } from "./language/reporter.js";
import { compileIndexes } from "./resources/indexes.js";
import { completePersonal } from "./resources/personal.js";
import { addTimeFields, declareResources } from "./resources/resources.js";
import { addTrashFields } from "./resources/trash.js";
import { specSchema, type Spec } from "./schema.js";
import { checkShape } from "./language/shape.js";
import { SpecSource } from "./language/include.js";
import type { Source } from "./language/source.js";
import { declareStateFields } from "./states/states.js";
import { checkUnevaluated } from "./language/unevaluated.js";
import { checkReportVersions } from "./versions/reports.js";
import { compileVersions } from "./versions/versions.js";
import { checkWidths } from "./resources/width.js";
import { checkWireNames } from "./endpoints/wire-names.js";
import { checkWireReads } from "./endpoints/wire-reads.js";
import { given } from "./language/words.js";

export interface Compilation {
  /** Absent if any diagnostic is an error. */
  readonly model?: Model;
  /** The parts that the spec wrote. Absent if its text could not be parsed. */
  readonly declared?: ReadonlySet<Part>;
  /** By file, in the order that they are included, and then by place. */
  readonly diagnostics: readonly Diagnostic[];
  /** The files that decide the outcome: those that were read or looked for, and any that a pattern finds by now. */
  readonly listFiles: () => string[];
  /** `FILE:LINE:COLUMN` of a key, or of the nearest one that the spec has. */
  readonly placeOf: (path: Path) => string;
}

export interface CompileOptions {
  /** Accepts a spec without resources, which can be described but not served. */
  readonly allowEmpty?: boolean;
  /** What is done with the spec's code file. Default `run`, without which the model cannot be served. */
  readonly code?: CodeUse;
}

const FIRST_RESOURCE = `Write "resources" first; the other eight parts have defaults. For example:

  ninefold: 1
  resources:
    note:
      fields:
        text: { type: string, required: true }
`;

function checkBasics(
  spec: Spec,
  source: Source,
  reporter: Reporter,
  written: ReadonlySet<string>,
  allowEmpty: boolean,
): void {
  if (written.size > 0 && !written.has("ninefold")) {
    reporter.report([], "missing_key", "The spec does not say which format it is in.", {
      hint: 'Start it with "ninefold: 1".',
    });
  }
  for (const name of Object.keys(spec.resources ?? {}).filter(hasBuiltInName)) {
    reporter.report(
      ["resources", name],
      "reserved_name",
      'Names that start with "$" are for built-in resources.',
      {
        onKey: true,
      },
    );
    delete spec.resources?.[name];
  }
  if (
    !allowEmpty &&
    Object.keys({ ...spec.resources, ...spec.service?.actions }).length === 0 &&
    !reporter.failed
  ) {
    const where = /\.(md|markdown)$/i.test(source.file)
      ? "In Markdown, the spec is its yaml code blocks. "
      : "";
    reporter.report(["resources"], "missing_key", "There is nothing to serve: no resource is declared.", {
      hint: where + FIRST_RESOURCE,
    });
  }
}

function nameAfter(file: string): string {
  const name = basename(file).replace(/\.[^.]*$/, "");
  return name === "" ? basename(dirname(resolve(file))) : name;
}

/** A spec whose shape has been checked, which can be compiled once for each deployment. */
interface Checked {
  readonly spec: Spec;
  readonly source: Source;
  readonly declared: ReadonlySet<Part>;
  readonly openCode: OpenCode;
}

/** Throws what is wrong with the spec only now that its settings have values. */
function compileFor(checked: Checked, deployment: Deployment): Model {
  const { diagnostics } = checked.source;
  const earlier = diagnostics.length;
  const model = compileParts(checked, new Reporter(checked.source), deployment);
  const mistakes = diagnostics.splice(earlier).filter(({ severity }) => severity === "error");
  if (mistakes.length > 0) throw new SpecError(mistakes);
  return model;
}

function compileParts(checked: Checked, reporter: Reporter, deployment?: Deployment): Model {
  const {
    source: { file },
    declared,
    openCode,
  } = checked;
  // `applySettings` writes into it.
  const spec = withDefaults(checked.spec.service?.settings ? structuredClone(checked.spec) : checked.spec);
  const bare: Context = {
    reporter,
    builtIn: BUILT_IN,
    lacking: listLacking(checked.spec),
    types: new Map(),
    kinds: new Set(),
    resources: new Map(),
    operations: new Map(),
    functions: new Map(),
    roles: (typeof spec.auth === "object" && spec.auth?.roles) || [],
    errors: Object.keys(spec.errors?.codes ?? {}),
  };
  const [resources, states] = [spec.resources ?? {}, spec.states ?? {}];
  const {
    code: codeSpec,
    settings: settingSpecs = {},
    records,
    actions,
    types,
    ...service
  } = spec.service ?? {};
  declareTypes(bare, types);
  const settings =
    Object.keys(settingSpecs).length === 0
      ? undefined
      : { declared: declareSettings(bare, settingSpecs), deployment, variables: {} };
  const context = { ...bare, settings };
  const code = declareCode(context, codeSpec, file, openCode);
  applySettings(context, spec);
  declareResources(context, resources, records);
  declareStateFields(context, states);
  addTimeFields(context);
  addTrashFields(context);
  checkWidths(context);
  compileOperations(context, resources, states, records, actions);
  compileReports(context, resources);
  declareBatch(context, spec);
  declareEventOperations(context, spec.events, (name) => namesOperation(spec, name));
  const standard = loadDefaults().events?.webhooks?.signature as RecipeSpec;
  const rules = compileAuth(context, spec.auth ?? undefined, standard);
  compileIndexes(context, resources, rules);
  completePersonal(context);
  const hasEvents = Object.keys(spec.events?.types ?? {}).length > 0;
  const endpoints = compileEndpoints(context, given(spec.endpoints ?? undefined), resources, hasEvents);
  const auth = withRoutes(context, rules, endpoints);
  const parts = {
    endpoints,
    auth,
    events: compileEvents(context, given(spec.events ?? undefined), auth),
    errors: compileErrors(
      context,
      given(spec.errors ?? undefined),
      given(selectDefaults(checked.spec).errors ?? undefined),
    ),
    limits: compileLimits(context, given(spec.limits ?? undefined)),
  };
  return Object.freeze({
    file,
    declared,
    service: { ...service, name: service.name ?? nameAfter(file) },
    types: context.types,
    resources: context.resources,
    operations: context.operations,
    ...parts,
    versions: compileVersions(context, spec.versions ?? undefined, parts),
    code: compileCode(context, code, parts),
    exact: context.kinds.has("int64"),
    settings: settings && { ...settings, compileFor: (own: Deployment): Model => compileFor(checked, own) },
  });
}

/**
 * Checks a spec's text. `file` names it in diagnostics, and its ending says whether it is Markdown.
 * The files that it includes are read from beside `file`.
 *
 * @example
 * const { model, diagnostics } = compileSpec(text, "service.yaml");
 */
export function compileSpec(
  text: string,
  file = "service.yaml",
  { allowEmpty = false, code = "run" }: CompileOptions = {},
): Compilation {
  const source = new SpecSource(file, text);
  const conclude = (): Compilation => ({
    diagnostics: source.listInOrder(),
    listFiles: () => source.listFiles(),
    placeOf: (path) => source.placeOf(source.locate(path, true)),
  });
  const { data } = source;
  if (data === undefined) return conclude();
  const written = new Set(Object.keys(data).filter((key) => data[key] !== null));
  const declared = new Set((Object.keys(PARTS) as Part[]).filter((part) => written.has(part)));
  const reporter = new Reporter(source);
  if (written.has("openapi") || written.has("swagger")) {
    reporter.report([], "not_a_spec", "This is an OpenAPI document, not a spec.", {
      hint: 'A spec starts with "ninefold: 1".',
    });
    return conclude();
  }
  const spec = checkShape(specSchema, data, reporter);
  checkBasics(spec, source, reporter, written, allowEmpty);
  const model = compileParts({ spec, source, declared, openCode: createOpener(code) }, reporter);
  if (!reporter.failed) checkAccountUses(reporter, spec, model);
  if (!reporter.failed) checkReportVersions(reporter, model);
  // These only warn, and would say much that is untrue of a model with holes.
  if (!reporter.failed) {
    checkUnevaluated(reporter, specSchema, spec as JsonObject);
    checkIdleKeys(reporter, spec, model);
    checkWireReads(reporter, model);
    checkWireNames(reporter, model);
  }
  return { model: reporter.failed ? undefined : model, declared, ...conclude() };
}
