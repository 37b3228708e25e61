// What `ninefold/testing` exports.
import { fileURLToPath } from "node:url";
import type { Model } from "../core/model/model.js";
import { connectSandbox, type SandboxClient } from "./sandbox/client.js";
import type { SandboxOptions } from "./sandbox/sandbox.js";

export { connectSandbox, SandboxError } from "./sandbox/client.js";
export type {
  CallOptions,
  KeyOptions,
  PersonOptions,
  SandboxClient,
  TestAccounts,
  TestCaller,
  TestPerson,
  TestTenant,
  WaitOptions,
} from "./sandbox/client.js";
export type { LoggedEvent } from "./sandbox/events.js";
export type { Fault, FaultRequest } from "./sandbox/faults.js";
export type { CaughtEmail, CaughtWebhook, Message } from "./sandbox/inbox.js";
export type { LoggedRequest } from "./sandbox/requests.js";

export interface StartOptions extends SandboxOptions {
  /** Default 0, which picks a free one. It listens on 127.0.0.1. */
  readonly port?: number;
}

export interface RunningSandbox extends SandboxClient {
  /** Leaves no socket, timer, thread or throwaway file behind. */
  close(): Promise<void>;
}

/**
 * Runs a spec in this process, as `ninefold dev` does. `spec` is a file, a folder, or a compiled model.
 *
 * @example
 * const sandbox = await startSandbox("service.yaml");
 * const tenant = await sandbox.createTenant({ roles: ["admin"] });
 */
export async function startSandbox(
  spec: string | URL | Model,
  options: StartOptions = {},
): Promise<RunningSandbox> {
  // Late, so that a test that only connects does not load a service.
  const [{ loadSpec }, { Sandbox }, { listen }] = await Promise.all([
    import("../compiler/load.js"),
    import("./sandbox/sandbox.js"),
    import("../server/service/server.js"),
  ]);
  const source = spec instanceof URL ? fileURLToPath(spec) : spec;
  const sandbox = await Sandbox.open(typeof source === "string" ? loadSpec(source) : source, options);
  const server = await listen(sandbox.handle, { port: options.port, stopTimeout: 2000 }).catch(
    async (error: unknown) => {
      await sandbox.close();
      throw error;
    },
  );
  let closing: Promise<void> | undefined;
  const close = async (): Promise<void> => {
    await Promise.all([sandbox.interrupt(), server.close()]);
    await sandbox.close();
  };
  return { ...connectSandbox(server.url, options), close: (): Promise<void> => (closing ??= close()) };
}
