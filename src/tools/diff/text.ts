import type { Diff } from "./diff.js";
import { SEVERITIES } from "./findings.js";

export function formatDiff({ changes, versions, cover, shared }: Diff): string {
  const warning = shared
    ? `Warning: both specs include the very same ${shared.join(", ")}, so no change there can show. ` +
      "Put the old spec in a folder of its own, with the files that it had.\n\n"
    : "";
  if (changes.length === 0) return `${warning}No change that a client could meet.`;
  const entries = changes.map(({ severity, place, path, reason, versions: affected }) => {
    const whose =
      affected.length === 0
        ? ""
        : ` [${affected.length === 1 ? "version" : "versions"} ${affected.join(", ")}]`;
    return `${place}: ${severity}: ${reason}\n  at ${path}${whose}`;
  });
  const advice = cover && [
    `To keep clients of version ${cover.version} working, merge these lines into the new spec.`,
    "Their values and conversions are guesses: check them, then run diff again.",
    "",
    cover.yaml,
  ];
  const counts = SEVERITIES.map(
    (severity) => `${changes.filter((change) => change.severity === severity).length} ${severity}`,
  );
  const verdicts = Object.entries(versions).map(([name, severity]) => `Version ${name}: ${severity}.`);
  return (
    warning +
    [entries.join("\n"), advice?.join("\n"), [...verdicts, `${counts.join(", ")}.`].join("\n")]
      .filter(Boolean)
      .join("\n\n")
  );
}
