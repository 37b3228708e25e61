import { onTestFinished } from "vitest";
import { withConsole } from "../../src/server/console/console.js";
import { requireToken } from "../../src/server/console/token.js";
import { listen } from "../../src/server/service/server.js";
import { client } from "./client.js";
import { scratch } from "./files.js";
import { openSandbox } from "./sandbox.js";
import { serve } from "./service.js";

export const TOKEN = "0123456789abcdef".repeat(2);

async function listenOn(handle, host) {
  const server = await listen(withConsole(handle, host));
  let stopping: Promise<void> | undefined;
  const stop = () => (stopping ??= server.close());
  onTestFinished(stop);
  return { url: server.url, stop };
}

/** The console as `dev` has it, in this process. `wire` calls the service with the key that `dev` prints. */
export async function sandboxConsole(spec: string, file?: string) {
  const { sandbox, control, faults } = await openSandbox(spec, { files: scratch(), file });
  const host = { service: () => sandbox.service, guard: () => undefined, sandbox };
  const { url, stop } = await listenOn(sandbox.handle, host);
  return {
    url,
    stop,
    faults,
    sandbox,
    api: client(`${url}/_console/api`),
    wire: client(url, { authorization: `Bearer ${sandbox.key.secret}` }),
    advance: (advance) => control.post("/tenants/default/clock", { advance }),
  };
}

/** The console as `serve` has it, with a token and for operators. `audited` is what it would log. */
export async function servedConsole(spec: string, { operators = true, ...options }: any = {}) {
  const served = await serve(spec, { files: scratch(), ...options });
  const { service } = served;
  const audited: any[] = [];
  const host = {
    service: () => service,
    guard: requireToken(TOKEN),
    operators,
    audit: (entry) => audited.push(entry),
  };
  const { url } = await listenOn(service.handle, host);
  const bearing = (token) => client(`${url}/_console/api`, { authorization: `Bearer ${token}` });
  return { ...served, url, audited, bearing };
}
