import { expect, test } from "vitest";
import { serveOpen } from "../support/service.js";

test("an error names the state that refused a transition, and no state for a failed condition", async () => {
  const { api } = await serveOpen(`
resources:
  door:
    fields: { width: { type: integer, required: true } }
    operations: { create: { require: [{ that: =self.width > 0 }] } }
states:
  door:
    status:
      values: [open, shut]
      initial: shut
      transitions: { close: { from: open, to: shut } }
errors:
  body: { state: =error.state }
`);
  const { id } = await api.create("/doors", { width: 1 });
  expect(await api.post(`/doors/${id}/close`)).toMatchObject({ status: 409, body: { state: "shut" } });
  expect(await api.post("/doors", { width: 0 })).toMatchObject({ status: 422, body: { state: null } });
});
