// How a kept reply is given to the caller who repeats its request.
import { membersRead, readsWhole } from "../../core/expression/reads.js";
import type { Repeats } from "../../runtime/engine/call.js";
import { renderHeaders } from "../../core/expression/template.js";
import { WATCH_PATH, type Route } from "../../core/model/endpoints.js";
import { isSame } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { BATCH } from "../../core/model/operations.js";
import type { Resource } from "../../core/model/resource.js";
import { expressionsOf, type Template } from "../../core/model/value.js";
import { writingOf } from "../../core/render/record.js";
import type { Admitted, WireReply } from "./message.js";

/** Whether they read more of the caller than the tenant, which all who share a key have in common. */
function readCaller(templates: readonly (Template | undefined)[]): boolean {
  const expressions = templates.flatMap(expressionsOf);
  return (
    readsWhole(expressions, "caller") ||
    [...membersRead(expressions, "caller")].some((name) => name !== "tenant")
  );
}

const hasPersonalRecords = once(({ resources }: Model) =>
  [...resources.values()].some(({ computed, shape }) =>
    readCaller([shape, ...[...computed.values()].map((field) => field.computed)]),
  ),
);

const hasPersonalReply = once(({ reply, created, operation }: Route) =>
  readCaller([
    operation.returns?.computed,
    ...[reply, created ?? reply].flatMap(({ body, headers }) => [body, ...headers.values()]),
  ]),
);

function mayBePersonal(model: Model, route: Route, { fields }: Resource): boolean {
  const { operation, replace } = route;
  const reveals =
    operation.does === "makes" || replace || operation.id === model.events.webhooks.subscriptions?.rotate;
  return (
    (reveals && [...fields.values()].some(({ shownOnce }) => shownOnce === true)) ||
    operation.code !== undefined ||
    operation.id === BATCH ||
    hasPersonalRecords(model) ||
    hasPersonalReply(route)
  );
}

export function repeatsOf(model: Model, exchange: Admitted, resource: Resource): Repeats<WireReply> {
  return {
    isPersonal: ({ body = "", headers }) =>
      mayBePersonal(model, exchange.route, resource) ||
      (exchange.links !== undefined &&
        [body, ...Object.values(headers)].some((text) => text.includes(WATCH_PATH))),
    showsRecord: ({ body }) => body !== undefined,
    showSame: (first, fresh) =>
      first.body === fresh.body && isSame({ ...first.headers, etag: "" }, { ...fresh.headers, etag: "" }),
    repeat: ({ status, headers, body }, failed, { records }): WireReply => {
      const { headers: marks, status: own = status } = model.limits.idempotency;
      return {
        body,
        status: failed || body === undefined ? status : own,
        headers: renderHeaders(marks, { request: exchange.variable }, records, writingOf(model), {
          ...headers,
        }),
      };
    },
  };
}
