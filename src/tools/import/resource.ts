// One resource, from the operations that work on its records.
import type { Json, JsonObject } from "../../core/model/json.js";
import { makes, recordOf, sendsFields, upserts, type Use } from "./classify.js";
import { agree, FieldDrafter, memberNames, PLACEHOLDER, showsNull, sight, type Draft } from "./fields.js";
import { resembles, type Group } from "./groups.js";
import { findIdRule, findMember } from "./ids.js";
import { flat, freeName, isFieldName, snake } from "./names.js";
import { Unbindable } from "./operations.js";
import { fits } from "./placeholders.js";
import { isScalar, type Shape } from "./shape.js";

const CREATED =
  /^(created|created(at|on|time|date)|(create|creation)(time|date|timestamp)|datecreated)(utc)?$/;
const UPDATED =
  /^(last)?(updated|modified|(updated?|modified)(at|on|time|date)|date(updated|modified))(utc)?$/;

/** A field that picks records cannot be secret. Hidden, it still stays out of replies. */
function reveal(field: Draft): void {
  if (field.keys.writeOnly === true) field.keys = { ...field.keys, writeOnly: undefined, hidden: true };
}

/** Finds the resource that a collection holds, if it is drafted. */
export type FindParent = (collection: string) => Resource | undefined;

export class Resource {
  readonly name: string;
  readonly noun: string;
  readonly uses: readonly Use[];
  readonly record: Shape | undefined;
  readonly fields = new Map<string, Draft>();
  /** From a member of requests to its field. */
  readonly inputs = new Map<string, string>();
  /** From a member of replies to its field. */
  readonly outputs = new Map<string, string>();
  /** Members that replies must have, and that are null while unset. */
  readonly nulls: string[] = [];
  readonly timestamps: Record<string, Json> = {};
  /** From a collection above it to the field, or the way through refs, that names its record there. */
  readonly scopes = new Map<string, string>();
  id: JsonObject = {};
  idField = "id";
  idType = "string";
  /** The field that the last parameter of a path gives. */
  key = "id";
  /** Fields that are unique together. */
  unique: readonly string[] = [];
  /** Whether the id is made of all the parameters of the path. */
  isKeyedByPath = false;
  private readonly sent: Shape[];
  private readonly shown: Shape[];
  private readonly names: string[];

  constructor({ name, noun, uses }: Group, findParent: FindParent) {
    this.name = name;
    this.noun = noun;
    this.uses = uses;
    const record = (this.record = recordOf(uses));
    const replies = uses.flatMap(({ reply }) =>
      reply && record && resembles(reply.record, record) ? [reply.record] : [],
    );
    this.shown = [...new Set([...(record === undefined ? [] : [record]), ...replies])];
    const writers = uses.toSorted((a, b) => Number(makes(b)) - Number(makes(a)));
    this.sent = writers.flatMap(({ body }) => body?.record ?? []);
    this.names = memberNames([...this.shown, ...this.sent]);
    if (this.names.length === 0)
      throw new Unbindable("No operation on these records says what fields they have.");
    for (const member of this.names) this.addMember(member);
    this.addScopes(findParent);
    this.addKey();
    this.addTimes();
  }

  /** Whether a route creates records that can then be found under these collections. */
  isCreatedUnder(collections: readonly string[]): boolean {
    return this.uses
      .filter((use) => makes(use) && !upserts(use))
      .some(({ place }) => {
        const given = [
          ...place.scopes.map(({ collection }) => this.scopes.get(collection)),
          ...this.inputs.values(),
        ];
        return collections.every((collection) => given.includes(this.scopes.get(collection)));
      });
  }

  private free(name: string): string {
    const isTaken = (one: string): boolean =>
      !isFieldName(one) ||
      [...this.names, ...this.fields.keys()].some((other) => other.toLowerCase() === one);
    return freeName(snake(name).slice(0, 44) || "field", isTaken);
  }

  private addMember(member: string): void {
    const makers = this.uses.filter(makes);
    const bodies = makers.flatMap(({ body }) => body?.record ?? []);
    let sightings = sight(member, this.sent, this.shown, bodies.length === makers.length ? bodies : []);
    const [lead] = sightings.shown;
    // Some operations take their inputs from the query.
    const asked = this.uses.flatMap((use) => queryInputs(use)).find((one) => one.name === member)?.shape;
    if (
      sightings.sent.length === 0 &&
      asked !== undefined &&
      lead !== undefined &&
      isScalar(lead) &&
      agree(asked, lead)
    )
      sightings = { ...sightings, sent: [asked] };
    const isTwin = [...this.fields.keys()].some((other) => other.toLowerCase() === member.toLowerCase());
    const name = isFieldName(member) && !isTwin ? member : this.free(member);
    const draft = (own: typeof sightings): Draft =>
      new FieldDrafter().field(member, own, this.shown.length > 0);
    if (!sightings.sent.every((one) => sightings.shown.every((other) => agree(one, other)))) {
      const apart = this.free(`${member}_sent`);
      const note = `requests and replies give "${member}" different types`;
      this.fields.set(apart, { ...draft({ ...sightings, shown: [], promised: false }), note });
      this.inputs.set(member, apart);
      sightings = { ...sightings, sent: [], demanded: false };
    }
    if (sightings.sent.length + sightings.shown.length === 0) return;
    const field = draft(sightings);
    this.fields.set(name, field);
    if (sightings.sent.length > 0) this.inputs.set(member, name);
    if (field.keys.writeOnly === true) return;
    this.outputs.set(member, name);
    if (name !== member) field.keys.shownAs = member;
    if (showsNull(sightings)) this.nulls.push(member);
  }

  /** Takes a field over for a value that the path or the runtime supplies. */
  private claim(name: string): Draft | undefined {
    const field = this.fields.get(name);
    if (field === undefined) return undefined;
    for (const key of ["default", "readOnly"]) delete field.keys[key];
    if (field.note === PLACEHOLDER) field.note = undefined;
    return field;
  }

  /** The field that holds a path parameter: the member of that name, or else a hidden one. */
  private hold(parameter: string, guesses: readonly string[], isAlwaysGiven: boolean): [string, Draft] {
    const shape = this.uses
      .flatMap((use) => use.operation.parameters)
      .find((one) => one.in === "path" && one.name === parameter)?.shape;
    const type = shape?.kind === "integer" ? "integer" : "string";
    for (const guess of guesses) {
      const found = [...this.fields].find(
        ([name, { keys }]) => flat(name) === flat(guess) && (keys.type === type || keys.type === "integer"),
      );
      if (found === undefined || flat(guess) === "id" || [...this.scopes.values()].includes(found[0]))
        continue;
      const shown = this.shapeOf(found[0]);
      if (shape?.enum !== undefined && shown !== undefined && !shape.enum.every((word) => fits(shown, word)))
        continue;
      if (isAlwaysGiven) this.claim(found[0]);
      else delete found[1].keys.readOnly;
      return found;
    }
    const field = { keys: { type, hidden: true } };
    const name = this.free(guesses.at(-1) ?? parameter);
    this.fields.set(name, field);
    return [name, field];
  }

  private addScopes(findParent: FindParent): void {
    const makers = this.uses.filter(makes);
    for (const { place } of [...makers, ...this.uses]) {
      let nearest: [string, Resource] | undefined;
      for (const { name: parameter, collection } of place.scopes.toReversed()) {
        const parent = findParent(collection);
        // A path that skips the nearer parent cannot reach this one through it.
        const isAlwaysNested = this.uses.every((use) => use.place.scopes.at(-1)?.collection !== collection);
        const inherited = isAlwaysNested ? nearest?.[1].scopes.get(collection) : undefined;
        const twin = [...this.scopes].find(
          ([other]) => parent !== undefined && findParent(other) === parent,
        )?.[1];
        const known = this.scopes.get(collection) ?? twin;
        const isShown = this.names.some((member) => flat(member) === flat(parameter));
        if (known !== undefined || (nearest !== undefined && inherited !== undefined && !isShown)) {
          this.scopes.set(collection, known ?? `${nearest?.[0]}.${inherited}`);
          continue;
        }
        const isAlwaysGiven =
          makers.length > 0 &&
          makers.every((use) => use.place.scopes.some((scope) => scope.collection === collection));
        const word = parent?.noun ?? snake(collection.split("/").at(-1) ?? "").replace(/s$/, "");
        const guesses = flat(parameter) === "id" ? [`${word}_id`] : [parameter];
        const [name, field] = this.hold(parameter, guesses, isAlwaysGiven);
        this.scopes.set(collection, name);
        reveal(field);
        field.keys.filter = true;
        if (isAlwaysGiven) field.keys.required = true;
        // Under a parent that no route creates at this address, a ref would make every request a 404.
        const above = place.scopes.slice(
          0,
          place.scopes.findIndex((scope) => scope.collection === collection),
        );
        const canRefer =
          parent !== undefined &&
          parent.isCreatedUnder(above.map((scope) => scope.collection)) &&
          field.keys.default === undefined;
        if (
          !canRefer ||
          (field.keys.hidden !== true && (parent.key !== parent.idField || parent.idType !== field.keys.type))
        )
          continue;
        if (parent.unique.length > 0 || parent.isKeyedByPath) continue;
        const { required, hidden, shownAs } = field.keys;
        field.keys = {
          type: "ref",
          to: parent.name,
          onDelete: "cascade",
          required,
          hidden,
          shownAs,
          filter: true,
        };
        if (parent.key !== parent.idField) this.scopes.set(collection, `${name}.${parent.key}`);
        nearest ??= [name, parent];
      }
    }
  }

  private shapeOf(name: string): Shape | undefined {
    const [lead, ...others] = this.shown.flatMap((shape) => shape.properties.get(name) ?? []);
    return lead?.and(others);
  }

  private useId(name: string | undefined, fallback?: Shape): void {
    const rule = findIdRule(name === undefined ? fallback : (this.shapeOf(name) ?? fallback));
    if (rule === undefined) throw new Unbindable(`No kind of id fits the schema of "${name ?? "id"}".`);
    this.idField = name ?? this.free("id");
    this.idType = rule.kind === "counter" ? "integer" : "string";
    const hidden = (name === undefined ? this.shown.length > 0 : !this.outputs.has(name)) || undefined;
    this.id = { field: this.idField === "id" ? undefined : this.idField, ...rule, hidden };
    if (name === undefined) return;
    this.fields.delete(name);
    this.inputs.delete(name);
  }

  private addKey(): void {
    const taken = new Set(this.scopes.values());
    const own = [...this.fields]
      .filter(
        ([name, { keys }]) =>
          !taken.has(name) && !["array", "object", "map", "boolean"].includes(keys.type as string),
      )
      .map(([name]) => name);
    const keyed = this.uses.find(({ place }) => place.key !== undefined);
    const parameter = keyed?.place.key;
    const member = parameter === undefined ? undefined : findMember(own, this.noun, parameter);
    const usualId =
      findMember(own, this.noun, "id") ??
      (member !== undefined && flat(member).endsWith("id") ? member : undefined);
    if (this.uses.some((use) => use.single || upserts(use))) {
      this.isKeyedByPath = keyed === undefined || keyed.place.scopes.length > 0;
      const [name, field] =
        parameter === undefined
          ? []
          : member === undefined
            ? this.hold(parameter, [parameter], true)
            : [member, this.claim(member)];
      if (field !== undefined) reveal(field);
      this.key = name ?? "";
      this.idField = this.isKeyedByPath ? this.free("path_key") : this.key;
      this.idType = field?.keys.type === "integer" ? "integer" : "string";
      this.id = {
        field: this.idField,
        kind: "client",
        hidden: this.isKeyedByPath || field?.keys.hidden === true || undefined,
      };
      if (!this.isKeyedByPath && Number(field?.keys.maxLength) > 255) delete field?.keys.maxLength;
      return;
    }
    const field = member === undefined ? undefined : this.fields.get(member);
    const isDemanded = field?.keys.required === true && field.keys.default === undefined;
    const isSent = member !== undefined && (this.inputs.has(member) || !this.uses.some(makes));
    const isChosen = isSent && (member !== usualId || isDemanded);
    if (member === undefined || field === undefined || !isChosen) {
      const shape = keyed?.operation.parameters.find(
        (one) => one.in === "path" && one.name === parameter,
      )?.shape;
      this.useId(
        member ?? (parameter === undefined || flat(parameter).endsWith("id") ? usualId : undefined),
        shape,
      );
      this.key = this.idField;
      return;
    }
    this.claim(member);
    reveal(field);
    this.key = member;
    if (
      member === usualId &&
      keyed?.place.scopes.length === 0 &&
      ["string", "integer"].includes(field.keys.type as string)
    ) {
      this.idField = member;
      this.idType = field.keys.type as string;
      this.id = { field: member, kind: "client", hidden: field.keys.hidden };
      return;
    }
    this.useId(usualId === member ? undefined : usualId);
    const parents = (keyed?.place.scopes ?? []).map(
      ({ collection }) => this.scopes.get(collection)?.split(".")[0] ?? "",
    );
    if (parents.length > 0) this.unique = [...new Set(parents), member];
    field.keys = { ...field.keys, required: true, unique: parents.length === 0 || undefined };
  }

  private addTimes(): void {
    for (const [role, pattern] of [
      ["created", CREATED],
      ["updated", UPDATED],
    ] as const) {
      const name = [...this.fields.keys()].find((one) => {
        const shape = this.shapeOf(one);
        return pattern.test(flat(one)) && shape !== undefined && fits(shape, "2030-01-31T12:00:00.000Z");
      });
      if (name !== undefined) {
        this.timestamps[role] = name;
        this.fields.delete(name);
        this.inputs.delete(name);
      } else if (role === "created" && this.names.includes("created_at"))
        this.timestamps[role] = { field: this.free("stored_at"), hidden: true };
      else this.timestamps[role] = false;
    }
  }
}

/** The query parameters of a write that may be its inputs. */
export function queryInputs(use: Use): Use["operation"]["parameters"] {
  return sendsFields(use) ? use.operation.parameters.filter((parameter) => parameter.in === "query") : [];
}
