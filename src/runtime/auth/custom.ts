import { codeOf, runnerOf } from "../code/runners.js";
import type { CredentialRequest } from "../code/types.js";
import type { Engine } from "../engine/engine.js";
import { isCallerName, type CustomScheme } from "../../core/model/auth.js";
import { CodeFault } from "../../core/model/code.js";
import { messageOf, Unavailable } from "../../core/model/errors.js";
import { isList, isObject } from "../../core/model/json.js";
import type { Identity } from "./credentials.js";

/** Asks the user's code who a credential belongs to. A check that fails has not said no, so the caller may retry. */
export async function runCheck(
  engine: Engine,
  { check: name, timeout, tenant: usual }: CustomScheme,
  argument: CredentialRequest,
): Promise<Identity | undefined> {
  const role = "credential check";
  try {
    const result = await runnerOf(engine, "credentials").call({ role, name, argument, timeout });
    if (result === undefined || result === null || result === false) return undefined;
    const { subject: id, tenant = usual, roles = [], claims = {}, ...rest } = isObject(result) ? result : {};
    const fits = typeof id === "string" && typeof tenant === "string" && Object.keys(rest).length === 0;
    if (!fits || !isList(roles) || !isObject(claims)) {
      const message = "it must return { subject, tenant?, roles?, claims? }, or nothing";
      throw new CodeFault(codeOf(engine.model).file, `${role} ${name}`, { message });
    }
    if (!isCallerName(id) || !isCallerName(tenant)) return undefined;
    return {
      caller: { id, tenant, roles: engine.model.auth.roles.filter((one) => roles.includes(one)), claims },
    };
  } catch (error) {
    throw new Unavailable(messageOf(error));
  }
}
