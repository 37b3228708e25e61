import { z } from "zod";
import { DEFAULT_TENANT, isCallerName } from "../../../core/model/auth.js";
import { CodeFault } from "../../../core/model/code.js";
import { messageOf, Unavailable } from "../../../core/model/errors.js";
import { isList, isObject } from "../../../core/model/json.js";
import type { Check, CheckSetup, Scheme } from "../../../core/model/scheme.js";
import type { Context } from "../../language/context.js";
import { identifier, keys, timeout, toMilliseconds } from "../../language/words.js";
import { carrierKeys, tenantName, type SchemeEntry, type Settings } from "./common.js";

const schema = keys({
  type: z.literal("custom").describe("Credentials that your own code checks."),
  ...carrierKeys,
  check: identifier.describe("The export of service.code.file that checks them."),
  timeout: timeout.optional().describe("How long the check may take. Default 5s."),
  tenant: tenantName.optional().describe("The tenant where the check names none. Default: default."),
});

type Spec = z.output<typeof schema>;

export interface CustomScheme extends Scheme {
  /** An export of the user's file. */
  readonly check: string;
  /** Milliseconds. */
  readonly timeout: number;
  /** Serves where the check names none. */
  readonly tenant: string;
}

function compile(_: Context, spec: Spec): Settings<CustomScheme> {
  const { check, tenant = DEFAULT_TENANT } = spec;
  return { check, tenant, timeout: toMilliseconds(spec.timeout ?? "5s") };
}

/** Asks the user's code who a credential belongs to. A check that fails has not said no, so the caller may retry. */
function open(scheme: CustomScheme, { roles: known, codeFile = "" }: CheckSetup): Check {
  const call = { role: "credential check", name: scheme.check, timeout: scheme.timeout };
  return async ({ secret: credential }, { request: { method, headers, address }, path }, { callCode }) => {
    try {
      const result = await callCode({ ...call, argument: { credential, method, path, headers, address } });
      if (result === undefined || result === null || result === false) return undefined;
      const {
        subject: id,
        tenant = scheme.tenant,
        roles = [],
        claims = {},
        ...rest
      } = isObject(result) ? result : {};
      const fits = typeof id === "string" && typeof tenant === "string" && Object.keys(rest).length === 0;
      if (!fits || !isList(roles) || !isObject(claims)) {
        const message = "it must return { subject, tenant?, roles?, claims? }, or nothing";
        throw new CodeFault(codeFile, `${call.role} ${call.name}`, { message });
      }
      if (!isCallerName(id) || !isCallerName(tenant)) return undefined;
      return { caller: { id, tenant, roles: known.filter((one) => roles.includes(one)), claims } };
    } catch (error) {
      throw new Unavailable(messageOf(error));
    }
  };
}

export const custom: SchemeEntry<Spec, CustomScheme> = {
  title: "checked by the service's own code",
  noun: "CREDENTIAL",
  readsRequest: true,
  listExports: ({ check }: CustomScheme): Record<string, string> => ({ check }),
  schema,
  compile,
  open,
};
