// What the log of requests must not keep.
import type { IncomingHttpHeaders } from "node:http";
import { carriesSecrets, KEY } from "../../core/model/accounts.js";
import type { Model } from "../../core/model/model.js";
import type { Operation } from "../../core/model/resource.js";

const MASK = "***";
const CREDENTIALS = ["authorization", "proxy-authorization", "cookie"];
const HARMLESS =
  /^(?:accept(?:-\w+)?|connection|content-(?:length|type)|host|origin|sec-fetch-\w+|user-agent)$/;

export interface Seen {
  readonly query: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: string | undefined;
  readonly reply: string | undefined;
}

function maskHeaders(headers: IncomingHttpHeaders, isSecret: (name: string) => boolean): IncomingHttpHeaders {
  const masked = Object.entries(headers).map(
    ([name, value]) => [name, isSecret(name) ? MASK : value] as const,
  );
  // The page that a mailed link opens has the token in its address.
  const referer =
    headers.referer === undefined ? {} : { referer: headers.referer.replace(/[?#].*/s, `?${MASK}`) };
  return { ...Object.fromEntries(masked), ...referer };
}

export function maskSecrets({ auth }: Model, operation: Operation, seen: Seen, status: number): Seen {
  const { query, headers, body, reply } = seen;
  if (carriesSecrets(operation.id)) {
    const shown = maskHeaders(headers, (name) => !HARMLESS.test(name));
    return { query: query && MASK, headers: shown, body: body && MASK, reply: reply && MASK };
  }
  const names = [...CREDENTIALS, ...auth.schemes.flatMap(({ header }) => header?.toLowerCase() ?? [])];
  const showsKey = operation.resource === KEY && operation.flow === true && status < 400;
  return {
    ...seen,
    headers: maskHeaders(headers, (name) => names.includes(name)),
    reply: showsKey ? reply && MASK : reply,
  };
}
