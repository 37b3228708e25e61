// The results of scenarios, for people and as JUnit XML.
import { count } from "../../core/values/text.js";
import type { Coverage } from "./coverage.js";
import type { Note, Result } from "./run.js";

/** Replies choose some of this text, which must not steer a terminal. */
export function indent(text: string, spaces: number): string {
  return text.replace(/[^\P{Cc}\n]/gu, " ").replace(/^(?=.)/gm, " ".repeat(spaces));
}

export function verdictOf({ failures, skipped }: Result): "failed" | "skipped" | "passed" {
  return failures.length > 0 ? "failed" : skipped.length > 0 ? "skipped" : "passed";
}

function describeFailure({ place, frame, message }: Note): string {
  return `${place}\n${frame}\n${indent(message, 2)}`;
}

/** A step without a reason of its own comes after one that has. */
function describeSkipped({ skipped }: Result): string {
  const rest = skipped.filter(({ message }) => message === "").length;
  const lines = skipped.flatMap(({ place, message }) =>
    message === "" ? [] : `${place}: skipped. ${message}.`,
  );
  return [...lines, ...(rest === 0 ? [] : [`Skipped too: the ${count(rest, "step")} after it.`])].join("\n");
}

export function describeResult(result: Result): string {
  const label = { passed: "ok  ", failed: "FAIL", skipped: "skip" }[verdictOf(result)];
  const details = [...result.failures.map(describeFailure), describeSkipped(result)].filter(Boolean);
  return [indent(`${label} ${result.name}`, 2), ...details.map((one) => indent(one, 7))].join("\n");
}

export function describeCoverage(coverage: Coverage): string {
  const kinds = (["transition", "rule", "error"] as const).map((kind) => ({ kind, ...coverage.tell(kind) }));
  const reached = kinds.map(({ kind, all, missed }) => `${all - missed.length} of ${count(all, kind)}`);
  const lines = kinds.flatMap(({ missed }) =>
    missed.map(({ place, kind, name }) => `  ${place}: ${kind === "rule" ? "" : `${kind} `}${name}`),
  );
  return [`Reached ${reached.join(", ")}.${lines.length > 0 ? " No scenario reached:" : ""}`, ...lines].join(
    "\n",
  );
}

export function summarise(results: readonly Result[]): string {
  const having = (verdict: string): number => results.filter((one) => verdictOf(one) === verdict).length;
  const steps = results.reduce((sum, { skipped }) => sum + skipped.length, 0);
  const skipped = steps === 0 ? "" : `, ${having("skipped")} with skipped steps`;
  return `${count(results.length, "scenario")}: ${having("passed")} passed, ${having("failed")} failed${skipped}.`;
}

/** XML has no way to write most control characters. */
function escape(text: string): string {
  return text
    .toWellFormed()
    .replace(/[^\P{Cc}\n]|[\uFFFE\uFFFF]/gu, " ")
    .replace(/[&<>"\n]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

function toElement(
  name: string,
  attributes: Readonly<Record<string, string | number>>,
  content = "",
): string {
  const written = Object.entries(attributes).map(([key, value]) => ` ${key}="${escape(String(value))}"`);
  return `<${name}${written.join("")}>${content}</${name}>\n`;
}

function toCase(result: Result): string {
  const { file, name, seconds, failures } = result;
  const [verdict, message = ""] = [verdictOf(result), failures[0]?.message];
  const content = {
    passed: "",
    skipped: toElement("skipped", { message: describeSkipped(result) }),
    failed: toElement("failure", { message }, escape(failures.map(describeFailure).join("\n\n"))),
  }[verdict];
  return toElement("testcase", { name, classname: file, file, time: seconds.toFixed(3) }, content);
}

export function toJUnit(service: string, results: readonly Result[]): string {
  const total = (name: string, some: readonly Result[]): Record<string, string | number> => ({
    name,
    tests: some.length,
    failures: some.filter((one) => verdictOf(one) === "failed").length,
    skipped: some.filter((one) => verdictOf(one) === "skipped").length,
    time: some.reduce((sum, { seconds }) => sum + seconds, 0).toFixed(3),
  });
  const suites = [...new Set(results.map(({ file }) => file))].map((file) => {
    const own = results.filter((one) => one.file === file);
    return toElement("testsuite", total(file, own), `\n${own.map(toCase).join("")}`);
  });
  return `<?xml version="1.0" encoding="UTF-8"?>\n${toElement("testsuites", total(service, results), `\n${suites.join("")}`)}`;
}
