import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { generateCodeTypes } from "../../../src/tools/client/code-types.js";
import { deskWith, PROVIDERS } from "../../support/account-edits.js";
import { PASSWORD, serveAccounts } from "../../support/accounts.js";
import { ROOT } from "../../support/files.js";
import { compile } from "../../support/service.js";
import { generate, load, project, typeCheck } from "./support.js";

const ANN = "ann@example.com";
const [, MANUAL] = /## Accounts.*?```ts\n(.*?)\n```/s.exec(
  readFileSync(join(ROOT, "docs/guides/clients.md"), "utf8"),
)!;

const CALLS = `import { ApiError, type Client } from "./client.js";
declare const api: Client;
export const roles: string[] = (await api.$member.get({ path: { id: "a" }, tenant: "b" })).roles;
export const tenants: { id: string }[] = (await api.account.get()).tenants;
export const needsCode = (error: unknown) => error instanceof ApiError && error.code === "otp_required";
// @ts-expect-error
await api.account.login({ body: { email: "a" } });
// @ts-expect-error
await api.key.create({ body: { roles: ["king"] } });
// @ts-expect-error
await api.key.create({ body: { operations: ["ticket.fly"] } });
// @ts-expect-error
(await api.key.get({ path: { id: "a" } })).digest;
`;

const CODE = `import type { Operations, Records } from "./types.js";
export const invited: Operations["$invitation.create"]["input"] = { email: "a", roles: ["agent"] };
export type Held = Records["$member"]["roles"];
// @ts-expect-error
export type Flow = Operations["$account.login" | "$key.create"];
// @ts-expect-error
export type Inner = Records["$token"];
// @ts-expect-error
export type Digest = Records["$key"]["digest"];
`;

test("the client and the types of a spec with accounts compile, and refuse what is not there", async () => {
  const { write } = project();
  const spec = deskWith({ "SCHEME > link": true, "SCHEME > totp": true, "SCHEME > providers": PROVIDERS });
  const { source, gaps } = await generate(spec);
  write("client.ts", source);
  const types = generateCodeTypes(compile(spec));
  write("types.ts", types.replace(/^import .*/m, ""));
  expect(gaps).toEqual([]);
  expect(typeCheck([write("manual.ts", MANUAL), write("calls.ts", CALLS), write("code.ts", CODE)])).toEqual(
    [],
  );
  expect(types).not.toMatch(/\$(account|session|tenant|key\.(create|rotate))/);
}, 120_000);

test("a person signs up, logs in, chooses among their tenants and makes a key", async () => {
  const { write } = project();
  const spec = deskWith({ "auth > schemes > key > header": "X-Key", "auth > tenantHeader": "Org" });
  const [{ nodes, takeToken }, { source }] = await Promise.all([serveAccounts(spec), generate(spec)]);
  const { createClient } = await load(write("client.ts", source));
  const { openDesk } = await load(write("manual.ts", MANUAL));
  const baseUrl = nodes[0].url;
  const { api, secret } = await openDesk(baseUrl, ANN, PASSWORD, () => takeToken(ANN, "verify"));
  const other = await api.tenant.create({ body: { name: "Other" } });
  await api.ticket.create({ body: { subject: "Here" } });
  await api.ticket.create({ body: { subject: "There" }, tenant: other.id });

  const subjects = async (client, input?) =>
    (await client.ticket.list(input)).data.map(({ subject }) => subject);
  expect(await subjects(api, { tenant: other.id })).toEqual(["There"]);
  const keyed = createClient({ baseUrl, key: secret });
  expect(await subjects(keyed)).toEqual(["Here"]);
  await expect(keyed.$member.list()).rejects.toMatchObject({ code: "forbidden" });
  await expect(api.account.get({ tenant: other.id })).rejects.toThrow("takes no tenant");

  let token;
  const sent: Request[] = [];
  const spy = (request) => (sent.push(request), fetch(request));
  const undecided = createClient({ baseUrl, key: () => token, credentials: "include", fetch: spy });
  ({ token } = await undecided.account.login({ body: { email: ANN, password: PASSWORD } }));
  await expect(subjects(undecided)).rejects.toMatchObject({ status: 400 });
  expect(sent.map(({ credentials }) => credentials)).toEqual(["include", "include"]);
}, 120_000);
