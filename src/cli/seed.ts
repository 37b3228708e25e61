import { count } from "../core/values/text.js";
import { Option, type Command } from "commander";
import type { Engine } from "../runtime/engine/engine.js";
import type { Model } from "../core/model/model.js";
import type { Seeded, SeedOptions } from "../data/seed/apply.js";
import { dbOption, loadModel } from "./options.js";

export function seedOption(): Option {
  return new Option("--seed <file>", "add the records and keys of a seed file that are not there yet").env(
    "NINEFOLD_SEED",
  );
}

/** Checks a seed file, before any database is touched, and gives a function that applies it. */
export async function prepareSeed(
  model: Model,
  file: string | undefined,
): Promise<(engine: Engine, options?: SeedOptions) => Promise<Seeded | undefined>> {
  if (file === undefined) return () => Promise.resolve(undefined);
  const [{ loadSeed }, { applySeed }] = await Promise.all([
    import("../data/seed/read.js"),
    import("../data/seed/apply.js"),
  ]);
  const seed = loadSeed(model, file);
  return (engine, options) => applySeed(engine, seed, options);
}

export function describeSeeded({ tenant, records, keys, people, skipped }: Seeded): string {
  const joined = people === undefined ? "" : `${count(people, "member")}, `;
  const rest = skipped === 0 ? "" : ` It had ${skipped} already.`;
  return `Added ${joined}${count(records, "record")} and ${count(keys, "key")} to the tenant ${tenant}.${rest}`;
}

async function seed(
  spec: string,
  file: string,
  flags: { readonly db: string; readonly tenant?: string },
): Promise<void> {
  const model = await loadModel(spec);
  const apply = await prepareSeed(model, file);
  const { withEngine } = await import("./offline.js");
  const seeded = await withEngine(model, flags.db, (engine) => apply(engine, { tenant: flags.tenant }));
  if (seeded !== undefined) console.log(describeSeeded(seeded));
}

export function addSeed(program: Command): void {
  program
    .command("seed")
    .summary("add records and keys from a file")
    .description("Adds the records and keys that are not there yet, in one commit and without events.")
    .argument("<spec>", "the spec's file")
    .argument("<file>", "a YAML or JSON file with tenant, keys, people and records")
    .addOption(dbOption().makeOptionMandatory())
    .option("--tenant <tenant>", "whose they become (default: the file's tenant, else default)")
    .action(seed);
}
