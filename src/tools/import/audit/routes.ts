// Holds a bound route against its operation's parameters, body and successful reply.
import { isObject } from "../../../core/model/json.js";
import { formatOf } from "../bodies.js";
import { objectOf, textOf, type Document } from "../document.js";
import type { Draft } from "../drafts.js";
import { idsFit } from "../ids.js";
import { parametersOf } from "../lists.js";
import { bodiesOf } from "../members.js";
import type { Parameter } from "../operations.js";
import { shownBy } from "../replies.js";
import type { Resource } from "../resource.js";
import { parameterName, type Route } from "../routes.js";
import type { Shape } from "../shape.js";
import { makes, sendsFields } from "../uses.js";
import { findTaken } from "./parameters.js";
import type { SchemaAudit, Setting } from "./schemas.js";

const IDLE = new Map([
  ["query", "This query parameter is accepted, and has no effect."],
  ["body", "This parameter in the body is accepted, and has no effect."],
  ["header", "This header parameter is neither required nor read."],
  ["cookie", "This cookie parameter is neither required nor read."],
]);

/** The resource whose id is at the end of a way through refs, if one is. */
function findIdOwner(
  resource: Resource | undefined,
  [field = "", ...rest]: readonly string[],
): Resource | undefined {
  const parent = resource?.parents.get(field);
  if (rest.length > 0) return findIdOwner(parent, rest);
  return field === resource?.idField ? resource : parent;
}

export class RouteAudit {
  private readonly document: Document;
  private readonly schemas: SchemaAudit;
  private readonly route: Route;

  constructor(document: Document, schemas: SchemaAudit, route: Route) {
    this.document = document;
    this.schemas = schemas;
    this.route = route;
  }

  run(): void {
    const { use } = this.route;
    const members = use.verb === "list" ? parametersOf(use).filter((one) => one.in === "body") : [];
    for (const parameter of use.operation.parameters)
      if (IDLE.has(parameter.in) ? parameter.in !== "body" : parameter.in === "path")
        this.parameter(parameter);
    for (const member of members) this.parameter(member);
    this.request();
    this.reply();
  }

  private ids(way: string | undefined, shape: Shape, isInUrl: boolean): void {
    const owner = findIdOwner(this.route.resource, way?.split(".") ?? []);
    if (owner !== undefined && !idsFit(owner.id, shape, isInUrl))
      this.schemas.warn("keyword", "The ids that the service makes do not all fit this schema.", shape);
  }

  private parameter(parameter: Parameter): void {
    const { node, name, shape, required } = parameter;
    const { use, inputs, listing, resource, keys } = this.route;
    const warn = (message: string): void => this.document.warnings.add("parameter", message, node);
    const isAsked = parameter.in === "query" || parameter.in === "body";
    const role = isAsked ? listing?.applied.get(name) : undefined;
    const filter = objectOf(objectOf(listing?.list.filters)[name]);
    const isKey = parameter.in === "path" || (isAsked && name === use.lookup?.name);
    const isInput = isAsked && inputs.has(name) && !bodiesOf(use).some((body) => body.properties.has(name));
    if (!isKey && !isInput && role === undefined) return warn(IDLE.get(parameter.in) ?? "");
    const draft = resource.fields.get(
      (isKey
        ? textOf(objectOf(keys.params)[parameterName(name)])
        : isInput
          ? inputs.get(name)
          : textOf(filter.field)) ?? "",
    );
    const isEnforced =
      isKey ||
      filter.required === true ||
      (isInput && makes(use) && draft?.keys.required === true && draft.keys.default === undefined);
    if (required && !isEnforced) warn("A request may leave out this required parameter.");
    if (role === "partial sort")
      warn("Some words of this parameter name no field, and give the usual order.");
    if (role?.endsWith("sort") === true && shape.kind === "array")
      warn("A list is sorted by one field, and more are refused.");
    if (role === "search") warn("This parameter is taken to search the words of the records' texts.");
    if (parameter.in !== "body")
      this.schemas.keys(node, (key, value) => {
        if (key === "style") return value === "form" || value === "simple" || filter.separator !== undefined;
        if (key === "allowEmptyValue" || key === "content") return value === false;
        return this.document.isSwagger || /^(name|in|required|schema|explode|allowReserved)$/.test(key);
      });
    if (isInput && draft !== undefined) return this.schemas.value(shape, draft, { side: "request" });
    if (isKey) {
      const way = parameter.in === "path" ? objectOf(keys.params)[parameterName(name)] : resource.key;
      this.ids(textOf(way), shape, true);
    }
    // A key that breaks its schema finds no record, unless the request makes one.
    if (isKey && (!makes(use) || draft === undefined || draft.keys.type === "ref"))
      return this.schemas.unknownKeywords(shape);
    if (isKey && draft !== undefined) return this.schemas.value(shape, draft, { side: "reply" });
    if (listing === undefined) return;
    const single = shape.kind === "array" ? shape.items : shape;
    const { holds, refusal } = findTaken(parameter, single, role, listing, resource);
    if (refusal !== undefined) this.document.warnings.add("narrowed", refusal, node);
    if (role === "limit" && objectOf(listing.list.limit).above === "clamp")
      warn("A page has at most 1,000 records, however many this asks for.");
    for (const one of new Set([shape, single]))
      this.schemas.unknownKeywords(
        one,
        (key, value) =>
          /^(items|nullable|x-nullable)$/.test(key) ||
          ((key === "oneOf" || key === "anyOf") && one.absorbed.has(value)) ||
          holds(key, value),
      );
  }

  /** Walks to the record in a request. What stands beside it is not read. */
  private wrapper(whole: Shape, [step, ...rest]: readonly string[], setting: Setting): void {
    if (step === undefined) return;
    this.schemas.record(whole, setting);
    for (const [name, member] of whole.first.properties) {
      if (name === step) this.wrapper(member, rest, setting);
      else this.schemas.member(whole, name, member, undefined, setting);
    }
  }

  private request(): void {
    const { use, inputs, resource, keys } = this.route;
    const { operation, request, body, formats } = use;
    const { warnings } = this.document;
    const written = this.document.resolve(operation.node.requestBody);
    const spot = operation.node.requestBody === undefined ? operation.node : written;
    if (operation.bodies.length === 0) return;
    if (request === undefined)
      return warnings.add("request", "This body is accepted, and neither checked nor stored.", spot);
    this.schemas.keys(written, (key) => key === "content" || key === "required");
    const parameter = operation.parameters.find((one) => one.in === "body");
    if (parameter !== undefined)
      this.schemas.keys(parameter.node, (key) => /^(name|in|required|schema)$/.test(key));
    // Where it has a required member, that is enforced or warned of.
    if (
      (parameter?.required ?? written.required) === true &&
      request.shape.first.all("required").flat().length === 0 &&
      formats[0] !== "file"
    )
      warnings.add(
        "request",
        "An empty body is taken as {}, though one is required.",
        parameter?.node ?? spot,
      );
    for (const other of operation.bodies) {
      const media = objectOf(written.content)[other.mediaType];

      if (isObject(media)) this.schemas.keys(media, (key) => key === "schema");
      if (formats[0] === "file") {
        if (!/^(\*\/\*|application\/octet-stream)/.test(other.mediaType))
          warnings.add("request", "A file of any media type is accepted here.", ...other.spot);
      } else if (!formats.includes(formatOf(other) ?? ""))
        warnings.add("request", "A body in this media type is refused.", ...other.spot);
      else if (!other.shape.isSameAs(request.shape))
        warnings.add("request", "A body in this media type is read by the schema of another.", ...other.spot);
    }
    for (const { node, in: place, shape, separator } of operation.parameters)
      if (place === "formData" && shape.kind === "array" && separator !== objectOf(keys.request).separator)
        warnings.add("parameter", "This list is read from repeated names, and is not split.", node);
    if (body === undefined || formats[0] === "file") return;
    const setting = {
      side: "request",
      isStrict: objectOf(keys.request).unknownFields === "refuse",
      isPatch: use.verb === "update",
    } as const;
    if (operation.method === "PUT" && use.verb === "update")
      warnings.add("request", "This PUT merges: what it leaves out is kept.", operation.node);
    this.wrapper(request.shape, body.at, setting);
    for (const shape of new Set([body.whole, ...bodiesOf(use)])) this.schemas.record(shape, setting);
    if (use.verb === "list") return;
    for (const shape of bodiesOf(use)) {
      for (const [name, member] of shape.properties) {
        const isGiven =
          sendsFields(use) &&
          !inputs.has(name) &&
          (resource.inputsOf(use).has(name) || resource.outputs.has(name)) &&
          !member.is("readOnly");
        const isLookup =
          use.lookup === undefined
            ? name === resource.key && use.verb === "update" && use.place.key === undefined
            : name === use.lookup.name;
        const [field, shown] = [inputs.get(name), resource.outputs.get(name)];
        const isApart = field !== undefined && shown !== undefined && field !== shown;
        const isConverted = resource.fields.get(shown ?? "")?.keys.computed !== undefined;
        if (isApart && (!isConverted || member.kind === "string"))
          this.schemas.warn(
            "member",
            isConverted
              ? "Replies have a number here. Text that spells none that they allow is stored and not shown."
              : "This member is stored and not shown, as replies give it another type.",
            member,
            shape,
          );
        if (isLookup) this.schemas.unknownKeywords(member);
        else if (isGiven)
          this.schemas.warn(
            "member",
            "The path or the service gives this member, whatever the request says.",
            member,
            shape,
          );
        else this.schemas.member(shape, name, member, resource.fields.get(field ?? ""), setting);
      }
    }
  }

  private reply(): void {
    const { use, resource, template } = this.route;
    const { content, reply, downloads } = use;
    if (content === undefined || downloads === true) return;
    const shown = reply && shownBy(resource, reply);
    this.schemas.template(content.shape, template, shown === undefined ? undefined : reply?.at);
    if (reply === undefined || shown === undefined) return;
    for (const shape of new Set([reply.whole, reply.record])) this.schemas.record(shape, { side: "reply" });
    const isSet = (field: string): boolean =>
      [...resource.actions.values()].some(({ set }) => field in objectOf(set));
    for (const [name, member] of reply.record.properties) {
      const field = shown.includes(name) ? resource.outputs.get(name) : undefined;
      const draft: Draft | undefined = resource.fields.get(field ?? "");
      this.ids(field, member, false);
      // The runtime makes ids and times.
      if (
        field !== undefined &&
        (draft === undefined || draft.keys.computed !== undefined || draft.keys.type === "ref")
      )
        this.schemas.unknownKeywords(member);
      else if (draft !== undefined && draft.note === undefined && isSet(field ?? ""))
        this.schemas.value(member, draft, { side: "reply" });
      else this.schemas.member(reply.record, name, member, draft, { side: "reply" });
    }
  }
}
