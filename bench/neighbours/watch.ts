// Runs one case while the quiet tenant is watched, and judges it.
import { setTimeout as sleep } from "node:timers/promises";
import { judge } from "../harness/load.js";
import { LEAST_MS, openNoisy } from "./noisy.js";
import { within } from "./stage.js";

const PATIENCE_MS = 40_000;

/** The p99 of requests is judged, and the worst of the rest. */
const MEASURES = [
  { name: "requests", kinds: ["get", "list", "create"], share: 0.99, under: 100 },
  { name: "health", kinds: ["health", "ready"], share: 0.99, under: 100 },
  { name: "timers", kinds: ["timer"], share: 1, under: 1000 },
  { name: "webhooks", kinds: ["webhook"], share: 1, under: 1000 },
];

const inSeconds = (milliseconds) => `${(milliseconds / 1000).toFixed(1)} s`;

function summarize({ name, kinds, share, under }, samples) {
  const own = samples.filter(({ kind }) => kinds.includes(kind));
  if (own.length === 0) return [];
  const times = own.map(({ milliseconds }) => Math.round(milliseconds)).toSorted((a, b) => a - b);
  const judged = times[Math.ceil(times.length * share) - 1];
  const failures = own.flatMap(({ failure }) => (failure ? [failure] : []));
  const misses = [
    ...(judged < under ? [] : [`${name} ${judged} ms`]),
    ...(failures.length === 0
      ? []
      : [`${name}: ${failures.length} failed (${[...new Set(failures)].join(", ")})`]),
  ];
  const text =
    share === 1
      ? `${name} ${judged} ms late`
      : `${name} p99 ${judged} ms, worst ${times.at(-1)} of ${own.length}`;
  return [{ text, misses }];
}

/** Tells whether the server is fit for another case. `counts` names the kinds of sample that do, if not all. */
export async function watch(title, stage, { noise, prepared, counts }) {
  const { server, probe } = stage;
  let peak = 0;
  const notePeak = () => {
    try {
      peak = server.peakMemory();
    } catch {
      // It has just died.
    }
  };
  server.resetPeakMemory();
  const noting = setInterval(notePeak, 200);
  const noisy = openNoisy(server.url);
  const started = performance.now();
  probe.start();
  const finished = await within(
    PATIENCE_MS,
    `not finished in ${inSeconds(PATIENCE_MS)}`,
    noise(noisy, stage, prepared),
  ).then(
    () => true,
    (error) => void noisy.faults.add(error.message),
  );
  const took = performance.now() - started;
  if (server.isRunning()) await sleep(Math.max(0, LEAST_MS - took));
  const samples = (await probe.stop()).filter(({ kind }) => counts?.includes(kind) ?? true);
  clearInterval(noting);
  notePeak();
  await noisy.close();

  const lived = server.isRunning();
  const quiet = MEASURES.flatMap((measure) => summarize(measure, samples));
  const death = lived
    ? []
    : [server.log().includes("heap out of memory") ? "out of memory" : "the process died"];
  const misses = [...death, ...quiet.flatMap((part) => part.misses), ...noisy.faults];
  const statuses = Object.entries(noisy.statuses).map(([status, count]) => `${String(count)} × ${status}`);
  const got = [
    ...statuses,
    `slowest ${noisy.slowest.toFixed(0)} ms`,
    `done in ${inSeconds(took)}`,
    ...noisy.notes,
  ];
  judge(title, misses.join("; ") || "the quiet tenant is served", misses.length === 0);
  console.log(`         quiet: ${quiet.map(({ text }) => text).join("; ")}`);
  console.log(`         noisy: ${got.join(", ")}; at most ${peak} MB, ${lived ? "lived" : "died"}`);
  return lived && finished === true && !samples.some(({ failure }) => failure === "missing");
}
