import type { Json } from "./json.js";

/** JSON Schema 2020-12, as far as the OpenAPI export uses it. */
export type Schema = {
  readonly $ref?: string;
  readonly type?: string | readonly string[];
  readonly const?: Json;
  readonly enum?: readonly Json[];
  readonly anyOf?: readonly Schema[];
  readonly items?: Schema;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
  readonly additionalProperties?: Schema | false;
  readonly description?: string;
  readonly [keyword: string]: Json | undefined;
};

/** The sentences that are given, as one text. */
export function prose(...sentences: readonly (string | false | undefined)[]): string | undefined {
  return sentences.filter(Boolean).join(" ") || undefined;
}
