// Load from wrk, in short rounds that take turns, so that a busy machine slows all sides alike.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { settings } from "./settings.js";

export const CONNECTIONS = 32;
const WARM_UP_SECONDS = 3;
const SCRIPT = fileURLToPath(new URL("load.lua", import.meta.url));

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** One round. `load.lua` explains the placeholders. A single wrong reply fails the benchmark. */
export async function runLoad(server, request, seconds = settings.seconds) {
  const { method = "GET", path, body = "", expected, values = [""], idempotent = false } = request;
  const file = join(settings.folder, "values.txt");
  writeFileSync(file, `${values.join("\n")}\n`);
  const headers = Object.entries({ ...server.headers, ...request.headers }).flatMap(([name, value]) => [
    "-H",
    `${name}: ${String(value)}`,
  ]);
  // Scattered over the index, as random keys are.
  const key = idempotent ? `@amount-${randomUUID().slice(0, 18)}-@count` : "";
  const flags = ["-t1", `-c${CONNECTIONS}`, `-d${seconds}s`, "--timeout", "10s", "-s", SCRIPT, ...headers];
  const before = server.cpu();
  const { stdout } = await promisify(execFile)("wrk", [
    ...flags,
    server.url,
    "--",
    method,
    path,
    body,
    expected,
    file,
    key,
  ]);
  const { requests, microseconds, failed, p50, p99 } = JSON.parse(stdout.trim().split("\n").at(-1));
  if (failed > 0)
    throw new Error(`${server.name}: ${failed} of ${requests} replies to ${method} ${path} were wrong.`);
  return { rate: (requests / microseconds) * 1e6, cpu: (server.cpu() - before) / requests, p50, p99 };
}

/** Prints and gives each side's medians, after one round that is thrown away. Ratios are the first side's to each. */
export async function compare(title, sides) {
  const rounds = sides.map(() => []);
  for (let round = 0; round <= settings.rounds; round++) {
    for (const [index, { server, request }] of sides.entries()) {
      const result = await runLoad(server, request, round === 0 ? WARM_UP_SECONDS : settings.seconds);
      if (round > 0) rounds[index].push(result);
    }
  }
  const [first] = rounds;
  const results = rounds.map((own, index) => {
    const of = (name) => median(own.map((result) => result[name]));
    const cells = [
      title.padEnd(14),
      (sides[index].name ?? sides[index].server.name).padEnd(26),
      `${of("rate").toFixed(0).padStart(6)}/s`,
      `p50 ${(of("p50") / 1000).toFixed(1).padStart(5)} ms`,
      `p99 ${(of("p99") / 1000).toFixed(1).padStart(6)} ms`,
      `CPU ${of("cpu").toFixed(0).padStart(4)} µs`,
    ];
    const ratios = own.map(({ rate }, round) => first[round].rate / rate).toSorted((a, b) => a - b);
    const ratio = median(ratios);
    const middleHalf = [1, 3].map((quarter) => ratios[(ratios.length * quarter) >> 2].toFixed(2)).join("-");
    const byCpu = median(own.map(({ cpu }, round) => cpu / first[round].cpu));
    if (index > 0) cells.push(`ratio ${ratio.toFixed(2)} (${middleHalf}), by CPU ${byCpu.toFixed(2)}`);
    console.log(cells.join("  "));
    return { rate: of("rate"), ratio };
  });
  return results;
}

export function judge(claim, figure, met) {
  console.log(`${met ? "MET   " : "MISSED"} ${claim}: ${figure}`);
}
