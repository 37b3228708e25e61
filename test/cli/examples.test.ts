// Every example goes through every command. A command gets what it asks for, by the names of its arguments.
import { copyFileSync, existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { createProgram } from "../../src/cli/program.js";
import { isNeeded } from "../../src/core/model/value.js";
import { sample } from "../../src/core/values/samples.js";
import { applySeed, createOpenApi, loadSeed, loadSpec, runAsSystem } from "../../src/index.js";
import { withEngine } from "../../src/cli/offline.js";
import { Refusal } from "../../src/core/model/errors.js";
import { client } from "../support/client.js";
import { inProcess } from "../support/command.js";
import { runSql } from "../support/database.js";
import { example, examplePath, ROOT, scratch } from "../support/files.js";
import { mailbox } from "../support/mailbox.js";
import { receiver } from "../support/receiver.js";

const tenant = "default";

function listCommands(command = createProgram(), path: string[] = []) {
  return command.commands.length === 0
    ? [{ path, command }]
    : command.commands.flatMap((one) => listCommands(one, [...path, one.name()]));
}

function lack(wanted, title) {
  throw new Error(`Give this test a value for the ${wanted} of "${title}".`);
}

/** A server is stopped once it has said that it is ready. */
async function run(args: string[]) {
  const others = process.listeners("SIGINT");
  const { code, stdout, stderr } = await inProcess(args, async (output) => {
    if (!args.includes("--port")) return;
    await expect.poll(output, { interval: 5 }).toContain("listening on");
    const ready = await client(/listening on (\S+)/.exec(output())?.[1]).get("/_ready");
    for (const stop of process.listeners("SIGINT")) if (!others.includes(stop)) stop("SIGINT");
    expect(ready.status).toBe(200);
  });
  expect(code, `${args.join(" ")}\n${stdout}${stderr}`).toBe(0);
  return { stdout, stderr };
}

/** Adds the seed, and one record of each resource that takes plain samples. No worker runs, so nothing is sent. */
function populate(model, db, seed) {
  return withEngine(model, db, async (engine) => {
    const made = new Map<string, any>();
    const fixed = loadSeed(model, seed);
    await applySeed(engine, fixed, { tenant, keys: false });
    for (const { resource, values } of fixed.records) made.set(resource.name, values[resource.id.field]);
    const { routes, time } = model.endpoints;
    const sampling = {
      format: routes[0].request,
      time: time.input,
      refer: (name) => made.get(name),
      step: 0,
    };
    for (const { name, id, fields, operations } of model.resources.values()) {
      const create = operations.get("create");
      if (create === undefined) continue;
      const all = [...fields.values(), ...create.input.values()];
      const isPlain = ({ type, readOnly }) =>
        type.kind === "string" && !readOnly && !type.enum && !type.format;
      // A `require` may ask for more than the fields do.
      for (const sent of [
        all.filter(isNeeded),
        all.filter((field: any) => isNeeded(field) || isPlain(field)),
      ]) {
        const input = Object.fromEntries(
          sent.map((field) => [field.name, sample(field.type, field, sampling)]),
        );
        const record: any = await runAsSystem(engine, { tenant, operation: create.id, input }).catch(
          (error) => (error instanceof Refusal ? undefined : Promise.reject(error)),
        );
        if (record?.[id.field] === undefined) continue;
        made.set(name, record[id.field]);
        break;
      }
    }
    return [...made];
  });
}

test.each(readdirSync(join(ROOT, "examples")))("the example %s goes through every command", async (name) => {
  const named = Array.from(example(name).matchAll(/\benv: (\w+)/g), ([, variable]) => variable);
  for (const variable of ["NINEFOLD_ENCRYPTION_KEY", ...named])
    vi.stubEnv(variable, "a key for tests that is long enough to pass");
  onTestFinished(() => void vi.unstubAllEnvs());
  const [spec, folder] = [examplePath(name), scratch()];
  const [model, { url: smtp }] = [loadSpec(spec), await mailbox()];
  for (const { env, required, type } of model.settings?.declared.values() ?? []) {
    const isUrl = type.kind === "string" && type.format === "url";
    if (required)
      vi.stubEnv(env, isUrl ? (await receiver()).url : "a key for tests that is long enough to pass");
  }
  const [filled, openapi, exported] = ["filled.db", "openapi.json", "data.jsonl"].map((file) =>
    join(folder, file),
  );
  let seed = join(dirname(spec), "seed.yaml");
  if (!existsSync(seed)) writeFileSync((seed = join(folder, "seed.yaml")), "records: {}");
  writeFileSync(openapi, JSON.stringify(createOpenApi(model)));
  const [[resource, id]] = await populate(model, filled, seed);
  const hasKeys = model.auth.schemes.some(({ type }) => type === "apiKey");
  const key =
    hasKeys && (await run(["keys", "create", spec, "--db", filled, "--tenant", tenant])).stdout.trim();
  await run(["export", spec, "--db", filled, "-o", exported]);
  const recordsIn = (db) => runSql(db, `SELECT * FROM "${resource}"`);

  for (const { path, command } of listCommands()) {
    const title = path.join(" ");
    if (path[0] === "keys" && !hasKeys) continue;
    const [db, output] = [join(folder, `${title}.db`), join(folder, `${title}-output.ts`)];
    if (title === "client") mkdirSync(output);
    const offers = (flag) => command.options.some(({ long }) => long === flag);
    const values = { spec, old: spec, new: spec, file: seed, operation: `${resource}.get`, dir: output };
    const valueOf = (wanted) =>
      ({ ...values, db, output, tenant, confirm: tenant, key, openapi })[wanted] ?? lack(wanted, title);
    // A server starts empty, as it would send what the samples have set off.
    if (!offers("--port") && title !== "load") copyFileSync(filled, db);
    const extra =
      {
        load: ["-i", exported],
        run: ["--tenant", tenant, "--id", String(id)],
        verify: ["--random", "1", "--steps", "250"],
      }[title] ?? [];
    const { stdout, stderr } = await run([
      ...path,
      ...command.registeredArguments
        .filter(({ variadic }) => !variadic)
        .map((argument) => valueOf(argument.name())),
      ...command.options.flatMap((option) => (option.mandatory ? [option.long, valueOf(option.name())] : [])),
      ...(offers("--port") ? ["--port", "0", "--smtp", smtp] : []),
      ...(offers("--log-level") ? ["--log-level", "silent"] : []),
      ...extra,
    ]);
    expect(stdout + stderr, title).not.toBe("");
    expect(stdout, title).toContain(["export", "run"].includes(title) ? JSON.stringify(id) : "");
    expect(stdout, title).toMatch(
      title === "test" ? /Reached (\d+) of \1 transitions.*\d passed, 0 failed\.\n$/s : "",
    );
    if (offers("--port")) continue;
    const found = await recordsIn(title === "backup" ? output : db);
    const kept = expect.arrayContaining(await recordsIn(filled));
    expect(found, title).toEqual(title === "tenants delete" ? [] : kept);
  }
});
