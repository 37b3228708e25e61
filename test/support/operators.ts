import { SignJWT } from "jose";
import { expect, onTestFinished } from "vitest";
import { client } from "./client.js";
import { onPostgres, runSql } from "./database.js";
import { serveNodes } from "./nodes.js";

const SECRET = "a secret of more than thirty-two bytes";
export const env = { APP_SECRET: SECRET };

export const OPERATOR = "operator: { role: staff, tenant: platform }";

/** A service without accounts, for keys and tokens. */
export const notes = ({ auth = OPERATOR, allow = "", webhooks = "", parts = "" } = {}) => `ninefold: 1
service:
  name: notes
  actions:
    tick: { schedule: { cron: "0 3 * * *" }, effects: [{ create: note, set: { text: tick } }] }
resources:
  note:
    history: true
    fields:
      text: { type: string }
      tags: { type: array, items: { type: string }, filter: true }
      parent: { type: ref, to: note }
      by: { type: json, readOnly: true, default: =caller }
states:
  note:
    status: { values: [open, stale], initial: open, transitions: { age: { from: open, to: stale, after: 1h } } }
auth:
  schemes:
    key: { type: apiKey }
    app: { type: jwt, issuer: app, audience: notes, secret: { env: APP_SECRET }, claims: { tenant: org } }
  roles: [staff, admin]
  allow: {
    "*": true, note.delete: '="admin" in caller.roles',
    $key.*: true, $event.*: true, $webhook.*: true, $delivery.*: true, ${allow} }
  ${auth}
events:
  types: { note.changed: [note.create, note.age]${auth.includes("operator") ? ", tenant.changed: [$tenant.*]" : ""} }
  body: { type: =event.type, operation: =event.operation, actor: =event.actor, id: =self.id }
  webhooks: { retries: [1h], ${webhooks} }
${parts}`;

export const signToken = (claims) =>
  new SignJWT({ iss: "app", aud: "notes", sub: "ada", exp: Math.floor(Date.now() / 1000) + 600, ...claims })
    .setProtectedHeader({ alg: "HS256" })
    .sign(Buffer.from(SECRET));

/** Serves a spec on two nodes where the database allows. Clients send each call to the next node. */
export async function serveTenants(spec = notes(), options: any = {}) {
  const served = await serveNodes(spec, { ...options, env: { ...env, ...options.env } });
  const { nodes, faults } = served;
  onTestFinished(() => expect(faults()).toEqual([]));
  let turn = 0;
  const using = (headers): ReturnType<typeof client> & { headers: object } =>
    new Proxy(client("") as any, {
      get: (_, name) =>
        name === "with"
          ? (more) => using({ ...headers, ...more })
          : name === "headers"
            ? headers
            : client(nodes[turn++ % nodes.length].url, headers)[name],
    });
  const bearer = (token) => using({ authorization: `Bearer ${token}` });
  const { service } = nodes[0];
  const withKey = async (tenant, roles: string[] = [], subject = "bob") =>
    bearer((await service.keys.create({ tenant, roles, subject })).secret);
  const withToken = async (org, roles: string[] = []) => bearer(await signToken({ org, roles }));
  return { ...served, service, anyone: using({}), bearer, withKey, withToken };
}

/** The tables in which a tenant has rows, those of item indexes among them. */
export async function listOccupied(db: string, tenant: string): Promise<string[]> {
  const columns = await runSql(
    db,
    onPostgres
      ? `SELECT table_name AS t, column_name AS c FROM information_schema.columns WHERE table_schema = current_schema()`
      : `SELECT s.name AS t, i.name AS c FROM sqlite_schema s, pragma_table_info(s.name) i WHERE s.type = 'table'`,
  );
  const tests = columns
    .filter(({ t, c }) => t !== "nf_tenant" && ["nf_tenant", "nf_owner"].includes(c))
    .map(({ t, c }) => `SELECT '${t}' AS t WHERE EXISTS (SELECT 1 FROM "${t}" WHERE ${c} = '${tenant}')`);
  return (await runSql(db, tests.join(" UNION ALL "))).map(({ t }) => t);
}

export const expectPurged = (db: string, tenant: string) =>
  expect.poll(() => listOccupied(db, tenant), { interval: 100 }).toEqual([]);
