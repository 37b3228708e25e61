import { readPlace, valueAt, type ErrorSettings } from "./settings.js";

/** The service answered with an error. */
export class ServiceError<Code = unknown> extends Error {
  override readonly name = "ApiError";
  readonly status: number;
  /** Absent if the reply holds none that this client knows, as when a proxy answered. */
  readonly code: Code | undefined;
  readonly body: unknown;
  readonly response: Response;
  /** The key that the request had. Sending it again is safe. */
  readonly idempotencyKey: string | undefined;

  constructor(
    message: string,
    code: Code | undefined,
    body: unknown,
    response: Response,
    idempotencyKey?: string,
  ) {
    super(message);
    this.status = response.status;
    this.code = code;
    this.body = body;
    this.response = response;
    this.idempotencyKey = idempotencyKey;
  }
}

/** No answer came. A write may have taken place: send it again with the same `idempotencyKey`. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";
  readonly idempotencyKey: string | undefined;

  constructor(address: string, cause: unknown, idempotencyKey?: string) {
    super(`${address} got no answer: ${cause instanceof Error ? cause.message : String(cause)}`, { cause });
    this.idempotencyKey = idempotencyKey;
  }
}

/** The error in a reply, if it is one. */
export function findError(
  errors: ErrorSettings,
  statuses: readonly number[],
  body: unknown,
  response: Response,
  key?: string,
): ServiceError | undefined {
  const sent = errors.codeAt.map((place) => JSON.stringify(readPlace(place, body, response)));
  const code = errors.codes.find((known) => sent.includes(JSON.stringify(known)));
  const disguised =
    (code !== undefined || errors.codeAt.length === 0) &&
    errors.disguises.some((marks) => marks.every(([path, value]) => valueAt(body, path) === value));
  if ((response.ok || statuses.includes(response.status)) && !disguised) return undefined;
  const message = errors.messageAt
    .map((place) => readPlace(place, body, response))
    .find((said) => typeof said === "string");
  return new ServiceError(message ?? `The service answered ${response.status}.`, code, body, response, key);
}
