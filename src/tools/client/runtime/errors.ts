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
  const sent = errors.codeAt.map((place) => readPlace(place, body, response));
  const listed = errors.codes.find((known) =>
    sent.some((one) => JSON.stringify(one) === JSON.stringify(known)),
  );
  const computed = sent.find(
    (one) => one !== undefined && errors.computed.some((type) => [typeof one, "unknown"].includes(type)),
  );
  const code = listed === undefined ? computed : listed;
  const message = errors.messageAt
    .map((place) => readPlace(place, body, response))
    .find((said) => typeof said === "string");
  // A record may have a member where errors have their code, so one that is not listed needs its message too.
  const coded =
    listed !== undefined ||
    (computed !== undefined && (message !== undefined || errors.messageAt.length === 0));
  const disguised =
    (coded || errors.codeAt.length === 0) &&
    errors.disguises.some((marks) => marks.every(([path, value]) => valueAt(body, path) === value));
  if ((response.ok || statuses.includes(response.status)) && !disguised) return undefined;
  return new ServiceError(message ?? `The service answered ${response.status}.`, code, body, response, key);
}
