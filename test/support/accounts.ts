import { expect, onTestFinished } from "vitest";
import { client } from "./client.js";
import { serveNodes } from "./nodes.js";
import { testClock } from "./service.js";

export const PASSWORD = "a horse that staples";
export const OTHER_PASSWORD = "seven herons at dusk";

/** A help desk. `scheme` and `auth` are further keys of those, and `parts` stands at the end. */
export const desk = ({ scheme = "", auth = "", allow = "", parts = "" } = {}) => `ninefold: 1
service: { name: desk }
resources:
  member:
    fields:
      name: { type: string, maxLength: 50 }
      email: { type: string }
  ticket:
    history: true
    fields:
      subject: { type: string, required: true }
      author: { type: ref, to: member, readOnly: true, default: =caller.id }
auth:
  schemes:
    people: {
      type: account, owner: admin, members: member,
      mail: { from: hello@example.com, pages: "https://app.example.com/auth" }, ${scheme} }
    key: { type: apiKey }
  roles: [admin, agent, recruiter]
  allow: {
    $tenant.create: true,
    $invitation.*: '="admin" in caller.roles || "recruiter" in caller.roles',
    $member.*: '="admin" in caller.roles || "recruiter" in caller.roles',
    $key.*: true,
    member.get: true,
    ticket.*: true,
    ticket.get: '="admin" in caller.roles || self.author.id == caller.id', ${allow} }
  ${auth}
${parts}`;

/** Serves a spec with accounts, on two nodes where the database allows. Clients send each call to the next node. */
export async function serveAccounts(spec = desk(), options = {}) {
  const mails: any[] = [];
  const sendEmail = (mail) => void mails.push(mail);
  const served = await serveNodes(spec, { sendEmail, clock: testClock(["$accounts", "acme"]), ...options });
  const { nodes, faults } = served;
  onTestFinished(() => expect(faults()).toEqual([]));
  let turn = 0;
  const using = (headers = {}): ReturnType<typeof client> =>
    new Proxy(client(""), {
      get: (_, name) =>
        name === "with"
          ? (more) => using({ ...headers, ...more })
          : client(nodes[turn++ % nodes.length].url, headers)[name],
    });
  const bearer = (token) => using({ authorization: `Bearer ${token}` });
  const anyone = using();

  /** Takes the oldest mail to this address whose text has `words`. */
  async function takeMail(to, words) {
    const find = () => mails.findIndex((mail) => mail.to[0] === to && mail.text.includes(words));
    await expect.poll(find, { interval: 10 }).not.toBe(-1);
    return mails.splice(find(), 1)[0];
  }
  const takeToken = async (to, purpose) => /token=(\w+)/.exec((await takeMail(to, `/${purpose}?`)).text)![1];

  const logIn = async (email, password = PASSWORD, more = {}) =>
    bearer((await anyone.create("/auth/login", { email, password, ...more })).token);

  /** A client of a new, verified account. */
  async function person(email, profile = {}) {
    const reply = await anyone.post("/auth/signup", { email, password: PASSWORD, ...profile });
    expect(reply.status, reply.text).toBeLessThan(300);
    await succeed(
      anyone.post("/auth/verify", { token: await takeToken(email, "verify"), password: PASSWORD }),
    );
    return logIn(email);
  }

  /** Makes a tenant, and gives its id and a client that names it. */
  async function found(owner, name = "Acme") {
    const { id } = await owner.create("/auth/tenants", { name });
    return [id as string, owner.with({ tenant: id }) as ReturnType<typeof client>] as const;
  }

  /** Invites a person, who accepts. Gives their client for that tenant. */
  async function hire(inviter, invited, roles): Promise<ReturnType<typeof client>> {
    const { email } = (await invited.get("/auth/me")).body;
    await inviter.create("/auth/invitations", { email, roles });
    const token = await takeToken(email, "accept");
    return invited.with({ tenant: (await succeed(invited.post("/auth/invitations/accept", { token }))).id });
  }

  const { service } = nodes[0];
  return { ...served, service, mails, anyone, bearer, takeMail, takeToken, logIn, person, found, hire };
}

/** Expects a 2xx, and gives the body. */
export async function succeed(asking) {
  const reply = await asking;
  expect(reply.status, reply.text).toBeLessThan(300);
  return reply.body;
}

export const idOf = async (person) => (await succeed(person.get("/auth/me"))).id as string;

/** Waits until every node answers so, which must take less than the two seconds that are promised. */
export async function expectSoon(caller, path, status) {
  const ask = async () => [(await caller.get(path)).status, (await caller.get(path)).status];
  await expect.poll(ask, { timeout: 2000, interval: 50 }).toEqual([status, status]);
}
