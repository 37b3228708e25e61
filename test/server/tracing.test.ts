import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { context, INVALID_SPAN_CONTEXT, propagation, SpanKind, trace } from "@opentelemetry/api";
import { expect, onTestFinished, test } from "vitest";
import { client } from "../support/client.js";
import { scratchFile } from "../support/files.js";
import { startServer } from "../support/process.js";
import { serve } from "../support/service.js";
import { SHOP } from "../support/transfer.js";

/** The least of an SDK: it reads `traceparent`, and keeps the spans that have ended. */
function registerSdk() {
  const ended: any[] = [];
  const startSpan = (name, { kind, attributes }, parent = context.active()) => {
    const seen = { name, kind, attributes, parent: trace.getSpanContext(parent) };
    return Object.assign(trace.wrapSpanContext(INVALID_SPAN_CONTEXT), {
      updateName: (better) => (seen.name = better),
      setAttributes: (more) => Object.assign(attributes, more),
      end: () => ended.push(seen),
    });
  };
  trace.setGlobalTracerProvider({ getTracer: () => ({ startSpan }) } as any);
  propagation.setGlobalPropagator({
    fields: () => [],
    inject: () => undefined,
    extract: (outer, carrier, getter) => {
      const [, traceId = "", spanId = ""] = String(getter.get(carrier, "traceparent")).split("-");
      return trace.setSpanContext(outer, { traceId, spanId, traceFlags: 1 });
    },
  });
  onTestFinished(() => (trace.disable(), propagation.disable()));
  return ended;
}

test("a request's span joins the caller's trace, and a timer has one of its own", async () => {
  const { api, clock } = await serve(SHOP);
  const { id } = await api.create("/items");
  const spans = registerSdk();
  const [traceId, spanId] = ["a".repeat(32), "b".repeat(16)];
  const { headers } = await api.get(`/items/${id}`, { traceparent: `00-${traceId}-${spanId}-01` });
  expect(spans).toMatchObject([
    {
      name: "GET /items/{id}",
      kind: SpanKind.SERVER,
      parent: { traceId, spanId },
      attributes: { "http.response.status_code": 200, "ninefold.request_id": headers.get("request-id") },
    },
  ]);
  clock.advance(2 * 3_600_000);
  await expect
    .poll(() => spans[1])
    .toMatchObject({ name: "timer", attributes: { "ninefold.outcome": "fired" } });
});

test("a real SDK that is registered before the command starts gets the spans, through an API of its own", async () => {
  const sdk = pathToFileURL(createRequire(import.meta.url).resolve("@opentelemetry/sdk-trace-node"));
  const setup = scratchFile(
    "tracing.mjs",
    `import sdk from "${sdk.href}";
    const exporter = new sdk.InMemorySpanExporter();
    new sdk.NodeTracerProvider({ spanProcessors: [new sdk.SimpleSpanProcessor(exporter)] }).register();
    process.on("exit", () => console.log(JSON.stringify(exporter.getFinishedSpans().map(
      ({ name, kind, attributes, parentSpanContext: parent }) => ({ name, kind, attributes, parent })))));`,
  );
  const spec = scratchFile("service.yaml", "ninefold: 1\nauth: none\nresources: { note: {} }");
  const { url, stop } = await startServer(["serve", spec, "--db", `${spec}.db`], {
    env: { NODE_OPTIONS: `--import ${pathToFileURL(setup).href}` },
  });
  const [traceId, spanId] = ["a".repeat(32), "b".repeat(16)];
  await client(url).post("/notes", {}, { traceparent: `00-${traceId}-${spanId}-01` });
  const { stdout } = await stop();
  expect(JSON.parse(stdout.trim().split("\n").at(-1)!)).toMatchObject([
    {
      name: "POST /notes",
      kind: SpanKind.SERVER,
      parent: { traceId, spanId },
      attributes: { "http.response.status_code": 201, "ninefold.operation": "note.create" },
    },
  ]);
});
