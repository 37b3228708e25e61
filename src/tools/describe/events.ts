import { listEmitters, shapeOf, type EventShape, type Events } from "../../core/model/events.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { eventTypesOf } from "../../core/versions/view.js";
import { blocks, bullets, code, codes, sentences, series, table, type Block } from "./markdown.js";
import { duration, headerTable, marked, noun, rule, shape, stated, type Subject } from "./words.js";

function shapesOf({ events, operations }: Model, type: string): EventShape[] {
  return mustGet(events.types, type).map((id) => shapeOf(events, type, mustGet(operations, id).resource));
}

/** Says something once if it holds for every type, and else once for each group of types. */
function describeByType(
  { model, version, baseline }: Subject,
  say: (shape: EventShape, events: Events) => string,
): string[] {
  const groups = new Map<string, string[]>();
  for (const [name, type] of eventTypesOf(model, version))
    for (const said of shapesOf(model, type).map((each) => say(each, model.events)))
      groups.set(said, [...(groups.get(said) ?? []), name]);
  const [usual] = [...baseline.events.shapes.values()].map((each) => say(each, baseline.events));
  return [...groups].map(
    ([said, types]) => said && blocks(groups.size > 1 && `**${codes(types)}**`, marked(said, usual)),
  );
}

function describeSignature({ signed, headers }: EventShape, { webhooks: { signature } }: Events): string {
  const sent = headers.size > 0 && headerTable(headers);
  if (signature === undefined || signed === undefined) return blocks("Webhooks are not signed.", sent);
  const { strip, decode } = signature.key;
  const key = `the secret${strip === "" ? "" : ` without its ${code(strip)}`}${decode === "utf8" ? "" : `, decoded from ${decode}`}`;
  return blocks(
    `A signature is the HMAC-${signature.hash.toUpperCase()} of ${rule(signed)}, in ${signature.encoding}. Its key is ${key}.`,
    sent,
  );
}

function describeRetries(retries: readonly number[]): string {
  return retries.length === 0
    ? "A failed delivery is not tried again."
    : `A failed delivery is tried again after ${series(retries.map(duration))}.`;
}

function describeDelivery(subject: Subject): string {
  const { subscriptions, destinations, batch } = subject.model.events.webhooks;
  return bullets(
    subscriptions &&
      `To subscribe, create a ${noun(subscriptions.resource)} record with the address in ${code(subscriptions.url)}${subscriptions.types === undefined ? "" : ` and the types in ${code(subscriptions.types)}`}.`,
    destinations.size > 0 &&
      `The service also sends events to its own destinations: ${codes(destinations.keys())}.`,
    ...[...destinations.values()].map(
      ({ name, retries }) => retries && `For ${code(name)}: ${describeRetries(retries)}`,
    ),
    ...[...destinations.values()].map(
      ({ name, secret }) =>
        secret?.from === "record" && `For ${code(name)}, the secret is one that a record holds.`,
    ),
    batch > 1 && `One webhook has up to ${batch} events.`,
    "Delivery is at least once and in no fixed order. Only a 2xx answer counts.",
    stated(
      subject,
      ({ events: { webhooks } }) =>
        `Each event is a POST of ${webhooks.format === "json" ? "JSON" : "a form"}.`,
    ),
    stated(subject, ({ events: { webhooks } }) => `A receiver has ${duration(webhooks.timeout)} to answer.`),
    stated(subject, ({ events: { webhooks } }) => describeRetries(webhooks.retries)),
    stated(
      subject,
      ({
        events: {
          webhooks: { subscriptions: own },
        },
      }) =>
        own?.enabled &&
        own.disableAfter !== Infinity &&
        `A subscription is turned off when it answers 410, or fails for ${duration(own.disableAfter)}.`,
    ),
    stated(
      subject,
      ({
        events: {
          webhooks: { subscriptions: own },
        },
      }) => own?.secret && own.overlap > 0 && `A replaced secret still signs for ${duration(own.overlap)}.`,
    ),
  );
}

export function describeEvents(subject: Subject): Block[] {
  const { model, version } = subject;
  const { events } = model;
  const rows = [...eventTypesOf(model, version)].map(([name, type]) => {
    const ids = mustGet(events.types, type);
    const emitters = listEmitters(events, type);
    const emails = emitters.flatMap(({ targets }) =>
      targets.filter(({ kind }) => kind === "email").map((target) => target.name),
    );
    const { when, retries } = emitters[0] ?? {};
    return [
      code(name),
      codes(ids, "or"),
      sentences(
        when && `Only if ${rule(when)}.`,
        emails.length > 0 && `Sends the email ${codes(emails)}.`,
        retries && describeRetries(retries),
      ),
    ];
  });
  if (rows.length === 0) return ["The service emits no events."];
  const sends = events.webhooks.subscriptions !== undefined || events.webhooks.destinations.size > 0;
  return [
    table(["Type", "Emitted by", "Notes"], rows),
    ...describeByType(subject, ({ body }) => `An event has this body:\n\n${shape(body)}`),
    stated(
      subject,
      ({ events: { keep } }) =>
        `Events are kept ${keep.events === Infinity ? "for ever" : `for ${duration(keep.events)}`}.`,
    ),
    ...(sends
      ? [
          "### Webhooks",
          describeDelivery(subject),
          ...describeByType(subject, ({ sent }) =>
            sent
              ? `A webhook has this body, where \`events\` lists the bodies of its events:\n\n${shape(sent)}`
              : "",
          ),
          ...describeByType(subject, describeSignature),
        ]
      : []),
  ];
}
