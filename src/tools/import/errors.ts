// Errors in the document's shapes: the commonest for the service, and any other for the routes that have it.
import { toCanonicalJson, type Json, type JsonObject } from "../../core/model/json.js";
import { objectOf } from "./document.js";
import { fill } from "./envelopes.js";
import { flat } from "./names.js";
import {
  isJson,
  successOf,
  toSentType,
  Unbindable,
  type Content,
  type Operation,
  type Reply,
} from "./operations.js";
import { fits, literal, placeholderFor, variantOf } from "./placeholders.js";
import type { Route } from "./routes.js";
import { isFree, isNumeric, isRecord, type Shape } from "./shape.js";
import { sendsFields } from "./uses.js";

export interface Form {
  readonly mediaType: string;
  readonly body: Json;
}

function errorMember(name: string, shape: Shape): Json | undefined {
  const word = flat(name);
  if (shape.kind === "boolean") return /^(ok|success)$/.test(word) && fits(shape, false) ? false : undefined;
  if (shape.enum !== undefined) return undefined;
  if (isNumeric(shape))
    return /code|status/.test(word) && fits(shape, 400) && fits(shape, 501) ? "=error.status" : undefined;
  if (shape.kind === "array") {
    const items = variantOf(shape.items);
    if (!/^(errors?|messages|body|detail)$/.test(word) || (shape.bound("minItems") ?? 0) > 1)
      return undefined;
    const known = (inner: string, one: Shape): Json | undefined =>
      one.kind === "array" ? undefined : errorMember(inner, one);
    const item = isRecord(items) ? fill(items, { known, placeholders: [] }) : errorMember("message", items);
    return item === undefined ? undefined : [item];
  }
  if (shape.kind !== "string" || shape.text("pattern") !== undefined || (shape.bound("minLength") ?? 0) > 8)
    return undefined;
  if (shape.text("format") !== undefined)
    return word === "type" && fits(shape, "about:blank") ? "about:blank" : undefined;
  const most = shape.bound("maxLength") ?? Infinity;
  const text = (variable: string): string =>
    most < 10_000 ? `=string(${variable}).take(${most})` : `=${variable}`;
  if (/^(error)?(message|msg|detail|description|reason)$|^error$/.test(word)) return text("error.message");
  if (/^(error)?(code|type|name)$/.test(word)) return text("error.code");
  if (/^(request|debug|trace|correlation)id$/.test(word)) return text("request.id");
  return word === "title" ? text("error.title") : undefined;
}

function bodyFor({ mediaType, shape: whole }: Content): Json | undefined {
  const shape = variantOf(whole);
  const isText = shape.kind === "string" || isFree(shape);
  // An error repeats what a client sent, so it cannot be markup.
  if (!isJson(mediaType)) return isText && /^text\/(plain|\*)/.test(mediaType) ? "=error.message" : undefined;
  if (isRecord(shape)) {
    const body = objectOf(fill(shape, { known: errorMember, placeholders: [] }));
    // An error must say what is wrong, if its schema leaves room for that.
    const hasRoom = !shape.closed && shape.values === undefined && !shape.properties.has("message");
    return hasRoom && !JSON.stringify(body).includes("error.message")
      ? { ...body, message: "=error.message" }
      : body;
  }
  if (fits(shape, { message: "Some text." })) return { message: "=error.message" };
  return errorMember("error", shape) ?? literal(placeholderFor(shape, "body"));
}

/** The first content of a reply that can be filled in. */
export function findForm({ contents }: Reply): { content: Content; form: Form } | undefined {
  for (const content of contents) {
    try {
      const body = bodyFor(content);
      const mediaType = content.mediaType.startsWith("text/*") ? "text/plain" : toSentType(content.mediaType);
      if (body !== undefined) return { content, form: { mediaType, body } };
    } catch (error) {
      if (!(error instanceof Unbindable)) throw error;
    }
  }
  return undefined;
}

function commonest<T extends Json | Form>(all: readonly T[]): T | undefined {
  const tally = new Map<string, T[]>();
  for (const one of all) tally.set(JSON.stringify(one), [...(tally.get(JSON.stringify(one)) ?? []), one]);
  return [...tally.values()].toSorted((a, b) => b.length - a.length)[0]?.[0];
}

const isSameForm = (one: Form | undefined, other: Form | undefined): boolean =>
  one?.mediaType === other?.mediaType && toCanonicalJson(one?.body) === toCanonicalJson(other?.body);

/** Cases for the codes that have a form, one for each form. */
function toCases(forms: readonly (readonly [string, Form])[]): JsonObject[] {
  return forms
    .filter(([, form], index) => forms.findIndex(([, other]) => isSameForm(form, other)) === index)
    .map(([, form]) => ({
      error: forms.filter(([, other]) => isSameForm(form, other)).map(([code]) => code),
      ...form,
    }));
}

export class Errors {
  /** The spec's `errors`. */
  readonly part: JsonObject;
  private readonly invalid: number;
  private readonly hasCredentials: boolean;
  private readonly forms = new Map<Reply, Form | undefined>();
  private readonly usual = new Map<string, Form | undefined>();

  constructor(operations: readonly Operation[], routes: readonly Route[]) {
    this.hasCredentials = operations.some(({ isPublic }) => !isPublic);
    const failures = operations.flatMap(({ replies }) =>
      replies.filter(({ status }) => /^[45d]/.test(status)),
    );
    for (const reply of failures) this.forms.set(reply, findForm(reply)?.form);
    const count = (wanted: string): number => failures.filter(({ status }) => status === wanted).length;
    this.invalid = count("400") > count("422") ? 400 : 422;
    const successes = new Set(operations.map((one) => successOf(one).success));
    const typical = failures.filter((reply) => reply.status !== "429" && !successes.has(reply));
    const common = commonest(typical.flatMap((reply) => this.forms.get(reply) ?? []));
    const all = routes.flatMap((route) => this.formsOf(route));
    for (const code of new Set(all.map(([one]) => one)))
      this.usual.set(code, commonest(all.flatMap(([one, form]) => (one === code ? [form] : []))));
    const cases = toCases(
      [...this.usual].flatMap(([code, form]) =>
        form === undefined || isSameForm(form, common) ? [] : [[code, form] as const],
      ),
    );
    const codes = this.invalid === 400 ? { validation_failed: { status: 400 } } : undefined;
    this.part = { ...common, codes, cases: cases.length > 0 ? cases : undefined };
  }

  private invalidFor({ replies }: Operation): number {
    return (
      [this.invalid, 400, 422].find((status) => replies.some((reply) => reply.status === String(status))) ??
      this.invalid
    );
  }

  /** The errors that a route can give, each with the reply that the document has for it. */
  repliesOf({ use, keys, resource }: Route): [string, Reply][] {
    const { operation } = use;
    const hasBody = sendsFields(use) || use.request !== undefined;
    const hasKey = resource.id.kind === "client" || resource.key !== resource.idField;
    const statuses = {
      malformed_request: 400,
      validation_failed: (hasBody || use.lookup !== undefined) && this.invalidFor(operation),
      unauthenticated: this.hasCredentials && 401,
      not_found: keys.params !== undefined && 404,
      already_exists: hasKey && sendsFields(use) && 409,
      precondition_failed: use.verb !== "list" && 412,
      body_too_large: hasBody && 413,
      unsupported_media_type: hasBody && 415,
      internal: 500,
      unavailable: 503,
    };
    return Object.entries(statuses).flatMap(([code, status]): [string, Reply][] => {
      const [reply] = [String(status), `${String(status)[0]}XX`, "DEFAULT"].flatMap((key) =>
        operation.replies.filter((one) => one.status.toUpperCase() === key),
      );
      return status === false || reply === undefined ? [] : [[code, reply]];
    });
  }

  private formsOf(route: Route): (readonly [string, Form])[] {
    return this.repliesOf(route).flatMap(([code, reply]) => {
      const form = this.forms.get(reply);
      return form === undefined ? [] : [[code, form] as const];
    });
  }

  /** A route's `errors`, where it differs from the service. */
  casesOf(route: Route): JsonObject[] | undefined {
    const status = this.invalidFor(route.use.operation);
    const cases = [
      ...(status !== this.invalid && sendsFields(route.use) ? [{ error: "validation_failed", status }] : []),
      ...toCases(this.formsOf(route).filter(([code, form]) => !isSameForm(form, this.usual.get(code)))),
    ];
    return cases.length > 0 ? cases : undefined;
  }
}
