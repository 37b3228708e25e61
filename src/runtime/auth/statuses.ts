import { TENANT_RESOURCE } from "../../core/model/accounts.js";
import { once } from "../../core/model/once.js";
import type { TenantStatus } from "../../core/model/tenants.js";
import { readStatus } from "../../store/tenants.js";
import type { Engine } from "../engine/engine.js";
import { Recent } from "./recent.js";

/** Whether tenants are suspended or deleted, for one read a second of each that is in use. */
export class Statuses {
  readonly #engine: Engine;
  readonly #recent = new Recent<TenantStatus>();

  constructor(engine: Engine) {
    this.#engine = engine;
    engine.onCommit(({ changes }) => {
      for (const { resource, before } of changes)
        if (before !== undefined && resource.name === TENANT_RESOURCE) this.forget(before.id as string);
    });
  }

  /** One that has stored nothing yet is active. */
  of(tenant: string): Promise<TenantStatus | undefined> {
    return this.#recent.get(
      tenant,
      async () => (await readStatus(this.#engine.database.reader, tenant)) ?? "active",
    );
  }

  forget(tenant: string): void {
    this.#recent.forget(tenant);
  }
}

export const statusesOf = once((engine: Engine) => new Statuses(engine));
