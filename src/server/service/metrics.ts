import { createServer } from "node:http";
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Observation } from "../../core/model/observation.js";
import type { Gate } from "./gate.js";
import type { Health } from "./health.js";
import { bind, type Server } from "./server.js";

const SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];
const PROBES = new Set(["/_health", "/_ready"]);

interface Measured {
  readonly gate: Gate;
  readonly health: Health;
}

/** Prometheus metrics. No label holds a tenant, an id or a client's path, so their number is bounded. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #requests = this.#counter("requests_total", "Requests answered.", ["method", "route", "status"]);
  readonly #deliveries = this.#counter("deliveries_total", "Attempts to deliver an event.", ["outcome"]);
  readonly #timers = this.#counter("timers_total", "Attempts to fire a timer.", ["operation", "outcome"]);
  readonly #faults = this.#counter("faults_total", "Errors that were logged.", ["during"]);
  readonly #slowQueries = this.#counter("slow_queries_total", "Slow lists that were logged.", ["resource"]);
  readonly #inProgress = this.#gauge("requests_in_progress", "Requests that this node is working on.");
  readonly #ready = this.#gauge("ready", "1 if this node is ready, else 0.");
  readonly #waiting = this.#gauge("backlog_waiting", "Work that will be tried, now or later.", ["queue"]);
  readonly #due = this.#gauge("backlog_due", "Work whose time has come.", ["queue"]);
  readonly #age = this.#gauge("backlog_age_seconds", "Time since the oldest due work fell due.", ["queue"]);
  readonly #parked = this.#gauge("backlog_parked", "Work that was given up.", ["queue"]);
  readonly #durations = new Histogram({
    name: "ninefold_request_duration_seconds",
    help: "Time from a request's headers to its reply.",
    labelNames: ["method", "route"],
    buckets: SECONDS,
    registers: [this.#registry],
  });

  constructor() {
    collectDefaultMetrics({ register: this.#registry });
  }

  observe(observation: Observation): void {
    if (observation.kind === "request") {
      const { method, path, status, milliseconds } = observation;
      const route = observation.route ?? (PROBES.has(path) ? path : "other");
      this.#requests.inc({ method, route, status });
      this.#durations.observe({ method, route }, milliseconds / 1000);
    } else if (observation.kind === "delivery") {
      this.#deliveries.inc({ outcome: observation.outcome });
    } else if (observation.kind === "timer") {
      this.#timers.inc({ operation: observation.operation, outcome: observation.outcome });
    } else if (observation.kind === "slow_query") {
      this.#slowQueries.inc({ resource: observation.resource });
    } else if (observation.kind === "fault") {
      this.#faults.inc({ during: observation.during });
    }
  }

  /** Serves `/metrics` on a port of its own, which asks for no credentials. */
  async listen(service: Measured, host: string, port: number): Promise<Server> {
    const server = createServer((request, response) => {
      if (!/^\/metrics\/?(\?|$)/.test(request.url ?? ""))
        return void response.writeHead(404).end("Try /metrics.\n");
      this.#render(service).then(
        (text) => response.writeHead(200, { "content-type": this.#registry.contentType }).end(text),
        () => response.destroy(),
      );
    });
    const close = (): Promise<void> =>
      new Promise((resolve) => server.close(() => resolve()).closeAllConnections());
    return { url: await bind(server, host, port, "--metrics-port"), close };
  }

  async #render({ gate, health }: Measured): Promise<string> {
    const [ready, backlogs] = await Promise.allSettled([health.checkReady(), health.readBacklogs()]);
    this.#ready.set(ready.status === "fulfilled" ? 1 : 0);
    this.#inProgress.set(gate.inProgress);
    // Without the database they are left out, because a stale figure would look healthy.
    for (const gauge of [this.#waiting, this.#due, this.#age, this.#parked]) gauge.reset();
    for (const [queue, backlog] of backlogs.status === "fulfilled" ? Object.entries(backlogs.value) : []) {
      this.#waiting.set({ queue }, backlog.waiting);
      this.#due.set({ queue }, backlog.due);
      this.#age.set({ queue }, backlog.age / 1000);
      this.#parked.set({ queue }, backlog.parked);
    }
    return this.#registry.metrics();
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `ninefold_${name}`, help, labelNames, registers: [this.#registry] });
  }

  #gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `ninefold_${name}`, help, labelNames, registers: [this.#registry] });
  }
}
