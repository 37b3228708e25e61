import { expect, test } from "vitest";
import { loadBaseline } from "../../src/compiler/baseline.js";
import { createOpenApi } from "../../src/index.js";
import { describeService } from "../../src/tools/describe/describe.js";
import { diff } from "../support/edits.js";
import { serveWithClient } from "./client/support.js";
import { createJudge } from "./openapi/conformance.js";

const allowing = (more) => `ninefold: 1
resources: { note: {} }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true, $webhook.*: true, ${more} } }
events: { types: { note.made: note.create } }
`;

test("OpenAPI, describe, the client and diff know the recovery of a webhook", async () => {
  const spec = allowing("$webhook.recover: true");
  const { api, connect, gaps, service } = await serveWithClient(spec);
  const { model } = service;
  const { id } = await api.create("/webhooks", { url: "http://127.0.0.1:9/", events: ["*"], enabled: false });
  expect([await connect().webhook.recover({ path: { id } }), gaps]).toEqual([
    { was_disabled: true, deliveries: [], remaining: 0 },
    [],
  ]);
  const document: any = createOpenApi(model);
  const reply = await api.post(`/webhooks/${id}/recover`);
  expect([reply.status, createJudge(document)(document.paths["/webhooks/{id}/recover"].post, reply)]).toEqual(
    [200, undefined],
  );
  expect(describeService(model, model.versions.current, loadBaseline())).toMatch(/recover`[^]*was_disabled/);
  expect(diff(spec, allowing("")).changes[0]).toMatchObject({
    severity: "breaking",
    reason: "POST /webhooks/{id}/recover is removed.",
  });
});
