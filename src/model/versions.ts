export interface Versions {
  /** Absent where the service has one version. */
  readonly header?: string;
  readonly current: Version;
  readonly default: Version;
  /** Newest first, the current one included. */
  readonly all: ReadonlyMap<string, Version>;
}

export interface Version {
  /** Empty where the service has one version. */
  readonly name: string;
  /** Unix milliseconds. */
  readonly deprecated?: number;
  readonly sunset?: number;
  /** How it differs from the next newer version. */
  readonly differs: readonly Difference[];
}

export interface Difference {
  readonly resource: string;
  /** The field's name in the next newer version. */
  readonly field: string;
  readonly named?: string;
  readonly absent?: boolean;
  /** From the newer version's values to this one's. */
  readonly values?: ReadonlyMap<string, string>;
}
