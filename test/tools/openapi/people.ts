// What the generator cannot make up in a service with accounts: sessions, passwords and mailed tokens.
import { Secret, TOTP } from "otpauth";
import { expect } from "vitest";
import { accountsOf } from "../../../src/core/model/accounts.js";
import { OTHER_PASSWORD, PASSWORD } from "../../support/accounts.js";
import { testClock } from "../../support/service.js";

/** After these, the person who ran them is of no more use. */
const SPENDS =
  /^\$(account\.(logout|delete|reset|change_password|update|confirm|confirm_totp|leave)|session\.delete)$/;

/** An owner who works in the tenant, and one guest after another for the operations on accounts. */
export function createPeople(model) {
  const scheme = accountsOf(model.auth);
  if (scheme === undefined) return undefined;
  const tenant = scheme.tenant ?? "acme";
  const [mails, clock] = [[] as any[], testClock(["$accounts", tenant])];
  let served, guest;
  let count = 0;
  const run = (operation, input): Promise<any> => served.service.run({ tenant, operation, input });
  const address = () => `person${++count}@example.test`;

  async function add(roles) {
    const email = address();
    const needed = [...model.operations.get("$account.add").input.values()].filter(
      ({ required }) => required,
    );
    const profile = Object.fromEntries(needed.map(({ name }) => [name, `person${count}`]));
    await run("$account.add", { ...profile, email, password: PASSWORD });
    await run("$member.create", { email, roles });
    const { token } = await run("$account.login", { email, password: PASSWORD });
    return { email, headers: { [scheme!.header!]: [...scheme!.scheme.slice(0, 1), token].join(" ") } };
  }

  async function ask(id, body) {
    const { method, path } = model.endpoints.routes.find(({ operation }) => operation.id === id);
    return (await served.anonymous.send(method, path, body, guest.headers)).body;
  }

  async function mailed(purpose, email, send) {
    await send({ email });
    const find = () => mails.findIndex(({ to, text }) => to[0] === email && text.includes(`/${purpose}?`));
    await expect.poll(find, { interval: 5 }).not.toBe(-1);
    return { token: /token=(\w+)/.exec(mails.splice(find(), 1)[0].text)![1] };
  }

  /** Of a tenant made for it, so that the others' requests can go on. */
  async function prepareClosing() {
    guest ??= await add([]);
    const { id } = await ask("$tenant.create", { name: "spare" });
    return { credentials: guest, headers: { [model.auth.tenantHeader]: id }, members: { confirm: id } };
  }

  const by = (operation) => (input) => run(operation, input);
  const steps = {
    "$account.signup": () => ({ email: address() }),
    "$account.login": () => ({ email: guest.email }),
    "$account.leave": () => ({ tenant }),
    "$account.verify": () =>
      mailed("verify", address(), (input) => run("$account.signup", { ...input, password: PASSWORD })),
    "$account.reset": () => mailed("reset", guest.email, by("$account.recover")),
    "$account.redeem": () => mailed("login", guest.email, by("$account.send_link")),
    "$account.accept": () => mailed("accept", guest.email, by("$invitation.create")),
    "$account.confirm": () =>
      mailed("confirm", address(), (input) => ask("$account.change_email", { ...input, password: PASSWORD })),
    async "$account.confirm_totp"() {
      const { secret } = await ask("$account.start_totp", { password: PASSWORD });
      return { otp: new TOTP({ secret: Secret.fromBase32(secret) }).generate({ timestamp: clock.now() }) };
    },
  };

  return {
    options: { clock, sendEmail: (mail) => void mails.push(mail) },
    async arrive(running) {
      served = running;
      return await add(model.auth.roles);
    },
    /** For a request that should pass: its headers, the members of its body, and the parameters of its path. */
    async prepare(id, valid): Promise<any> {
      if (id === "$tenant.close") return await prepareClosing();
      if (model.operations.get(id)?.realm === undefined)
        return valid ? { headers: { [model.auth.tenantHeader]: tenant } } : {};
      guest ??= await add([]);
      if (!valid) return { credentials: guest };
      const members = { password: PASSWORD, new_password: OTHER_PASSWORD, ...(await steps[id]?.()) };
      const path = id === "$session.delete" ? { id: (await ask("$session.list", undefined)).data[0].id } : {};
      return { credentials: guest, members, path };
    },
    succeeded(id) {
      if (SPENDS.test(id)) guest = undefined;
    },
  };
}
