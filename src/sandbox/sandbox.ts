import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { IssuedKey } from "../auth/keyring.js";
import type { Handler } from "../http/message.js";
import { DEFAULT_TENANT } from "../model/auth.js";
import { SetupError } from "../model/errors.js";
import type { Model } from "../model/model.js";
import { LOOPBACK } from "../net/address-guard.js";
import { openService, type Service, type ServiceOptions } from "../service/service.js";

export type SandboxOptions = Partial<Omit<ServiceOptions, "sandbox" | "durable">>;

/** A service for development: its data is thrown away unless it is given a database, and its model can be swapped. */
export class Sandbox {
  readonly #options: SandboxOptions;
  readonly #folder: string | undefined;
  #generation = 0;
  #running: { readonly service: Service; readonly key: IssuedKey } | undefined;

  private constructor(options: SandboxOptions) {
    this.#options = options;
    this.#folder = options.db === undefined ? mkdtempSync(join(tmpdir(), "ninefold-")) : undefined;
  }

  static async open(model: Model, options: SandboxOptions = {}): Promise<Sandbox> {
    const sandbox = new Sandbox(options);
    try {
      await sandbox.#swap(model);
      return sandbox;
    } catch (error) {
      await sandbox.close();
      throw error;
    }
  }

  get service(): Service {
    return this.#current().service;
  }

  /** A key with every role, in the default tenant. Its secret stays the same across reloads. */
  get key(): IssuedKey {
    return this.#current().key;
  }

  readonly handle: Handler = (request) => this.service.handle(request);

  /** Runs another model. Throwaway data that does not fit it is dropped; if it throws, the last model runs on. */
  async reload(model: Model): Promise<{ readonly keptData: boolean }> {
    try {
      await this.#swap(model);
      return { keptData: true };
    } catch (error) {
      if (!(error instanceof SetupError) || this.#folder === undefined) throw error;
      this.#generation++;
      await this.#swap(model);
      return { keptData: false };
    }
  }

  async close(): Promise<void> {
    // A database that outlives the sandbox must not keep a key that was printed to a terminal.
    if (this.#folder === undefined) await this.#running?.service.keys.remove(this.key.id);
    await this.#running?.service.close();
    if (this.#folder !== undefined) rmSync(this.#folder, { recursive: true, force: true });
  }

  #current(): { readonly service: Service; readonly key: IssuedKey } {
    if (this.#running === undefined) throw new Error("The sandbox is not open.");
    return this.#running;
  }

  async #swap(model: Model): Promise<void> {
    const { db = join(this.#folder ?? "", `${this.#generation}.db`), webhookNetworks = [] } = this.#options;
    const service = await openService(model, {
      ...this.#options,
      db,
      webhookNetworks: [...LOOPBACK, ...webhookNetworks],
      sandbox: true,
      durable: this.#folder === undefined,
    });
    const previous = this.#running;
    if (previous !== undefined) await service.keys.remove(previous.key.id);
    const key = await service.keys.create({
      tenant: DEFAULT_TENANT,
      subject: "dev",
      roles: model.auth.roles,
      secret: previous?.key.secret,
    });
    this.#running = { service, key };
    await previous?.service.close();
  }
}
