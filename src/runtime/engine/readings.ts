// Whose records each variable and target of an event has read, so that one person's erasure spares another's mail.
import { readsMember, readsOf } from "../../core/expression/reads.js";
import type { EmailTemplates, Emitter, Target } from "../../core/model/events.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { expressionsOf, type Expression, type Values } from "../../core/model/value.js";
import { Met } from "./met.js";
import type { Records } from "./records.js";

/** The member of an event's context that has, by use, the mentions which that has not read. */
export const SPARED = "spared";

/** Names what keeps a copy: a variable, or the deliveries to a target. */
export function toUse(kind: string, name: string): string {
  return `${kind} ${name}`;
}

function listRead(target: Target): Expression[] {
  if (target.kind === "webhook") return [target.url, target.keyHolder].filter((one) => one !== undefined);
  const { from, to, cc, bcc, replyTo, subject, text, html }: EmailTemplates = target.message;
  return [from, to, cc, bcc, replyTo, subject, text, html].flat().flatMap(expressionsOf);
}

export const listUses = once(({ vars, targets }: Emitter): readonly (readonly [string, Expression[]])[] => [
  ...Array.from(vars, ([name, template]) => [toUse("var", name), expressionsOf(template)] as const),
  ...targets.map((target) => [toUse(target.kind, target.name), listRead(target)] as const),
]);

const computesFromCaller = once(({ resources }: Model): boolean =>
  [...resources.values()]
    .flatMap(({ computed }) => [...computed.values()])
    .some((field) => readsOf(expressionsOf(field.computed), "caller").length > 0),
);

export function isSpared(context: unknown, use: string, mention: string): boolean {
  const spared = (context as Values | undefined)?.[SPARED] as Record<string, string[]> | undefined;
  return spared?.[use]?.includes(mention) === true;
}

export class Readings {
  readonly #records: Records;
  readonly #met = new Map<string, Met>();

  constructor(records: Records) {
    this.#records = records;
  }

  /** Run it in `resolve`. */
  trace<T>(use: string, compute: () => T): T {
    const met = this.#met.get(use) ?? new Met();
    this.#met.set(use, met);
    return this.#records.trace(met, compute);
  }

  listMentions(): string[] {
    return [...this.#met.values()].flatMap((met) => met.listMentions());
  }

  /** `others` are the event's mentions besides its own record's, and `callers` those of its caller. */
  listSpared(model: Model, emitter: Emitter, others: string[], callers: string[]): Values | undefined {
    const read = new Map<string, string[]>();
    // The variables come first, and read none of each other.
    for (const [use, expressions] of listUses(emitter)) {
      const vars = [...emitter.vars.keys()].filter((name) => readsMember(expressions, "vars", [name]));
      read.set(use, [
        ...(this.#met.get(use)?.listMentions() ?? []),
        ...vars.flatMap((name) => read.get(toUse("var", name)) ?? []),
        ...(computesFromCaller(model) || readsOf(expressions, "caller").length > 0 ? callers : []),
      ]);
    }
    const spared = [...read]
      .map(([use, mentions]) => [use, new Set(mentions)] as const)
      .map(([use, mentions]) => [use, others.filter((one) => !mentions.has(one))] as const)
      .filter(([, mentions]) => mentions.length > 0);
    return spared.length === 0 ? undefined : Object.fromEntries(spared);
  }
}
