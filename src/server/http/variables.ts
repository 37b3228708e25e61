import { namesRead } from "../../core/expression/reads.js";
import { ANY_JSON, expressionsOf, type Templates, type Values } from "../../core/model/value.js";
import type { Model } from "../../core/model/model.js";
import type { BodyFormat } from "../../core/model/requests.js";
import { readPairs } from "../../core/wire/pairs.js";
import type { Variables } from "../../core/expression/evaluate.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { readBody } from "./body.js";
import { decodeForm } from "./form.js";
import { headerOf, type Admitted, type Exchange } from "./message.js";

function headersOf({ request }: Exchange): Values {
  return Object.fromEntries(Object.keys(request.headers).map((name) => [name, headerOf(request, name)]));
}

/** Parses the body, once, for `describeRequest`. */
export async function loadBody(
  model: Model,
  exchange: Exchange,
  formats: readonly BodyFormat[] = ["json", "form", "multipart"],
): Promise<void> {
  if (exchange.body !== undefined) return;
  const body = await readBody(exchange.request, model, formats);
  exchange.body =
    body.form === undefined
      ? body.json
      : decodeForm(ANY_JSON, body.form, { empty: "text" }, model.limits.nesting);
}

/** The `request` variable of a route's templates. What they do not read is not worked out. */
export function describeRequest(exchange: Exchange): Values {
  const { request, id, path } = exchange;
  return {
    id,
    method: request.method,
    path,
    origin: request.origin,
    body: exchange.body,
    get url(): string {
      return exchange.query === "" ? path : `${path}?${exchange.query}`;
    },
    get params(): Values {
      return Object.fromEntries(exchange.parameters ?? []);
    },
    get query(): Values {
      return Object.fromEntries(readPairs(exchange.query));
    },
    get headers(): Values {
      return headersOf(exchange);
    },
  };
}

/** What a route's expressions see. Few routes have any. */
export function variablesOf({ clock }: Engine, exchange: Admitted): () => Variables {
  const { caller, version } = exchange.actor;
  let now: number | undefined;
  return () => ({
    caller,
    version,
    now: (now ??= clock.now(caller.tenant)),
    request: describeRequest(exchange),
  });
}

/** Gives the `request` variable of the headers that every reply has. Few read the request's own, which are costly to list. */
export function describerFor(headers: Templates): (exchange: Exchange) => Values {
  return namesRead([...headers.values()].flatMap(expressionsOf)).has("headers")
    ? (exchange): Values => ({ ...exchange.variable, headers: headersOf(exchange) })
    : (exchange): Values => exchange.variable;
}
