// Where scenarios run: in a service of their own, or against another implementation.
import type { Refusal } from "../../core/model/errors.js";
import { nestsDeeper, type Json } from "../../core/model/json.js";

/** A reply that nests deeper counts as text. */
export const DEEPEST = 500;

/** A step cannot run here. The message says why. */
export class Skipped extends Error {}

/** A caller, and what presents them. */
export interface Presence {
  readonly id: string;
  readonly tenant: string;
  readonly email?: string;
  readonly secret?: string;
  readonly headers: Readonly<Record<string, string>>;
  /** Encoded. */
  readonly query: string;
}

export interface Sent {
  readonly method: string;
  /** The path and query. */
  readonly url: string;
  /** Names are in lower case, here and in a reply. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: Buffer;
}

export interface Received {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  /** Absent for a stream of events, which is not read. */
  readonly text?: string;
  /** Only a service of our own tells it. */
  readonly refusal?: Refusal;
}

export interface Stage {
  now(): number;
  /** By name. Against another implementation, only those who have credentials there. */
  readonly callers: ReadonlyMap<string, Presence>;
  readonly stranger: Presence;
  send(request: Sent): Promise<Received>;
  close(): Promise<void>;
}

/** Something wrong with the spec, whatever a step expected. */
export interface Fault {
  readonly kind: "error" | "timer" | "reply" | "event" | "delivery" | "property";
  /** The operation, destination or property that it is about. */
  readonly subject: string;
  readonly message: string;
  /** `FILE:LINE:COLUMN` of the expression that failed, if one did. */
  readonly place?: string;
}

export function isEventStream(type: string | null | undefined): boolean {
  return type?.startsWith("text/event-stream") === true;
}

/** For people. Its text cannot steer a terminal. */
export function show(value: Json | undefined, longest = 200): string {
  const text =
    value === undefined
      ? "nothing"
      : nestsDeeper(value, DEEPEST)
        ? "a deeply nested value"
        : JSON.stringify(value);
  return (text.length > longest ? `${text.slice(0, longest)}…` : text)
    .replace(/\p{Cc}/gu, " ")
    .toWellFormed();
}
