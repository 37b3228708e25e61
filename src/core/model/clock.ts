/** Where the runtime gets the time, in Unix milliseconds. A tenant's clock is never behind the real one. */
export interface Clock {
  now(tenant: string): number;
  /** The tenants whose clocks run ahead. */
  ahead(): Iterable<string>;
  /** For a clock that may be behind the real one after all: a time that no tenant's clock is behind. */
  readonly earliest?: number;
}

export const realClock: Clock = {
  now: (): number => Date.now(),
  ahead: (): string[] => [],
};
