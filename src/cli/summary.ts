import { PARTS, type Model, type Part } from "../core/model/model.js";
import { formatDuration, formatSize } from "../core/values/units.js";

const WHEN_OPEN: Readonly<Record<Part, string>> = {
  service: "named after the file",
  resources: "none",
  states: "none",
  endpoints: "conventional routes",
  auth: "dev admits anyone; serve refuses to start",
  events: "none",
  errors: "problem details",
  limits: "body 1mb, nesting 64, time-out 30s, no rate limit",
  versions: "one version",
};

function some(names: readonly string[]): string {
  return names.length > 8
    ? `${names.slice(0, 8).join(", ")} and ${names.length - 8} more`
    : names.join(", ") || "none";
}

function describeParts(model: Model): Record<Part, string> {
  const resources = [...model.resources.values()].filter(({ builtIn }) => !builtIn);
  const { limits, auth } = model;
  return {
    service: model.service.name,
    resources: some(resources.map(({ name }) => name)),
    states: some(resources.flatMap(({ name, states }) => states.map(({ field }) => `${name}.${field}`))),
    endpoints: `${model.endpoints.routes.length + model.endpoints.plainRoutes.length} routes`,
    auth:
      auth.mode === "none"
        ? "none: anyone may do anything"
        : some(auth.schemes.map(({ name, type }) => `${name} (${type})`)),
    events: some([...model.events.types.keys()]),
    errors: some([...model.errors.codes.values()].filter(({ builtIn }) => !builtIn).map(({ name }) => name)),
    limits: `body ${formatSize(limits.body)}, time-out ${formatDuration(limits.timeout)}, rate limits: ${some(limits.rates.map(({ name }) => name))}`,
    versions: some([...model.versions.all.keys()]),
  };
}

/** The nine parts, a line each, and the routes if the spec did not write them itself. */
export function summarise(declared: ReadonlySet<Part>, model: Model | undefined): string {
  const details = model && describeParts(model);
  const lines = (Object.entries(PARTS) as [Part, string][]).map(([part, title]) => {
    const [state, detail] = declared.has(part)
      ? ["declared", details?.[part] ?? ""]
      : ["open", WHEN_OPEN[part]];
    return `${part.padEnd(10)} ${title.padEnd(27)} ${state.padEnd(9)} ${detail}`.trimEnd();
  });
  const routes = model?.endpoints.conventional === true ? model.endpoints.routes : [];
  const width = Math.max(0, ...routes.map(({ method, path }) => method.length + path.length + 1));
  const listed = routes.map(
    ({ method, path, operation, file }) =>
      `  ${`${method} ${path}`.padEnd(width)}  ${operation.id}${file ? `, the file ${file.name}` : ""}`,
  );
  const settings = [...(model?.settings?.declared.values() ?? [])].map(({ name, env, required, secret }) =>
    [`  ${env}: settings.${name}`, ...(required ? ["required"] : []), ...(secret ? ["secret"] : [])].join(
      ", ",
    ),
  );
  if (settings.length > 0) lines.push("", "Settings, from the environment:", ...settings);
  return [...lines, ...(routes.length === 0 ? [] : ["", "Conventional routes:", ...listed])].join("\n");
}
