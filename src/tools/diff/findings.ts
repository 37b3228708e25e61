import type { JsonObject, Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type { Version } from "../../core/model/versions.js";

/** Worst first. */
export const SEVERITIES = ["breaking", "risky", "safe"] as const;

export type Severity = (typeof SEVERITIES)[number];

/** One entry of `differs`. Those of a lower rank must come first. */
export interface Remedy {
  readonly entry: JsonObject;
  readonly rank: number;
}

export interface Finding {
  readonly severity: Severity;
  /** What changed, in the client's words, such as `order.total`. */
  readonly subject: string;
  /** Reads on from the subject. */
  readonly reason: string;
  /** Roughly where a spec says it. */
  readonly at: Path;
  readonly remedy?: Remedy;
}

/** A model, and the version of it that a client gets. */
export interface Side {
  readonly model: Model;
  readonly version: Version;
}

/** What one client had, and what it gets now. */
export interface Comparison {
  readonly before: Side;
  readonly after: Side;
  readonly findings: Finding[];
  /** From a word of the new spec to the one that it replaces. A rule that differs only in these is the same. */
  readonly aliases: Map<string, string>;
}

export type Report = (severity: Severity, reason: string, key?: string | Path, remedy?: Remedy) => void;

export function reporterFor({ findings }: Comparison, subject: string, at: Path): Report {
  return (severity, reason, key = [], remedy): void =>
    void findings.push({ severity, subject, reason, at: at.concat(key), remedy });
}

export function listed(values: readonly unknown[]): string {
  return values.map((value) => JSON.stringify(value)).join(", ");
}
