import type { Route } from "../../core/model/endpoints.js";
import { VERSION_PARAMETER, type Step, type Version } from "../../core/model/versions.js";
import { routesOf } from "../../core/versions/view.js";
import { nameType } from "./fields.js";
import { blocks, bullets, code, series, table, type Block } from "./markdown.js";
import { DEFAULT, errorName, literal, rule, value, type Subject } from "./words.js";

function describeStep(owner: string, step: Step): Block {
  const name = (path: readonly string[]): string => code([owner, ...step.within, ...path].join("."));
  const field = name(step.path);
  switch (step.kind) {
    case "move":
      return `${field} is called ${name(step.to)}.`;
    case "drop":
      return !step.emptied && `There is no ${field}.`;
    case "extra":
      return `There is also ${field} (${nameType(step.type)})${step.value ? `, which is ${value(step.value)}` : ""}.`;
    case "otherwise":
      return `While ${field} is unset, it shows ${value(step.value)}.`;
    case "fill":
      return `A request may leave out ${field}, which is then ${value(step.value)}.`;
    case "values": {
      const renamed = [...step.down].filter(([newer, older]) => newer !== older);
      return (
        renamed.length > 0 &&
        `${field} shows ${series(renamed.map(([newer, older]) => `${literal(newer)} as ${literal(older)}`))}.`
      );
    }
    case "convert":
      return `${field} has the type ${nameType(step.older)}, and shows ${rule(step.down)}.`;
  }
}

function describeDifferences({ model }: Subject, version: Version): string {
  const addresses = (routes: readonly Route[]): string[] =>
    routes.map(({ method, path }) => `${method} ${path}`);
  const [own, current] = [addresses(routesOf(model, version)), addresses(model.endpoints.routes)];
  const differences = bullets(
    ...[...version.records, ...version.inputs, ...version.results].flatMap(([owner, { steps }]) =>
      steps.map((step) => describeStep(owner, step)),
    ),
    ...current.map((route) => !own.includes(route) && `There is no ${code(route)}.`),
    ...own.map((route) => !current.includes(route) && `There is also ${code(route)}.`),
    ...[...version.events].map(([type, name]) =>
      name === null ? `There is no event ${code(type)}.` : `The event ${code(type)} is called ${code(name)}.`,
    ),
    ...[...version.errors].map(
      ([name, error]) => `The error ${code(name)} is ${error.status} ${value(error.code)}.`,
    ),
  );
  return blocks(
    `### How ${code(version.name)} differs from ${code(model.versions.current.name)}`,
    differences || "It does not.",
  );
}

export function describeVersions(subject: Subject): Block[] {
  const { versions, endpoints } = subject.model;
  if (!versions.declared) return [`There is one version, and requests do not name it ${DEFAULT}.`];
  const inPath = endpoints.routes.some(({ path }) => path.includes(`{${VERSION_PARAMETER}}`));
  const places = [inPath && "its path", versions.header && `the header ${code(versions.header)}`].flatMap(
    (place) => place || [],
  );
  const refusal = errorName(subject, "unknown_version");
  const unknown = {
    refuse: refusal,
    default: "the version that it would get by naming none",
    current: "the current one",
    nearest: "the nearest older one",
  };
  const day = (time: number | undefined): Block =>
    time !== undefined && new Date(time).toISOString().replace("T00:00:00.000Z", "");
  const all = [...versions.all.values()];
  return [
    bullets(
      places.length > 0 && `A request names its version in ${series(places, "or")}.`,
      `One that names none gets ${versions.required ? refusal : `the version that its credentials are pinned to, or else ${code(versions.default.name)}`}.`,
      `One that names an unknown version gets ${unknown[versions.unknown]}${versions.unknown === "refuse" ? ` ${DEFAULT}` : ""}.`,
      all.some(({ sunset }) => sunset !== undefined) &&
        `From its sunset on, a version answers ${errorName(subject, "version_retired")}.`,
    ),
    table(
      ["Version", "Deprecated", "Sunset"],
      all.map((each) => [
        code(each.name) + (each === versions.current ? " (current)" : ""),
        day(each.deprecated),
        day(each.sunset),
      ]),
    ),
    ...all.filter((each) => each !== versions.current).map((each) => describeDifferences(subject, each)),
  ];
}
