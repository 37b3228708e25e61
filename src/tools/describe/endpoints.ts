import { outlineEffect, type Effect } from "../../core/model/effects.js";
import { isPublic, isSigning, schemesOf } from "../../core/model/auth.js";
import {
  acknowledgementOf,
  entriesOf,
  gatherChoices,
  type Parameter,
  type PlainRoute,
  type Route,
} from "../../core/model/endpoints.js";
import { mustGet } from "../../core/model/model.js";
import { kindOf } from "../../core/model/operation-kinds.js";
import { heedsSession, isInternal } from "../../core/model/reach.js";
import { bodyPath } from "../../core/model/requests.js";
import {
  resourceOf,
  statesOf,
  type Operation,
  type Requirement,
  type State,
} from "../../core/model/resource.js";
import { lensOf } from "../../core/versions/lens.js";
import { eventTypesOf, resultOf, routesOf } from "../../core/versions/view.js";
import { transferOf } from "../../core/wire/files.js";
import { tellWaiting } from "../../core/wire/waits.js";
import { describeReply, findConventions, type Conventions } from "./conventions.js";
import { listAccepted, writeExample } from "./example.js";
import { describeField, flatten, nameType } from "./fields.js";
import { describeFiles, describeTransfer } from "./files.js";
import { describeList, OPERATORS, tabulateList } from "./lists.js";
import {
  blocks,
  bullets,
  code,
  codes,
  paragraphs,
  sentence,
  sentences,
  series,
  table,
  text,
  type Block,
} from "./markdown.js";
import { DEFAULT, duration, errorName, nounIn, rule, value, type Subject } from "./words.js";

function summarise(subject: Subject, route: Route): string {
  const { operation } = route;
  const [noun, transfer] = [
    nounIn(subject, operation.resource),
    transferOf(subject.model, route, subject.version),
  ];
  if (transfer?.way === "download") return `Downloads ${code(transfer.name)} of one ${noun}.`;
  return kindOf(operation).summarise(noun, code(operation.name));
}

function describeParameter({ name, in: where, field, equals, description }: Parameter): Block {
  const plain = where === "path" && equals === undefined && (field === undefined || field.join() === name);
  if (plain && description === undefined) return false;
  const use = equals
    ? ` must be ${value(equals.value)}`
    : field
      ? ` is the record's ${code(field.join("."))}`
      : " is required";
  return sentences(`${code(name)} in the ${where}${use}.`, sentence(description));
}

function describeInputs(subject: Subject, route: Route): Block[] {
  const { query } = route.request;
  const accepted = listAccepted(subject, route);
  const place = ({ field }: (typeof accepted)[number]): string =>
    bodyPath(route.request, field).join(".") || "(the whole body)";
  const [required, optional] = [true, false].map((needed) =>
    accepted.filter((input) => input.required === needed).map(place),
  );
  return [
    sentences(
      required?.length !== 0 && `Needs ${codes(required ?? [])}.`,
      optional?.length !== 0 && `May have ${codes(optional ?? [])}.`,
      accepted.length > 0 &&
        query !== false &&
        (route.file === undefined
          ? `${query === true ? "Inputs" : codes(query)} may also come in the query.`
          : "These come in the query."),
    ),
  ];
}

function describeRequirement(subject: Subject, { that, else: error, message }: Requirement): string {
  const words = message?.kind === "literal" && typeof message.value === "string" && text(message.value);
  return `Answers ${errorName(subject, error)} unless ${rule(that)}${words ? ` (“${words}”)` : ""}.`;
}

function describeEffect(effect: Effect): string {
  const { when } = effect;
  return `Also ${outlineEffect(effect).say({ code, rule })}${when ? `, if ${rule(when)}` : ""}.`;
}

function describeTarget({ model, version }: Subject, id: string): string {
  const { resource, transition } = mustGet(model.operations, id);
  if (transition === undefined) return "its state";
  const lens = lensOf(model, version, resource);
  const states = statesOf(transition.to).map((state) => lens.shownValue(transition.field, state) as State);
  return `${code(lens.nameOf(transition.field) ?? transition.field)} as ${codes(states, "or")}`;
}

export function describeBehaviour(subject: Subject, operation: Operation): Block[] {
  const { model, version } = subject;
  const lens = lensOf(model, version, operation.resource);
  const returns = resultOf(version, operation);
  const emitters = model.events.emittedBy.get(operation.id) ?? [];
  const emitted = [...eventTypesOf(model, version)].flatMap(([name, current]) =>
    emitters
      .filter(({ type }) => type === current)
      .map(({ when }) => code(name) + (when ? ` (if ${rule(when)})` : "")),
  );
  const resource = resourceOf(model.resources, operation);
  const set = [...operation.set].flatMap(([field, template]) => {
    const name = lens.nameOf(field);
    if (name === undefined || isInternal(resource, resource.fields.get(field))) return [];
    return template.kind === "literal" && template.value === null
      ? `Unsets ${code(name)}.`
      : `Sets ${code(name)} to ${value(template)}.`;
  });
  return [
    ...operation.require.map((requirement) => describeRequirement(subject, requirement)),
    ...set,
    ...(operation.triggers ?? []).map(
      ({ operation: next, when }) =>
        `Goes on to run ${code(next)}${when ? ` if ${rule(when)}` : operation.takes === "patch" ? ` if it is sent ${describeTarget(subject, next)}` : ""}.`,
    ),
    ...operation.effects.map(describeEffect),
    ...(operation.failures ?? []).map(
      ({ when, error }) =>
        `If ${rule(when)}, the change is kept but the answer is ${errorName(subject, error)}.`,
    ),
    operation.code &&
      `Runs code for up to ${duration(Math.min(operation.code.timeout, model.limits.timeout))}. If it fails, it may have done a part of its work: repeat it with the same idempotency key.`,
    operation.flow !== true &&
      returns &&
      `Its result is of the type ${nameType(returns.type)}${returns.computed ? `: ${value(returns.computed)}` : ""}.`,
    emitted.length > 0 && `Emits ${series(emitted)}.`,
  ];
}

function nameRoute({ method, path, entry }: Route | PlainRoute): string {
  return code(`${method} ${path}`) + (entry === undefined ? "" : `, entry ${entry.index + 1}`);
}

/** Which requests it takes, and from whom. */
function describeDoor({ model: { auth } }: Subject, route: Route | PlainRoute): Block[] {
  const { entry, when, schemes } = route;
  const left = (entry?.index ?? 0) > 0 ? "a request that no earlier entry has" : "a request";
  return [
    entry !== undefined && `Takes ${left}${when === undefined ? "" : `, if ${rule(when)}`}.`,
    route.public !== undefined && isPublic(auth, route) && "Needs no credentials.",
    route.operation !== undefined &&
      heedsSession(route.operation) &&
      "Someone who is logged in sends their session.",
    route.operation?.realm === "session" && "Needs a session, and no tenant.",
    schemes !== undefined && `Only credentials of ${codes(schemes, "or")} count.`,
    route.operation !== undefined &&
      route.operation.writes &&
      schemesOf(auth, route).some(isSigning) &&
      `A signed message that comes again gets ${describeReply(acknowledgementOf(route))}.`,
  ];
}

function describeRoute(subject: Subject, conventions: Conventions, route: Route): string {
  const { operation } = route;
  const heading = `### ${nameRoute(route)}`;
  const summary = paragraphs(route.description ?? operation.description) || summarise(subject, route);
  if (operation.output === "stream")
    return blocks(
      heading,
      summary,
      bullets(
        ...describeDoor(subject, route),
        ...route.parameters.map(describeParameter),
        tellWaiting(route, code),
      ),
      "The reply is `text/event-stream`. `Last-Event-ID` resumes after an event, and `type` filters.",
    );
  const lists = operation.takes === "filters";
  const { id } = resourceOf(subject.model.resources, operation);
  const isSole = (field: string): boolean => id.kind === "single" && field === id.field;
  // A redirect shows nothing of its result.
  const isShown = operation.flow !== true || route.reply.body !== undefined;
  const returned = isShown ? resultOf(subject.version, operation)?.type : undefined;
  const results = returned?.kind === "object" ? flatten(returned.fields) : [];
  const extras = listAccepted(subject, route).filter(({ extra }) => extra);
  const inputs = flatten(
    new Map(
      extras.map(({ field }) => [
        field.name,
        { ...field, name: bodyPath(route.request, field).join(".") || field.name },
      ]),
    ),
  );
  return blocks(
    heading,
    summary,
    bullets(
      ...describeDoor(subject, route),
      ...describeTransfer(subject, route),
      ...route.parameters.map(describeParameter),
      ...(lists ? describeList(subject, route) : describeInputs(subject, route)),
      ...[...route.selector.matches].map(
        ([field, match]) =>
          match.kind === "value" && !isSole(field) && `The record's ${code(field)} is ${value(match.value)}.`,
      ),
      route.selector.condition && `Only records count for which ${rule(route.selector.condition)}.`,
      route.list.fields && `${code(route.list.fields.name)} names what each record shows.`,
      ...[...route.input].map(([name, template]) => `Supplies ${code(name)} as ${value(template)}.`),
      ...describeBehaviour(subject, operation),
      tellWaiting(route, code),
      ...conventions.exceptionsOf(route),
      route.created &&
        `Where there is no such record, it creates one and answers ${describeReply(route.created)}.`,
    ),
    ...(lists ? tabulateList(subject, route) : []),
    table(
      ["Input", "Type", "Notes"],
      inputs.map(([name, field]) => [code(name), nameType(field.type), describeField(field)]),
    ),
    table(
      ["Result", "Type", "Notes"],
      results.map(([name, field]) => [code(name), nameType(field.type), describeField(field)]),
    ),
    writeExample(subject, route),
  );
}

function describePlainRoute(subject: Subject, route: PlainRoute): string {
  return blocks(
    `### ${nameRoute(route)}`,
    paragraphs(route.description),
    sentences(
      `Answers ${route.error === undefined ? describeReply(route.reply) : errorName(subject, route.error)}.`,
      ...describeDoor(subject, route),
      route.allow === false
        ? "Nobody may call it."
        : route.allow !== true && `Allowed if ${rule(route.allow)}.`,
    ),
  );
}

export function describeEndpoints(subject: Subject): Block[] {
  const { endpoints } = subject.model;
  const routes = routesOf(subject.model, subject.version);
  const all = gatherChoices([...routes, ...endpoints.plainRoutes]).flatMap(entriesOf);
  if (all.length === 0) return ["There are no routes."];
  const conventions = findConventions(subject);
  const filtered = routes.some(
    ({ operation, list }) => operation.target === "many" && list.fieldFilters !== undefined,
  );
  return [
    endpoints.conventional && `Each resource has the conventional routes ${DEFAULT}.`,
    table(
      ["Route", "Operation"],
      all.map((route) => [nameRoute(route), route.operation && code(route.operation.id)]),
    ),
    "Unless a route says otherwise:",
    conventions.common,
    describeFiles(subject),
    filtered &&
      `A filter is \`NAME=VALUE\` or \`NAME[OPERATOR]=VALUE\`. As far as the field's type allows, the operators are ${codes(Object.keys(OPERATORS))}.`,
    "In the examples, double braces stand for a value of yours, such as the id of a record. Their values fit each field, but take no account of rules or states.",
    all.some(({ when }) => when !== undefined) &&
      `Where a route has entries, a request that none of them takes gets ${errorName(subject, "not_found")}.`,
    ...all.map((route) =>
      route.operation === undefined
        ? describePlainRoute(subject, route)
        : describeRoute(subject, conventions, route),
    ),
  ];
}
