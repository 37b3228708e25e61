import type { WatchLinks } from "../../runtime/auth/watch-links.js";
import type { IncomingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import type { Route } from "../../core/model/endpoints.js";
import { Refusal } from "../../core/model/errors.js";
import type { Json } from "../../core/model/json.js";
import type { BodyFormat } from "../../core/model/requests.js";
import type { Message, Receipt } from "../../core/model/scheme.js";
import type { Values } from "../../core/model/value.js";
import type { Version } from "../../core/model/versions.js";
import type { Actor } from "../../runtime/engine/call.js";

/** A request, free of the server that received it. */
export interface WireRequest {
  readonly method: string;
  /** The path and query, as sent. */
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  /** The client's IP address. */
  readonly address: string;
  /** Scheme and host, as the client knows them. */
  readonly origin: string;
  /** The path that the service is mounted under, or that a proxy has taken off. `origin` ends with it, and `url` is without it. */
  readonly prefix?: string;
  /** Gives nothing if the body is longer than `limit` bytes. What it reads is remembered, so it may be asked again. */
  readBody(limit: number): Promise<Buffer | undefined>;
  /**
   * The body from its first byte, with no limit. What only this has read is not remembered, so nothing can read after it.
   * Absent from a request that a program made itself.
   */
  streamBody?(): Readable;
  /** Calls `listener` once the client has taken the reply, or has left. Absent likewise. */
  afterReply?(listener: () => void): void;
  /** Calls `listener` if the server is told to stop before it has replied. Absent likewise. */
  whenStopping?(listener: () => void): void;
}

export interface WireReply {
  readonly status: number;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string;
  /** In place of `body`, for what is not text. */
  readonly bytes?: Uint8Array;
  /** In place of `body`. It is destroyed when the client leaves, and if it fails the connection is broken. */
  readonly stream?: Readable;
  /** Close the connection without any reply. */
  readonly drop?: boolean;
  /** Gives the reply to send in place of this one, after a wait that is no part of the request's work or time. */
  readonly later?: () => Promise<WireReply>;
  /** What a handler's reply reports, whatever the spec's errors show of it. */
  readonly refusal?: Refusal;
}

export type Enter = (tenant: string) => void;

/** Never rejects: every failure is a reply. */
export type Handler = (request: WireRequest) => Promise<WireReply>;

/** One request on its way through the checks. Each step fills in what it has learnt. */
export interface Exchange {
  readonly request: WireRequest;
  readonly id: string;
  /** On `performance.now()`. */
  readonly started: number;
  readonly path: string;
  /** What credentials took from it is gone once they are checked. */
  query: string;
  /** The `request` variable of templates. */
  readonly variable: Values;
  /** Sent with the reply, whether it is a success or an error. */
  readonly headers: Record<string, string>;
  route?: Route;
  /** The route's path parameters, decoded. */
  parameters?: ReadonlyMap<string, string>;
  actor?: Actor;
  version?: Version;
  /** What expressions see as `request.body`, once one needs it. */
  body?: Json;
  message?: Message;
  /** It is a signed message, and this is what a repeat is known by. */
  receipt?: Receipt;
  refusal?: Refusal;
  /** It is one of the requests in a batch. */
  part?: Part;
  /** Gives the request its whole time again, and its actor the new deadline. */
  renew?: () => void;
  /** Absent where no record has a link to its stream. */
  readonly links?: WatchLinks;
}

export interface Part {
  /** Takes the request once it is admitted, in place of running it at once. */
  readonly take: (exchange: Admitted) => Promise<WireReply>;
  /** Whether the batch has an idempotency key, and the one that this request gets from it if it commits alone. */
  readonly keyed: boolean;
  readonly key?: string;
}

/** An exchange that has passed the checks up to the version. */
export interface Admitted extends Exchange {
  readonly route: Route;
  readonly parameters: ReadonlyMap<string, string>;
  readonly actor: Actor;
  readonly version: Version;
}

/** Stands around an admitted request's operation. It may answer, or refuse, without calling `next`. */
export type Interceptor = (exchange: Admitted, next: () => Promise<WireReply>) => Promise<WireReply>;

export function headerOf(request: WireRequest, name: string): string | undefined {
  const value = request.headers[name.toLowerCase()];
  return Array.isArray(value) ? value.join(", ") : value;
}

export function malformed(message: string): Refusal {
  return new Refusal("malformed_request", message);
}

/** A request in a batch has its body as JSON, whatever its route takes otherwise. */
export function formatsOf({ part }: Exchange, { request }: Route): readonly BodyFormat[] {
  return part === undefined ? request.formats : ["json"];
}
