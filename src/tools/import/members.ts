// The fields of a resource, from the members of its requests and replies.
import type { CheckedTypes } from "./checked.js";
import { agree } from "./compare.js";
import type { Draft } from "./drafts.js";
import { FieldDrafter, memberNames, showsNull, sight, type Sightings } from "./fields.js";
import { resembles } from "./groups.js";
import { freeName, isFieldName, member as read, snake } from "./names.js";
import { Unbindable } from "./operations.js";
import { fits } from "./placeholders.js";
import { isFile, isNumeric, isScalar, type Shape } from "./shape.js";
import { makes, queryInputs, recordOf, sendsFields, type Use } from "./uses.js";

/** What one operation says of a member. */
interface Offer {
  readonly use: Use;
  readonly shape: Shape;
  readonly required: boolean;
}

/** All that a body may be. A member is required if each requires it. */
export const bodiesOf = ({ body }: Use): readonly Shape[] =>
  body === undefined ? [] : [...new Set([body.record, ...body.variants])];

const uploads = ({ use, shape }: Offer): boolean =>
  isFile(shape) && /^(multipart|file)$/.test(use.formats[0] ?? "");

/** The CEL that tells whether text spells a number which a field could hold. */
function spellsNumber(text: string, { keys }: Draft): string {
  const digits = `[0-9]{1,${keys.type === "int64" ? 18 : 15}}`;
  const rest = keys.type === "number" ? "([.][0-9]+)?" : "";
  const signs = { minimum: ">=", exclusiveMinimum: ">", maximum: "<=", exclusiveMaximum: "<" };
  const bounds = Object.entries(signs).flatMap(([key, sign]) =>
    typeof keys[key] === "number" ? `double(${text}) ${sign} double('${keys[key]}')` : [],
  );
  return [`${text}.matches('^-?${digits}${rest}$')`, ...bounds].join(" && ");
}

/** The CEL for a number as text, or for text as a number where it spells one. */
function convert(
  field: string,
  sent: Shape,
  shown: readonly Shape[],
  target: Draft,
): { when: string; value: string } | undefined {
  const stored = read("self", field);
  const when = stored.includes("[") ? `${read("self", field, true)}.hasValue()` : `has(${stored})`;
  if (
    isNumeric(sent) &&
    shown.every((one) => one.kind === "string" && fits(one, "1") && fits(one, "1234567"))
  )
    return { when, value: `string(${stored})` };
  if (sent.kind === "string" && shown.every((one) => isNumeric(one) && fits(one, 1) && fits(one, 1234567)))
    return {
      when: `${when} && ${spellsNumber(stored, target)}`,
      value: `${target.keys.type === "number" ? "double" : "int"}(${stored})`,
    };
  return undefined;
}

export class Members {
  readonly uses: readonly Use[];
  readonly record: Shape | undefined;
  readonly fields = new Map<string, Draft>();
  /** From a member of replies to its field. */
  readonly outputs = new Map<string, string>();
  /** Members that replies must have, and that are null while unset. */
  readonly nulls: string[] = [];
  protected readonly shown: Shape[];
  protected readonly names: string[];
  private readonly inputs = new Map<Use, Map<string, string>>();
  private readonly types: CheckedTypes;

  constructor(uses: readonly Use[], types: CheckedTypes) {
    this.uses = uses;
    this.types = types;
    const record = (this.record = recordOf(uses));
    const replies = uses.flatMap(({ reply }) =>
      reply && record && (reply.bare !== undefined || resembles(reply.record, record)) ? [reply.record] : [],
    );
    this.shown = [...new Set([...(record === undefined ? [] : [record]), ...replies])];
    const writers = uses.filter(sendsFields).toSorted((a, b) => Number(makes(b)) - Number(makes(a)));
    this.names = memberNames([...this.shown, ...writers.flatMap(bodiesOf)]);
    if (this.names.length === 0)
      throw new Unbindable("No operation on these records says what fields they have.");
    for (const use of writers) this.inputs.set(use, new Map());
    for (const member of this.names) this.addMember(member, writers);
  }

  /** From each member that an operation sends to its field. */
  inputsOf(use: Use): ReadonlyMap<string, string> {
    return this.inputs.get(use) ?? new Map();
  }

  protected free(name: string): string {
    const isTaken = (one: string): boolean =>
      !isFieldName(one) ||
      [...this.names, ...this.fields.keys()].some((other) => other.toLowerCase() === one);
    return freeName(snake(name).slice(0, 44) || "field", isTaken);
  }

  /** Gives a member up to the runtime, as its id or one of its times. */
  protected remove(name: string): void {
    for (const inputs of this.inputs.values()) {
      this.fields.delete(inputs.get(name) ?? name);
      inputs.delete(name);
    }
    this.fields.delete(name);
  }

  private offersOf(member: string, use: Use, shown: Shape | undefined): Offer[] {
    const bodies = bodiesOf(use);
    const shapes = bodies
      .flatMap((body) => body.properties.get(member) ?? [])
      .filter((one) => !one.is("readOnly"));
    if (shapes.length > 0)
      return shapes.map((shape) => ({ use, shape, required: bodies.every((body) => body.requires(member)) }));
    // Some operations take their inputs from the query.
    const asked = queryInputs(use).find(({ name }) => name === member);
    const isOfUse =
      asked !== undefined && shown !== undefined && isScalar(shown) && agree(asked.shape, shown);
    return isOfUse ? [{ use, shape: asked.shape, required: asked.required }] : [];
  }

  private draft(member: string, offers: readonly Offer[], seen: Sightings): Draft | undefined {
    const makers = this.uses.filter(makes);
    const demanded =
      makers.length > 0 &&
      makers.every((maker) => offers.some(({ use, required }) => use === maker && required)) &&
      !offers.some(({ shape }) => shape.nullable);
    const [lead] = offers;
    if (lead !== undefined && uploads(lead)) {
      const keys = { required: demanded || undefined, hidden: true };
      const file = { keys: { type: "file" } };
      return lead.shape.kind === "array"
        ? { keys: { type: "array", ...keys }, items: file }
        : { keys: { ...file.keys, ...keys } };
    }
    // A form cannot send an empty list, so one that is left out is empty.
    const isListInForm =
      demanded &&
      offers.some(
        ({ use, shape }) =>
          use.formats.some((one) => one !== "json") && shape.kind === "array" && fits(shape, []),
      );
    const sightings = { ...seen, sent: offers.map(({ shape }) => shape), demanded };
    const holder = lead?.use.body?.record ?? this.record;
    const draft = new FieldDrafter(this.types).field(
      member,
      sightings,
      this.shown.length > 0,
      holder === undefined ? [] : [holder],
    );
    if (draft !== undefined && isListInForm) draft.keys.default = [];
    if (draft !== undefined && showsNull(sightings)) this.nulls.push(member);
    return draft;
  }

  private add(name: string, member: string, draft: Draft, offers: readonly Offer[]): void {
    this.fields.set(name, draft);
    for (const { use } of offers) this.inputs.get(use)?.set(member, name);
  }

  private addMember(member: string, writers: readonly Use[]): void {
    const seen = sight(member, [], this.shown);
    // Operations that agree on its type share a field.
    const camps: Offer[][] = [];
    for (const use of writers) {
      const [own, ...others] = this.offersOf(member, use, seen.shown[0]);
      if (own === undefined) continue;
      const camp = camps.find(
        ([lead = own]) =>
          uploads(lead) === uploads(own) && agree(own.shape, lead.shape) && agree(lead.shape, own.shape),
      );
      const offers = [own, ...others.filter(({ shape }) => shape.kind === own.shape.kind)];
      if (camp === undefined) camps.push(offers);
      else camp.push(...offers);
    }
    const isTwin = [...this.fields.keys()].some((other) => other.toLowerCase() === member.toLowerCase());
    const name = isFieldName(member) && !isTwin ? member : this.free(member);
    let [main, field]: [Offer[], Draft | undefined] = [[], undefined];
    for (const camp of [...camps.filter((one) => seen.shown.length === 0 || !one.some(uploads)), []]) {
      if (field === undefined && camp.length + seen.shown.length > 0)
        [main, field] = [camp, this.draft(member, camp, seen)];
    }
    if (field === undefined) return;
    this.add(name, member, field, main);
    for (const camp of camps.filter((one) => one !== main))
      this.setApart(member, camp, main.length === 0 ? field : undefined, seen);
    if (field.keys.writeOnly === true || field.keys.hidden === true) return;
    this.outputs.set(member, name);
    if (name !== member) field.keys.shownAs = member;
  }

  /** Stores what replies cannot show as it is. `shown` is the field that they have in its place. */
  private setApart(
    member: string,
    offers: readonly Offer[],
    shown: Draft | undefined,
    seen: Sightings,
  ): void {
    const [name, [lead]] = [this.free(`${member}_sent`), offers];
    const draft = this.draft(member, offers, { ...seen, shown: [], promised: false });
    if (draft === undefined || lead === undefined) return;
    this.add(name, member, { ...draft, note: `the document gives "${member}" different types` }, offers);
    const conversion =
      shown?.keys.readOnly === true && !uploads(lead)
        ? convert(name, lead.shape, seen.shown, shown)
        : undefined;
    if (shown === undefined || conversion === undefined) return;
    const { type, default: usual = null } = shown.keys;
    Object.assign(draft.keys, { writeOnly: undefined, hidden: true });
    shown.keys = {
      type,
      computed: `=${conversion.when} ? dyn(${conversion.value}) : ${JSON.stringify(usual)}`,
    };
  }
}
