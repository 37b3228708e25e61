// One resource, from the operations that work on its records.
import type { Json, JsonObject } from "../../core/model/json.js";
import type { CheckedTypes } from "./checked.js";
import { PLACEHOLDER, type Draft } from "./drafts.js";
import type { Group } from "./groups.js";
import { findIdRule, findMember } from "./ids.js";
import { Members } from "./members.js";
import { flat, snake } from "./names.js";
import { Unbindable } from "./operations.js";
import { fits } from "./placeholders.js";
import type { Shape } from "./shape.js";
import { makes, upserts } from "./uses.js";

const CREATED =
  /^(created|created(at|on|time|date)|(create|creation)(time|date|timestamp)|datecreated)(utc)?$/;
const UPDATED =
  /^(last)?(updated|modified|(updated?|modified)(at|on|time|date)|date(updated|modified))(utc)?$/;

/** A field that picks records cannot be secret. Hidden, it still stays out of replies. */
export function reveal(field: Draft): void {
  if (field.keys.writeOnly === true) field.keys = { ...field.keys, writeOnly: undefined, hidden: true };
}

/** Nor can it be a 64-bit integer. */
function makeKey(field: Draft): void {
  reveal(field);
  if (field.keys.type === "int64") field.keys.type = "integer";
}

/** Finds the resource that a collection holds, if it is drafted. */
export type FindParent = (collection: string) => Resource | undefined;

export class Resource extends Members {
  readonly name: string;
  readonly noun: string;
  readonly timestamps: Record<string, Json> = {};
  /** From a collection above it to the field, or the way through refs, that names its record there. */
  readonly scopes = new Map<string, string>();
  /** Those that its routes are guessed to run. */
  readonly actions = new Map<string, JsonObject>();
  /** The resource that each of its refs leads to. */
  readonly parents = new Map<string, Resource>();
  /** The resources of which each of its records has one, each with its ref to that record. */
  readonly companions = new Map<string, string>();
  /** Whether each record is created with its parent. */
  isCompanion = false;
  id: JsonObject = {};
  idField = "id";
  idType = "string";
  /** The field that the last parameter of a path gives. */
  key = "id";
  /** Fields that are unique together. */
  unique: readonly string[] = [];
  /** Whether the id is made of all the parameters of the path. */
  isKeyedByPath = false;

  constructor({ name, noun, uses }: Group, types: CheckedTypes, findParent: FindParent) {
    super(uses, types);
    this.name = name;
    this.noun = noun;
    this.addScopes(findParent);
    this.addKey();
    this.addTimes();
  }

  /** Whether requests can bring its records about. */
  get isMade(): boolean {
    const isSingle = this.id.kind === "single";
    return this.isCompanion || this.uses.some((use) => makes(use) || (isSingle && use.verb === "update"));
  }

  /** Whether each parent has one record, which no route creates. */
  private get isImplied(): boolean {
    return this.uses.every((use) => use.single && !makes(use));
  }

  /** Has the parent's create make the record, if the ref to it tells all that the path does. */
  private joinParent(): boolean {
    const [[field, parent] = []] = this.parents;
    const keys = this.fields.get(field ?? "")?.keys;
    if (!this.isImplied || field === undefined || parent === undefined || keys === undefined) return false;
    if ([...this.scopes.values()].some((way) => way.split(".")[0] !== field)) return false;
    Object.assign(keys, { required: true, unique: true, filter: undefined });
    parent.companions.set(this.name, field);
    this.key = this.idField = this.free("own_key");
    this.id = { field: this.idField, hidden: true };
    this.isCompanion = true;
    return true;
  }

  /** Whether a route creates records that can then be found under these collections. */
  isCreatedUnder(collections: readonly string[]): boolean {
    return this.uses
      .filter((use) => makes(use) && !upserts(use))
      .some((use) => {
        const given = [
          ...use.place.scopes.map(({ collection }) => this.scopes.get(collection)),
          ...this.inputsOf(use).values(),
        ];
        return collections.every((collection) => given.includes(this.scopes.get(collection)));
      });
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
        ([name, { keys }]) =>
          flat(name) === flat(guess) &&
          keys.computed === undefined &&
          (keys.type === "integer" || keys.type === "int64" || keys.type === "string"),
      );
      if (found === undefined || flat(guess) === "id" || [...this.scopes.values()].includes(found[0]))
        continue;
      const shown = this.shapeOf(found[0]);
      const words =
        shape?.enum ?? (type === "integer" && found[1].keys.type === "string" ? ["1"] : undefined);
      if (
        words === undefined
          ? found[1].keys.enum !== undefined
          : shown !== undefined && !words.every((word) => fits(shown, word))
      )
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
          ([other]) =>
            parent !== undefined &&
            findParent(other) === parent &&
            !place.scopes.some((scope) => scope.collection === other),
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
        const [name, field] = this.hold(parameter, guesses, isAlwaysGiven || this.isImplied);
        this.scopes.set(collection, name);
        makeKey(field);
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
        if (parent.unique.length > 0 || parent.isKeyedByPath || parent.id.kind === "single") continue;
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
        this.parents.set(name, parent);
        nearest ??= [name, parent];
      }
    }
  }

  shapeOf(name: string): Shape | undefined {
    const [lead, ...others] = this.shown.flatMap((shape) => shape.properties.get(name) ?? []);
    return lead?.and(others);
  }

  private useId(name: string | undefined, fallback?: Shape): void {
    const rule = findIdRule(name === undefined ? fallback : (this.shapeOf(name) ?? fallback), fallback);
    if (rule === undefined) throw new Unbindable(`No kind of id fits the schema of "${name ?? "id"}".`);
    this.idField = name ?? this.free("id");
    this.idType = rule.kind === "counter" && rule.length === undefined ? "integer" : "string";
    const hidden = (name === undefined ? this.shown.length > 0 : !this.outputs.has(name)) || undefined;
    this.id = { field: this.idField === "id" ? undefined : this.idField, ...rule, hidden };
    if (name === undefined) return;
    this.remove(name);
  }

  private addKey(): void {
    if (this.uses.every(({ single, place }) => single && place.scopes.length === 0)) {
      this.key = this.idField = this.free("single_key");
      this.id = { field: this.idField, kind: "single", hidden: true };
      return;
    }
    if (this.joinParent()) return;
    const taken = new Set(this.scopes.values());
    const own = [...this.fields]
      .filter(
        ([name, { keys }]) =>
          !taken.has(name) &&
          (keys.computed === undefined || flat(name).endsWith("id")) &&
          /^(string|int.*|number|json|date)$/.test(keys.type as string),
      )
      .map(([name]) => name);
    const keyed =
      this.uses.find(({ place }) => place.key !== undefined) ?? this.uses.find(({ lookup }) => lookup);
    const parameter = keyed?.place.key ?? keyed?.lookup?.name;
    const shape =
      keyed?.lookup?.shape ??
      keyed?.operation.parameters.find((one) => one.in === "path" && one.name === parameter)?.shape;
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
      if (field !== undefined) makeKey(field);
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
    const makers = this.uses.filter(makes);
    const isSent = member !== undefined && makers.every((use) => this.inputsOf(use).get(member) === member);
    const hasNoRule = member !== undefined && findIdRule(this.shapeOf(member)) === undefined;
    const isChosen = isSent && field?.keys.type !== "json" && (member !== usualId || isDemanded || hasNoRule);
    if (member === undefined || field === undefined || !isChosen) {
      this.useId(
        member ?? (parameter === undefined || flat(parameter).endsWith("id") ? usualId : undefined),
        shape,
      );
      this.key = this.idField;
      return;
    }
    this.claim(member);
    makeKey(field);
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
        return (
          pattern.test(flat(one)) &&
          this.outputs.get(one) === one &&
          one !== this.key &&
          ![...this.scopes.values()].includes(one) &&
          shape !== undefined &&
          fits(shape, "2030-01-31T12:00:00.000Z")
        );
      });
      if (name !== undefined) {
        this.timestamps[role] = name;
        this.remove(name);
      } else if (role === "created" && this.names.includes("created_at"))
        this.timestamps[role] = { field: this.free("stored_at"), hidden: true };
      else this.timestamps[role] = false;
    }
  }
}
