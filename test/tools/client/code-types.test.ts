import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../support/files.js";
import { ninefold } from "../../support/process.js";
import { project, serveWithClient, typeCheck } from "./support.js";

const SPEC = `
ninefold: 1
auth: none
service:
  actions:
    quote:
      input: { km: { type: integer, required: true } }
      returns: { type: decimal, scale: 2, computed: =input.km * 2 }
resources:
  quote:
    id: { kind: counter }
    fields: { size: { type: string, enum: [small, '"large'], required: true }, note: { type: string }, scan: { type: file } }
    actions:
      shrink: { set: { size: small } }
`;

const CODE = `import type { Actions } from "./types.js";
export const price: Actions["quote.price"] = async ({ self, input }, { run, commit, idOf, system, refuse }) => {
  const total: string = await run("quote", { input: { km: input.km } });
  const [made, all] = [await run("quote.create", { input: { size: self.size } }), await system.run("quote.list")];
  const [first] = await commit([
    { operation: "quote.create", input: { size: "small", note: null } },
    { operation: "quote.shrink", id: idOf(0) },
  ]);
  if (all.length > made.id + first.id) throw refuse("not_found", { message: total });
  // @ts-expect-error
  await run("quote.grow", { id: self.id });
  if (self.scan?.size === 0) await run("quote.update", { id: self.id, input: { scan: null } });
  // @ts-expect-error
  await run("quote.create", { input: { size: "small", scan: self.scan! } });
  // @ts-expect-error
  await run("quote.shrink");
  // @ts-expect-error
  await commit([{ operation: "quote.create", input: { size: "huge" } }]);
  // @ts-expect-error
  refuse("nonsense", { message: input.miles });
  return { at: new Date() };
};
// @ts-expect-error
export const wrong: Actions["quote.price"] = () => ({ at: 1 });
`;

test("the types of an action hold its code to the spec", async () => {
  const { folder, write } = project();
  const action = `      price:
        code: price
        input: { km: { type: integer, default: 1 } }
        returns: { type: object, fields: { at: { type: timestamp, required: true } } }\n`;
  const spec = write(
    "service.yaml",
    SPEC.replace("service:", "service:\n  code: { file: code.ts }") + action,
  );
  const output = join(folder, "types.ts");
  expect(await ninefold(["types", spec, "-o", output])).toMatchObject({ code: 0 });
  const code = write("code.ts", CODE);
  const own = JSON.stringify(join(ROOT, "dist/runtime/code/types.js"));
  write("types.ts", readFileSync(output, "utf8").replace('"ninefold"', own));
  const manual = readFileSync(join(ROOT, "docs/reference/billing.ts"), "utf8").replace('"ninefold"', own);
  expect(
    typeCheck([
      code,
      write("billing.ts", `${manual}declare const process: { env: Record<string, string> };`),
    ]),
  ).toEqual([]);
});

test("the client calls actions", async () => {
  const { connect, gaps } = await serveWithClient(SPEC);
  const client = connect();
  const { id } = await client.quote.create({ body: { size: '"large' } });
  expect([
    await client.service.quote({ body: { km: 2 } }),
    (await client.quote.shrink({ path: { id } })).size,
    gaps,
  ]).toEqual(["4.00", "small", []]);
});
