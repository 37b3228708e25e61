import { expect, test } from "vitest";
import { serveAccounts } from "../../support/accounts.js";

test("a run of keys or a cut-off repeat does not pass for a long password", async () => {
  const { anyone } = await serveAccounts();
  const expected = {
    "123456789012345": 422,
    "987654321098765": 422,
    abcdefghijklmno: 422,
    QWERTYUIOPASDFGH: 422,
    passwordpasswor: 422,
    aaaaaaaaaaaaaaa: 422,
    "a heron ate a tuna": 202,
  };
  const statuses = {};
  for (const password of Object.keys(expected))
    statuses[password] = (await anyone.post("/auth/signup", { email: "ann@example.com", password })).status;
  expect(statuses).toEqual(expected);
});
