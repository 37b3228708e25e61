// A request as a signed message: what its check reads, and the answer to a repeat.
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { renderHeaders } from "../../core/expression/template.js";
import { acknowledgementOf } from "../../core/model/endpoints.js";
import type { Model } from "../../core/model/model.js";
import type { Message } from "../../core/model/scheme.js";
import type { Values } from "../../core/model/value.js";
import { writingOf } from "../../core/render/record.js";
import { SMALL } from "../../runtime/engine/engine.js";
import { hasFormat, readBody, readBytes } from "./body.js";
import { UNVERIFIED, type BodyHold } from "./memory.js";
import type { Admitted, Enter, Exchange, WireReply, WireRequest } from "./message.js";
import type { Pair } from "./query.js";
import { fillReply } from "./reply.js";
import { describeRequest, loadBody } from "./variables.js";

/** Time for a short body to follow its headers from anywhere on earth. */
const PROMPT_MS = 300;

function comesPromptly(request: WireRequest, limit: number): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, PROMPT_MS, false);
    void request
      .readBody(limit)
      .then((bytes) => resolve(bytes !== undefined), reject)
      .finally(() => clearTimeout(timer));
  });
}

export function toMessage(
  model: Model,
  exchange: Exchange,
  enter: Enter,
  hold: BodyHold | undefined,
): Message {
  const { limits } = model;
  const { request } = exchange;
  const { "transfer-encoding": chunked, "content-length": length = "0" } = request.headers;
  const isForm = hasFormat(request, "form");
  let bytes: Promise<Buffer> | undefined;
  const readOnce = async (): Promise<Buffer> => {
    // A true message seldom waits for a place among the slow.
    if (!(await comesPromptly(request, Math.min(SMALL, limits.body)))) enter(UNVERIFIED);
    await hold?.take(UNVERIFIED);
    return await readBytes(request, limits);
  };
  const read = (): Promise<Buffer> => (bytes ??= readOnce());
  return {
    url: request.origin + request.url,
    short: chunked === undefined && Number(length) <= SMALL,
    isForm,
    read,
    describe: async (parsed): Promise<Values> => {
      if (parsed) await read().then(() => loadBody(model, exchange));
      return describeRequest(exchange);
    },
    readForm: async (): Promise<readonly Pair[] | undefined> => {
      await read();
      return isForm ? (await readBody(request, model, ["form"])).form : undefined;
    },
  };
}

export function acknowledge(model: Model, exchange: Admitted): WireReply {
  const writing = writingOf(model);
  const reply = fillReply(acknowledgementOf(exchange.route), {}, { lookup: NO_RECORDS, writing });
  const marks = model.limits.idempotency.headers;
  const headers = renderHeaders(marks, { request: exchange.variable }, NO_RECORDS, writing, {
    ...reply.headers,
  });
  return { ...reply, headers };
}
