// Failures that a test orders for its tenant's next requests.
import { STATUS_CODES } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { Admitted, WireReply } from "../../server/http/message.js";
import { Refusal, refuseInput, type Violation } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import { suggest } from "../../core/model/suggest.js";
import { createId } from "../../core/values/random.js";
import { parseDuration } from "../../core/values/units.js";

export interface FaultRequest {
  /** Such as `order.create`, `order.*` or `*`. */
  readonly operation: string;
  /** Answers with this error of the spec, built in or its own, and does not run the operation. */
  readonly error?: string;
  /** Waits first, in real time. Such as `2s`. */
  readonly delay?: string;
  /** Closes the connection without a reply: `before` the operation runs, or `after` it has committed. */
  readonly drop?: "before" | "after";
  /** How many requests it hits. Default 1. */
  readonly times?: number | "always";
}

export interface Fault extends FaultRequest {
  readonly id: string;
  readonly times: number | "always";
  /** How many requests it has hit. */
  hits: number;
}

const MOST_FAULTS = 100;
const LONGEST_DELAY_MS = 600_000;
/** Never sent. In the log it stands for "no answer". */
const DROPPED: WireReply = { status: 0, headers: {}, drop: true };

function covers(pattern: string, operation: string): boolean {
  return pattern === "*" || pattern === operation || pattern === operation.replace(/\..*/, ".*");
}

function findViolations(model: Model, { operation, error, delay, drop }: FaultRequest): Violation[] {
  const violations: Violation[] = [];
  const refuse = (path: string[], code: string, detail: string, hint?: string): void =>
    void violations.push({ path, code, detail: hint === undefined ? detail : `${detail}. ${hint}` });
  const [operations, errors] = [[...model.operations.keys()], model.errors.codes];
  if (!operations.some((known) => covers(operation, known)))
    refuse(["operation"], "enum", "names no operation", suggest(operation, operations));
  if (error !== undefined && !errors.has(error))
    refuse(["error"], "enum", "names no error of the spec", suggest(error, errors.keys()));
  if (delay !== undefined && (parseDuration(delay) ?? Infinity) > LONGEST_DELAY_MS)
    refuse(["delay"], "maximum", "must be at most 10m");
  if (error !== undefined && drop !== undefined) refuse(["drop"], "not", 'cannot go with "error"');
  if ((error ?? delay ?? drop) === undefined) refuse([], "required", 'needs "error", "delay" or "drop"');
  return violations;
}

function toRefusal(model: Model, name: string, { route }: Admitted): Refusal {
  const status = model.errors.codes.get(name)?.status ?? 500;
  return new Refusal(name, `${STATUS_CODES[status] ?? "Error"}: the sandbox injected this error.`, {
    resource: route.operation.resource,
    retryAfter: status === 429 || status === 503 ? 1 : undefined,
  });
}

export class Faults {
  readonly #model: () => Model;
  readonly #byTenant = new Map<string, { faults: Fault[]; readonly delays: AbortController }>();

  constructor(model: () => Model) {
    this.#model = model;
  }

  add(tenant: string, request: FaultRequest): Fault {
    const violations = findViolations(this.#model(), request);
    if (violations.length > 0) throw refuseInput(violations);
    const own = this.#byTenant.get(tenant) ?? { faults: [], delays: new AbortController() };
    if (own.faults.length === MOST_FAULTS)
      throw new Refusal("invalid_state", `A tenant may have ${MOST_FAULTS} faults waiting. Delete some.`);
    const fault = { id: createId("fault_"), ...request, times: request.times ?? 1, hits: 0 };
    own.faults.push(fault);
    this.#byTenant.set(tenant, own);
    return fault;
  }

  /** Those that still wait for a request, in the order in which they apply. */
  list(tenant: string): readonly Fault[] {
    return this.#byTenant.get(tenant)?.faults ?? [];
  }

  /** Requests that are being delayed go on at once. */
  clear(tenant: string): void {
    this.#byTenant.get(tenant)?.delays.abort();
    this.#byTenant.delete(tenant);
  }

  clearAll(): void {
    for (const tenant of this.#byTenant.keys()) this.clear(tenant);
  }

  async intercept(exchange: Admitted, next: () => Promise<WireReply>): Promise<WireReply> {
    const own = this.#byTenant.get(exchange.actor.caller.tenant);
    const fault = own?.faults.find(({ operation }) => covers(operation, exchange.route.operation.id));
    if (own === undefined || fault === undefined) return next();
    if (++fault.hits === fault.times) own.faults = own.faults.filter((other) => other !== fault);
    if (fault.delay !== undefined) {
      // A signal of its own, as Node warns of a leak when many wait on one.
      const signal = AbortSignal.any([own.delays.signal]);
      await sleep(parseDuration(fault.delay), undefined, { signal }).catch(() => undefined);
    }
    // A reload may have taken the error out of the spec.
    if (fault.error !== undefined && this.#model().errors.codes.has(fault.error))
      throw toRefusal(this.#model(), fault.error, exchange);
    if (fault.drop === undefined) return next();
    if (fault.drop === "before") return DROPPED;
    const { stream, ...reply } = await next().catch((error: unknown) => {
      if (error instanceof Refusal) return DROPPED;
      throw error;
    });
    stream?.destroy();
    return { ...reply, drop: true };
  }
}
