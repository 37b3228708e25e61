// How long `serve` takes to answer, and how `check` grows with the spec.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { judge, median } from "../harness/load.js";
import { CLI, createKey, newFile, startNinefold } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

export async function startup() {
  const db = newFile();
  const secret = createKey(db);
  const [times, cpu] = [[], []];
  while (times.length < 5) {
    const server = await startNinefold(db, { secret });
    times.push(server.startup);
    cpu.push(server.cpu() / 1000);
    await server.stop();
  }
  judge(
    "the first reply within a second",
    `${median(times)} ms, CPU ${median(cpu)} ms`,
    median(times) < 1000,
  );
}

/** Each resource has a ref to the one before, a rule, states, an event and five routes. */
function writeSpec(size) {
  const each = (write) => Array.from({ length: size }, (_, at) => write(`thing${at}`, at)).join("");
  const file = join(settings.folder, `${size}.yaml`);
  writeFileSync(
    file,
    `ninefold: 1
service: { name: large }
auth: none
resources:${each(
      (name, at) => `
  ${name}:
    fields:
      title: { type: string, required: true, filter: true }
      amount: { type: integer, default: 0, sort: true }
      parent: { type: ref, to: thing${Math.max(0, at - 1)} }
    operations:
      update:
        require:
          - { that: "=self.amount < ${at + 100}", else: invalid_state }`,
    )}
states:${each(
      (name) => `
  ${name}:
    status:
      values: [open, closed]
      initial: open
      transitions:
        close: { from: open, to: closed }`,
    )}
endpoints:
  routes:${each(
    (name) => `
    POST /${name}: ${name}.create
    GET /${name}: ${name}.list
    GET /${name}/{id}: ${name}.get
    PATCH /${name}/{id}: ${name}.update
    POST /${name}/{id}/close: ${name}.close`,
  )}
events:
  types:${each((name) => `\n    ${name}.closed: ${name}.close`)}
`,
  );
  return file;
}

export function check() {
  const specs = [50, 150, 500].map((size) => ({ size, file: writeSpec(size), times: [] }));
  for (let round = 0; round < settings.rounds; round++) {
    for (const { file, times } of specs) {
      const started = performance.now();
      execFileSync(process.execPath, [CLI, "check", file], { stdio: "pipe" });
      times.push(performance.now() - started);
    }
  }
  for (const { size, times } of specs) console.log(`${size} resources: ${median(times).toFixed(0)} ms`);
  // Differences leave out the fixed cost of starting, which would hide a curve.
  const slope = (from, to) => (median(to.times) - median(from.times)) / (to.size - from.size);
  const [early, late] = [slope(specs[0], specs[1]), slope(specs[1], specs[2])];
  judge(
    "time in proportion to the spec",
    `${early.toFixed(1)} ms for each resource up to 150, then ${late.toFixed(1)} ms`,
    late <= early * 1.5,
  );
}
