// The log of requests, with what was sent and what came back.
import type { IncomingHttpHeaders } from "node:http";
import type { Admitted, Handler, WireReply, WireRequest } from "../../server/http/message.js";
import type { Clock } from "../../core/model/clock.js";
import type { Model } from "../../core/model/model.js";
import type { Observation } from "../../core/model/observation.js";
import { Journal, type Entry } from "./journal.js";
import { maskSecrets } from "./masks.js";

type Observed = Extract<Observation, { kind: "request" }>;

interface Facts {
  readonly id: string;
  /** On the tenant's clock. */
  readonly at: string;
  readonly method: string;
  readonly path: string;
  readonly operation: string | null;
  /** Of a dropped reply, what it would have been; 0 if there was none. */
  readonly status: number;
  readonly milliseconds: number;
  readonly dropped: boolean;
  /** This and the rest are absent if the request was refused before its operation. */
  readonly query?: string;
  /** Credentials are masked. */
  readonly headers?: IncomingHttpHeaders;
  /** As text, cut at 16 kB. Absent if it was never read, and `***` where it may hold a password or a token. */
  readonly body?: string;
  readonly reply?: string;
}

export type LoggedRequest = Entry & Facts;

/** A request on its way. */
interface Open {
  body?: Buffer;
  exchange?: Admitted;
  observed?: Observed;
}

const LONGEST_BODY = 16 * 1024;

/** Through a buffer, because a slice of a string would keep the whole of it in memory. */
function cut(body: string | Buffer | undefined): string | undefined {
  if (typeof body === "string" && body.length <= LONGEST_BODY) return body;
  return (typeof body === "string" ? Buffer.from(body) : body)?.toString("utf8", 0, LONGEST_BODY);
}

export class RequestLog extends Journal<Facts> {
  readonly #clock: Clock;
  readonly #byHeaders = new WeakMap<IncomingHttpHeaders, Open>();
  readonly #byId = new Map<string, Open>();

  constructor(clock: Clock) {
    super({ perTenant: 1000, characters: 32 * 1024 * 1024 });
    this.#clock = clock;
  }

  /** Stands around the whole service, where the body and the final reply can be seen. */
  async record(model: Model, handle: Handler, request: WireRequest): Promise<WireReply> {
    const open: Open = {};
    const headers = { ...request.headers };
    const readBody = async (limit: number): Promise<Buffer | undefined> =>
      (open.body = await request.readBody(limit));
    this.#byHeaders.set(headers, open);
    const reply = await handle({ ...request, headers, readBody });
    this.#byHeaders.delete(headers);
    const { exchange, observed } = open;
    if (exchange !== undefined) this.#byId.delete(exchange.id);
    if (exchange !== undefined && observed !== undefined) {
      const seen = { query: exchange.query, headers, body: cut(open.body), reply: cut(reply.body) };
      const shown = maskSecrets(model, exchange.route.operation, seen, reply.status);
      this.#note(observed, { dropped: reply.drop === true, ...shown });
    }
    return reply;
  }

  /** Learns which request an exchange belongs to. */
  admit(exchange: Admitted): void {
    const open = this.#byHeaders.get(exchange.request.headers);
    if (open === undefined) return;
    open.exchange = exchange;
    this.#byId.set(exchange.id, open);
  }

  observe(observed: Observed): void {
    const open = this.#byId.get(observed.requestId);
    if (open === undefined) this.#note(observed, {});
    else open.observed = observed;
  }

  #note(observed: Observed, more: Partial<Facts>): void {
    const { requestId: id, tenant = null, method, path, operation = null, status } = observed;
    const at = new Date(this.#clock.now(tenant ?? "")).toISOString();
    const milliseconds = Math.round(observed.milliseconds * 10) / 10;
    this.add(tenant, { id, at, method, path, operation, status, milliseconds, dropped: false, ...more });
  }
}
