/** Where the runtime gets the time, in Unix milliseconds. A tenant's clock is never behind the real one. */
export interface Clock {
  now(tenant: string): number;
  /** The tenants whose clocks run ahead. */
  ahead(): Iterable<string>;
}

export const realClock: Clock = {
  now: (): number => Date.now(),
  ahead: (): string[] => [],
};
