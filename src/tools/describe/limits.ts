import { ACCOUNT } from "../../core/model/accounts.js";
import { keepsFiles } from "../../core/model/files.js";
import type { Model } from "../../core/model/model.js";
import { formatSize } from "../../core/values/units.js";
import { bullets, code, codes, series, table, type Block } from "./markdown.js";
import { duration, errorName, stated, type Subject } from "./words.js";

const SHARED_BY = {
  caller: "each caller",
  tenant: "each tenant",
  address: "each address",
  service: "all callers together",
};

function size(bytes: number): string {
  return formatSize(bytes).replace(/\D+/, (unit) => ` ${unit.toUpperCase()}`);
}

function count(number: number): string {
  return number.toLocaleString("en-US");
}

function describeKey({ limits: { idempotency }, operations }: Model): string {
  const { header, field, query } = idempotency;
  const places = [
    header && `the header ${code(header)}`,
    field && `${code(field)} in the body`,
    query && `${code(query)} in the query`,
  ].flatMap((place) => place || []);
  const left = [...operations.values()].filter(({ id, writes }) => writes && !idempotency.operations.has(id));
  const all = left.every(({ resource }) => resource === ACCOUNT);
  const write = left.length === 0 ? "A write" : `A write, other than an operation of ${code(ACCOUNT)},`;
  return `${all ? write : `A request to ${codes(idempotency.operations, "or")}`} runs only once for each key in ${series(places, "or")}.`;
}

function describeIdempotency(subject: Subject): string {
  const { operations, required } = subject.model.limits.idempotency;
  if (operations.size === 0) return "No operation takes an idempotency key.";
  return bullets(
    stated(subject, describeKey),
    required.size > 0 &&
      (required.size === operations.size
        ? "The key is required."
        : `The key is required for ${codes(required)}.`),
    stated(
      subject,
      ({
        limits: {
          idempotency: { maxLength, by, keep },
        },
      }) =>
        `A key has at most ${maxLength} characters, belongs to one ${by}, and is remembered for ${duration(keep)}.`,
    ),
    stated(
      subject,
      ({
        limits: {
          idempotency: { repeat, status, headers },
        },
      }) =>
        repeat === "refuse"
          ? `The same request again gets ${code("idempotency_repeated")}.`
          : `The same request again gets the first reply${status === undefined ? "" : ` under the status ${status}`}${headers.size === 0 ? "" : `, with ${codes(headers.keys())}`}.`,
    ),
    stated(
      subject,
      ({
        limits: {
          idempotency: { mismatch },
        },
      }) =>
        `Another request with the same key gets ${mismatch === "refuse" ? code("idempotency_mismatch") : "the first reply"}.`,
    ),
  );
}

export function describeLimits(subject: Subject): Block[] {
  const { rates } = subject.model.limits;
  const rows = rates.map(({ name, requests, per, by, operations, headers, else: error }) => [
    code(name),
    `${count(requests)} in ${duration(per)}`,
    SHARED_BY[by],
    operations === undefined ? "every request" : codes(operations),
    errorName(subject, error ?? "rate_limited"),
    headers && codes(headers.keys()),
  ]);
  return [
    bullets(
      stated(subject, ({ limits }) => `A request's body may have ${size(limits.body)}.`),
      stated(subject, ({ limits }) => `It may nest ${limits.nesting} levels deep.`),
      stated(
        subject,
        ({ limits }) =>
          `A record may have ${size(limits.record)}, and a reply ${size(limits.reply)}. A page may end early to stay within that.`,
      ),
      stated(subject, ({ limits }) => `A request may need ${count(limits.records)} records at once.`),
      subject.model.events.webhooks.subscriptions !== undefined &&
        stated(subject, ({ limits }) => `A tenant may have ${count(limits.subscriptions)} subscriptions.`),
      subject.model.events.types.size > 0 &&
        stated(subject, ({ limits }) => `A write may cause ${count(limits.deliveries)} deliveries.`),
      stated(subject, ({ limits }) => `A request may take ${duration(limits.timeout)}.`),
      ...(keepsFiles(subject.model)
        ? [
            "A file counts against its field's own limit, not the body's, and may take any time while it keeps moving.",
            stated(subject, ({ limits }) => `A tenant's files may have ${size(limits.storage)} in all.`),
            stated(subject, ({ limits }) => `A link to a file lasts up to ${duration(limits.links)}.`),
          ]
        : []),
      stated(subject, ({ limits }) => limits.rates.length === 0 && "There is no rate limit."),
    ),
    table(["Rate limit", "Requests", "For", "Counts", "Beyond it", "Its own headers"], rows),
    rates.length > 0 &&
      stated(
        subject,
        ({ limits: { rateHeaders } }) =>
          rateHeaders.size > 0 && `Replies report on these limits in ${codes(rateHeaders.keys())}.`,
      ),
    ...(subject.model.resources.size === 0 ? [] : ["### Idempotency", describeIdempotency(subject)]),
  ];
}
