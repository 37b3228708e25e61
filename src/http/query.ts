import { suggest } from "../model/suggest.js";
import { quote } from "../values/text.js";
import { malformed } from "./message.js";

const MOST_PARAMETERS = 1000;

/** A query string. Each reader takes the parameters that are its own, and what nobody takes is refused. */
export class QueryParameters {
  readonly #left = new Map<string, string[]>();
  readonly #asked: string[] = [];

  constructor(query: string) {
    if (query === "") return;
    const pairs = [...new URLSearchParams(query)];
    if (pairs.length > MOST_PARAMETERS)
      throw malformed(`The query may have at most ${MOST_PARAMETERS} parameters.`);
    for (const [name, value] of pairs) this.#left.set(name, [...(this.#left.get(name) ?? []), value]);
  }

  get names(): string[] {
    return [...this.#left.keys()];
  }

  takeAll(name: string): string[] {
    const values = this.#left.get(name) ?? [];
    this.#left.delete(name);
    this.#asked.push(name);
    return values;
  }

  take(name: string): string | undefined {
    const [value, second] = this.takeAll(name);
    if (second !== undefined) throw malformed(`The query parameter ${quote(name)} is given more than once.`);
    return value;
  }

  /** `others` gives further names that would have been taken, for "did you mean". */
  refuseRest(others: () => string[] = (): string[] => []): void {
    for (const name of this.#left.keys()) {
      const hint = suggest(name, [...this.#asked, ...others()]);
      throw malformed(
        `The query parameter ${quote(name)} is not known here.${hint === undefined ? "" : ` ${hint}`}`,
      );
    }
  }
}
