import { expect, onTestFinished, test } from "vitest";
import { usePage } from "../support/browser.js";
import { freshPostgres } from "../support/database.js";
import { startProxy } from "../support/proxy.js";
import { serveOpen } from "../support/service.js";

const newPage = usePage();

const NOTES = `
service: { name: notes }
resources:
  note: { fields: { text: { type: string } } }
events: { types: { note.created: note.create } }
`;

test("a browser's EventSource outlasts a database that is away, and misses no event", async () => {
  const db = await freshPostgres();
  const proxy = await startProxy(db);
  onTestFinished(proxy.close);
  let stream;
  const keepStream = (_, next) => next().then((reply) => ((stream = reply.stream), reply));
  const { url, observed } = await serveOpen(NOTES, { db: proxy.url, interceptors: [keepStream] });
  const { api: otherNode } = await serveOpen(NOTES, { db });
  const page = await newPage();
  await page.goto(`${url}/_health`);
  const state = (): Promise<any> => page.evaluate("({ ready: source.readyState, heard })");
  const refusals = () => observed.filter((entry) => entry.kind === "request" && entry.status === 503).length;

  proxy.setDown(true);
  await page.evaluate(`
    var heard = [], source = new EventSource("/events/stream");
    source.addEventListener("note.created", ({ data }) => heard.push(JSON.parse(data).data.text));
  `);
  await expect.poll(refusals).toBeGreaterThanOrEqual(2);
  proxy.setDown(false);
  await expect.poll(() => stream).toBeDefined();
  await otherNode.create("/notes", { text: "before" });
  await expect.poll(state).toEqual({ ready: 1, heard: ["before"] });

  // This time the browser has a place in the log to keep.
  const earlier = refusals();
  proxy.setDown(true);
  stream.destroy(new Error("The line is cut."));
  await otherNode.create("/notes", { text: "meanwhile" });
  await expect.poll(refusals).toBeGreaterThan(earlier);
  proxy.setDown(false);
  await expect.poll(state).toEqual({ ready: 1, heard: ["before", "meanwhile"] });
});
