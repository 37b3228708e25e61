import { expect, test } from "vitest";
import { expectViolations } from "../support/client.js";
import { mistakesOf } from "../support/mistakes.js";
import { serveOpen } from "../support/service.js";

const RESOURCES = `
resources:
  price:
    fields:
      currency: { type: string, required: true }
      label: { type: string, required: true }
      net: { type: boolean, readOnly: true }
    operations:
      create:
        input: { gross: { type: boolean, default: false } }
        set:
          currency: =self.currency.lowerAscii()
          label: "=has(input.label) ? input.label : 'none'"
          net: "=!input.gross"
      update:
        set: { currency: =next.currency.lowerAscii() }
`;

test("a required field that `set` only reworks must still be sent", async () => {
  const { api } = await serveOpen(RESOURCES);
  expectViolations(await api.post("/prices", {}), "/currency required");
  const price = await api.create("/prices", { currency: "EUR" });
  expect(price).toMatchObject({ currency: "eur", label: "none" });
  expectViolations(await api.patch(`/prices/${price.id}`, { currency: null }), "/currency required");
});

test("an input that is null gets its default", async () => {
  const { api } = await serveOpen(RESOURCES);
  expect(await api.create("/prices", { currency: "eur", gross: null })).toMatchObject({ net: true });
});

test("reading a field that a request can unset is warned of, whatever its default", () => {
  const warningsWith = (flag) =>
    mistakesOf(
      `ninefold: 1
resources:
  price:
    fields:
      amount: { type: integer, default: 1, ${flag} }
      double: { type: integer, computed: =self.amount * 2 }
`,
      "warning",
    );
  expect(warningsWith("filter: true")).toEqual([expect.stringContaining("may be unset")]);
  expect(warningsWith("required: true")).toEqual([]);
  expect(warningsWith("readOnly: true")).toEqual([]);
});
