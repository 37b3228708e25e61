// Suspending, renaming and deleting a tenant. Its record and its status change in one commit.
import { TENANT_RESOURCE } from "../../../core/model/accounts.js";
import { SYSTEM } from "../../../core/model/auth.js";
import { Refusal, refuseInput } from "../../../core/model/errors.js";
import { isOperator, TenantDeleted, type TenantStatus } from "../../../core/model/tenants.js";
import type { Values } from "../../../core/model/value.js";
import { readStatus, setStatus } from "../../../store/tenants.js";
import { Book } from "../../engine/books.js";
import { selectById } from "../../engine/call.js";
import { changeRecord } from "../../engine/kinds/change.js";
import { selectRecord } from "../../engine/selection.js";
import { recordTenants } from "../../engine/tenant-records.js";
import type { Work } from "../../engine/work.js";
import { textOf, type Flow, type Outcome, type Plan, type Request } from "../flow.js";

/** Or no operator would be left to undo it. */
function checkNotHome({ engine, actor }: Request, tenant: string): void {
  if (tenant === engine.model.auth.operator?.tenant && actor.caller.id !== SYSTEM)
    throw new Refusal("invalid_state", "Only a command can suspend or delete the operators' own tenant.");
}

/** For an operation that names the tenant's record. */
export function moveTenant(status: TenantStatus): Flow {
  return async (request) => {
    const { engine, actor, call } = request;
    let id: string;
    try {
      id = (await engine.read(actor, (work) => selectRecord(work, call.selection))).values.id as string;
    } catch (error) {
      if (!(error instanceof Refusal) || call.repeatable === undefined) throw error;
      // The same key may have deleted it, and then gets its reply again.
      return { commit: (): Promise<Outcome> => Promise.reject(error) };
    }
    if (status !== "active") checkNotHome(request, id);
    return {
      across: { ...actor.caller, tenant: id },
      async commit(directory, { sql }): Promise<Outcome> {
        // It is this tenant that is locked, whatever the selection would find by now.
        const selection = selectById(call.selection.resource, id);
        const result = await changeRecord(directory, { ...call, selection });
        if ((await readStatus(sql, id)) !== status) await setStatus(sql, id, status);
        return result;
      },
    };
  };
}

/** For an operation of an owner's, on the tenant that they are in. */
async function planOwn(
  { engine, actor: { caller }, operation }: Request,
  change: (tenants: Book, record: Values, tenant: Work) => Promise<Outcome>,
): Promise<Plan> {
  // Or they would get around the rules of their own operations.
  if (isOperator(caller)) throw new Refusal("forbidden", `${operation.id} is not for operators.`);
  await recordTenants(engine, caller.tenant);
  return {
    across: caller,
    async commit(directory, tenant): Promise<Outcome> {
      const tenants = new Book(directory, TENANT_RESOURCE);
      const record = await tenants.get(caller.tenant);
      if (record === undefined) throw new TenantDeleted(caller.tenant);
      return await change(tenants, record, tenant);
    },
  };
}

export function renameTenant(request: Request): Promise<Plan> {
  return planOwn(request, async (tenants, record) => {
    const { id, name } = await tenants.change(record, { name: request.input.name }, request.operation);
    return { value: { id, name } };
  });
}

export function closeTenant(request: Request): Promise<Plan> {
  const { tenant } = request.actor.caller;
  if (textOf(request, "confirm") !== tenant)
    throw refuseInput([{ path: ["confirm"], code: "const", detail: "must be the tenant's id" }]);
  checkNotHome(request, tenant);
  return planOwn(request, async (tenants, record, { sql }) => {
    await tenants.drop([record], request.operation);
    await setStatus(sql, tenant, "deleting");
    return undefined;
  });
}
