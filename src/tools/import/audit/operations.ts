// Goes through a document once its spec is settled, and warns of all that is not served.
// Unbound operations are passed over: each is named with its reason.
import { isObject, type Json, type JsonObject } from "../../../core/model/json.js";
import { itemsOf, objectOf, type Document } from "../document.js";
import { findForm } from "../errors.js";
import { METHODS, successOf, type Reply } from "../operations.js";
import type { Route } from "../routes.js";
import { findBase, pathOf, schemesOf, toScheme } from "../service.js";
import type { Outcome } from "../write.js";
import { RouteAudit } from "./routes.js";
import { SchemaAudit } from "./schemas.js";

const OF_ROOT =
  /^(openapi|swagger|info|servers|host|basePath|schemes|consumes|produces|paths|webhooks|components|parameters|responses|security|securityDefinitions)$/;
const OF_OPERATION =
  /^(parameters|requestBody|responses|callbacks|security|servers|schemes|consumes|produces)$/;

function auditServers(document: Document, holder: JsonObject): void {
  const servers =
    holder.basePath === undefined
      ? itemsOf(holder.servers).map(objectOf)
      : [document.warnings.standIn({ url: holder.basePath }, holder)];
  for (const server of servers)
    if (pathOf(server) !== (findBase(document) ?? ""))
      document.warnings.add("server", "The routes are not served under this server's path.", server);
}

function auditSchemes(document: Document, schemas: SchemaAudit): void {
  for (const node of Object.values(schemesOf(document))) {
    const scheme = document.resolve(node);
    const warn = (message: string): void => document.warnings.add("security", message, scheme);
    if (toScheme(scheme) === undefined) warn("This scheme has no counterpart, and is left out.");
    else if (scheme.type === "oauth2" || scheme.type === "openIdConnect" || scheme.bearerFormat !== undefined)
      warn("Bearer keys stand in for the tokens of this scheme.");
    else schemas.keys(scheme, (key) => /^(type|scheme|name|in)$/.test(key));
  }
}

function auditSecurity(document: Document, holder: JsonObject): void {
  const ways = itemsOf(holder.security).map(objectOf);
  const warn = (message: string, way: JsonObject, ...steps: string[]): void =>
    document.warnings.add("security", message, way, ...steps);
  for (const way of ways) {
    if (Object.keys(way).length > 1)
      warn("Any one of these credentials will do, though all are asked for.", way);
    for (const [name, scopes] of Object.entries(way)) {
      if (itemsOf(scopes).length > 0) warn("Scopes are not checked.", way, name);
      if (!Object.hasOwn(schemesOf(document), name)) warn("No scheme has this name.", way, name);
    }
  }
  const named = new Set(ways.flatMap((way) => Object.keys(way)));
  if (named.size > 0 && Object.keys(schemesOf(document)).some((name) => !named.has(name)))
    warn("The credentials of the document's other schemes are accepted here too.", holder, "security");
}

function auditOutgoing(document: Document, hooks: Json | undefined): void {
  for (const name of Object.keys(objectOf(hooks)))
    document.warnings.add("outgoing", "Callbacks and webhooks are not sent.", objectOf(hooks), name);
}

function auditReply(
  { document, errors, dropped }: Outcome,
  schemas: SchemaAudit,
  route: Route,
  reply: Reply,
): void {
  const { operation, verb, content, downloads } = route.use;
  const { node, status, contents } = reply;
  const warn = (message: string, holder: JsonObject, ...steps: string[]): void =>
    document.warnings.add("reply", message, holder, ...steps);
  const isSuccess = successOf(operation).success === reply;
  if (!isSuccess && !errors.repliesOf(route).some(([, one]) => one === reply))
    return warn("The route never answers with this status.", operation.node, "responses", status);
  const failure = isSuccess || dropped.has("errors") ? undefined : findForm(reply);
  if (failure !== undefined) schemas.template(failure.content.shape, failure.form.body);
  for (const other of contents) {
    const media = objectOf(node.content)[other.mediaType];
    if (other !== (isSuccess ? content : failure?.content) && downloads !== true)
      document.warnings.add("reply", "No reply is given in this media type.", ...other.spot);
    else if (isObject(media)) schemas.keys(media, (key) => key === "schema");
  }
  const sent =
    !isSuccess || verb === "list" || verb === "delete"
      ? []
      : verb === "create"
        ? ["etag", "location"]
        : ["etag"];
  for (const name of Object.keys(objectOf(node.headers)))
    if (![...sent, "content-type", "content-length"].includes(name.toLowerCase()))
      warn("This header is not sent.", objectOf(node.headers), name);
  for (const name of Object.keys(objectOf(node.links)))
    warn("Links between operations are not carried over.", objectOf(node.links), name);
  schemas.keys(node, (key) => /^(content|schema|headers|links)$/.test(key));
}

export function audit(outcome: Outcome): void {
  const { document, plan } = outcome;
  const { root, warnings } = document;
  const schemas = new SchemaAudit(document);
  schemas.keys(root, (key) => OF_ROOT.test(key));
  schemas.keys(objectOf(root.paths), (key) => !key.startsWith("x-"));
  auditServers(document, root);
  auditSchemes(document, schemas);
  auditSecurity(document, root);
  auditOutgoing(document, root.webhooks);
  for (const [path, node] of Object.entries(objectOf(root.paths))) {
    if (path.startsWith("x-")) continue;
    const item = document.resolve(node);
    schemas.keys(item, (key) => METHODS.has(key.toLowerCase()) || /^(parameters|servers|\$ref)$/.test(key));
    auditServers(document, item);
  }
  for (const { node } of outcome.operations) auditOutgoing(document, node.callbacks);
  for (const [{ node, replies }, route] of plan.routes) {
    const { part, verb } = route.use;
    schemas.keys(node, (key) => OF_OPERATION.test(key));
    schemas.keys(objectOf(node.responses), (key) => !key.startsWith("x-"));
    auditServers(document, node);
    auditSecurity(document, node);
    if (part !== undefined && verb !== "get")
      warnings.add("suggestion", "What this operation changes is guessed from names.", node);
    if (route.resource.id.kind === "single")
      warnings.add("suggestion", "All callers of a tenant share the one record at this path.", node);
    if (!route.resource.isMade)
      warnings.add("records", "No route creates what this operation works on; a seed file can.", node);
    new RouteAudit(document, schemas, route).run();
    for (const reply of replies) auditReply(outcome, schemas, route, reply);
  }
}
