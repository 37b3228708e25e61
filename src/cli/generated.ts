// What the commands that write a view of a spec have in common.
import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Option } from "commander";
import { messageOf, SetupError } from "../core/model/errors.js";
import type { Model } from "../core/model/model.js";
import type { Version } from "../core/model/versions.js";

export function apiVersionOption(): Option {
  return new Option("--api-version <version>", "the API version (default: the current one)");
}

export function pickVersion({ versions }: Model, name: string | undefined): Version {
  const version = name === undefined ? versions.current : versions.all.get(name);
  if (version !== undefined) return version;
  const known = versions.declared ? `It has: ${[...versions.all.keys()].join(", ")}.` : "It declares none.";
  throw new SetupError(`The spec has no version ${JSON.stringify(name)}. ${known}`);
}

/** Writes a file that starts with `mark`. It replaces only an empty file, or one that starts the same way. */
export function writeGenerated(file: string, content: string, mark: string): void {
  try {
    const old = statSync(file, { throwIfNoEntry: false });
    if (old?.isDirectory() === true) throw new Error("it is a folder");
    if (old !== undefined && old.size > 0 && !readFileSync(file, "utf8").startsWith(mark))
      throw new Error("it exists, and this command did not generate it. It was left as it is");
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
  } catch (error) {
    throw new SetupError(`Cannot write ${file}: ${messageOf(error)}.`);
  }
}
