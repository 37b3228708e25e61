import type { Template, Templates, Values } from "../../core/model/value.js";
import { headerOf, type Exchange } from "./message.js";

function headersOf({ request }: Exchange): Values {
  return Object.fromEntries(Object.keys(request.headers).map((name) => [name, headerOf(request, name)]));
}

/** The `request` variable of a route's templates. What they do not read is not worked out. */
export function describeRequest(exchange: Exchange): Values {
  const { request, id, path } = exchange;
  return {
    id,
    method: request.method,
    path,
    origin: request.origin,
    get url(): string {
      return exchange.query === "" ? path : `${path}?${exchange.query}`;
    },
    get params(): Values {
      return Object.fromEntries(exchange.parameters ?? []);
    },
    get query(): Values {
      return Object.fromEntries(new URLSearchParams(exchange.query));
    },
    get headers(): Values {
      return headersOf(exchange);
    },
  };
}

/** Gives the `request` variable of the headers that every reply has. Few read the request's own, which are costly to list. */
export function describerFor(headers: Templates): (exchange: Exchange) => Values {
  const reads = (template: Template): boolean => {
    if (template.kind === "list") return template.items.some(reads);
    if (template.kind === "object") return [...template.entries.values()].some(reads);
    return template.kind === "expression" && template.expression.source.includes("headers");
  };
  return [...headers.values()].some(reads)
    ? (exchange): Values => ({ ...exchange.variable, headers: headersOf(exchange) })
    : (exchange): Values => exchange.variable;
}
