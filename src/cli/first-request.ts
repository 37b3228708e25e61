import { presentKey } from "../runtime/auth/credentials.js";
import { environmentOf } from "../compiler/configure.js";
import { DEFAULT_TENANT } from "../core/model/auth.js";
import type { Model } from "../core/model/model.js";

function quoteForShell(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

/** A `curl` line that succeeds on an empty service. */
export function describeFirstRequest(model: Model, url: string, secret: string): string {
  const lists = model.endpoints.routes.filter(
    ({ method, operation, path, schemes, when }) =>
      method === "GET" &&
      (schemes ?? when) === undefined &&
      operation.target === "many" &&
      !path.includes("{") &&
      (model.auth.allow.get(operation.id) ?? false) !== false,
  );
  const route = lists.find(({ operation }) => model.auth.allow.get(operation.id) === true) ?? lists[0];
  const { headers, query } = presentKey(model.auth, { secret, tenant: DEFAULT_TENANT, subject: "dev" });
  const sends = model.auth.mode === "schemes";
  const target = `${url}${route?.path ?? "/_health"}${query === "" ? "" : `?${query}`}`;
  const flags = Object.entries(sends ? headers : {}).flatMap(([name, value]) => ["-H", `${name}: ${value}`]);
  const env = environmentOf(model, process.env);
  const idle = model.auth.schemes.flatMap((scheme) => {
    const settings = scheme.kind.listSettings?.(scheme) ?? [];
    const unset = settings.find((setting) => typeof setting !== "string" && !env[setting.env]);
    return typeof unset === "object"
      ? [`${unset.env} is not set, so the scheme ${scheme.name} admits nobody.\n`]
      : [];
  });
  return `${idle.join("")}\nTry it:\n  ${["curl", target, ...flags].map(quoteForShell).join(" ")}\n`;
}
