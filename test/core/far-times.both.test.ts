// The last day of 9999 is a common way to write "never".
import { expect, test } from "vitest";
import { expectViolations } from "../support/client.js";
import { serveOpen } from "../support/service.js";

const NEVER = "9999-12-31T00:00:00.000Z";
const GRACE = "self.ends + duration('72h')";

test("a sum past the year 9999 is compared and waited for, and is not stored", async () => {
  const { api, faults } = await serveOpen(`resources:
  pass:
    fields:
      ends: { type: timestamp, required: true }
      valid: { type: boolean, computed: "=${GRACE} > now" }
states:
  pass:
    status:
      values: [open, over]
      initial: open
      transitions:
        lapse: { from: open, to: over, at: "=${GRACE}" }
        extend: { from: open, to: open, set: { ends: "=${GRACE}" } }`);
  const { id } = await api.create("/passes", { ends: NEVER });
  expectViolations(await api.post(`/passes/${id}/extend`), "/ends format");
  expect(await api.all("/passes")).toMatchObject([{ ends: NEVER, valid: true, status: "open" }]);
  expect(faults()).toEqual([]);
});
