// What takes the place of the world outside a scenario's service: token issuers, signers, variables and code.
import { hash } from "node:crypto";
import { isSigning } from "../../core/model/auth.js";
import type { Json } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import type { RequestFormat } from "../../core/model/requests.js";
import type { Caller, Check, Identity, Presented, Scheme } from "../../core/model/scheme.js";
import type { Field } from "../../core/model/value.js";
import { WEBHOOK_URL } from "../../core/values/formats.js";
import { isValid, sample } from "../../core/values/samples.js";
import { configure } from "../../compiler/configure.js";
import { toText } from "../../tools/client/runtime/settings.js";
import { inboxUrlOf } from "../sandbox/inbox.js";
import type { Setting } from "./format.js";

/** Names the caller in place of a signature. */
export const STAND_IN_HEADER = "x-ninefold-signer";
export const INBOX = inboxUrlOf("hooks");

/** It is both hex and base64, so it suits every recipe. */
const SECRET = "5ec2e7".repeat(8);

/** A valid value where any will do. */
export function sampleOf(field: Pick<Field, "name" | "type">): Json {
  const texts = { url: INBOX, [WEBHOOK_URL]: INBOX };
  return sample(field.type, field, {
    format: {} as RequestFormat,
    time: "rfc3339",
    refer: () => "",
    texts,
    step: 0,
  });
}

/** Variables for what the spec cannot do without. Those of the process count only for code that runs. */
function listVariables({ settings, events, code }: Model, setting: Setting): Setting["env"] {
  const needed = [...(settings?.declared.values() ?? [])].filter(({ required }) => required);
  const samples = needed.map((one) => [
    one.env,
    one.type.kind === "string" && one.secret && isValid(one.type, SECRET) ? SECRET : toText(sampleOf(one)),
  ]);
  const ofProcess = Object.entries(setting.code && code !== undefined ? (setting.inherited ?? {}) : {});
  const destinations = [...events.webhooks.destinations.values()].flatMap(({ url, secret }) => [
    ...(url.from === "env" ? [[url.name, INBOX]] : []),
    ...(secret?.from === "env" ? [[secret.name, SECRET]] : []),
  ]);
  const all = [
    ...samples,
    ...ofProcess.filter(([, value]) => value),
    ...destinations,
    ...Object.entries(setting.env),
  ];
  return Object.fromEntries(all) as Setting["env"];
}

/** As a sender who tries again does, the same request counts as the same message. */
async function identifySigner(
  { name }: Scheme,
  caller: Caller,
  { request, message }: Presented,
): Promise<Identity> {
  const id = hash("sha256", `${request.method} ${request.url} ${(await message?.read())?.toString("hex")}`);
  return { caller, receipt: { scheme: name, id, text: id, keepUntil: Number.MAX_SAFE_INTEGER } };
}

/** With `code`, credentials that a step sends by itself still meet the real check. */
function withStandIn(scheme: Scheme, callers: ReadonlyMap<string, Caller>, code: boolean): Scheme {
  const { kind } = scheme;
  if (kind.issuesKeys === true || kind.keepsAccounts === true) return scheme;
  const open: typeof kind.open = async (_, setup): Promise<Check> => {
    const real = code ? await (async () => kind.open(scheme, setup))().catch(() => undefined) : undefined;
    return async (credential, presented, service) => {
      const said = isSigning(scheme) ? String(presented.request.headers[STAND_IN_HEADER]) : credential.secret;
      const caller = said.startsWith(`${scheme.name}.`) ? callers.get(said) : undefined;
      if (caller === undefined) return await real?.(credential, presented, service);
      return isSigning(scheme) ? await identifySigner(scheme, caller, presented) : { caller };
    };
  };
  return { ...scheme, kind: { ...kind, open } };
}

/** Functions stay, as expressions need them. A schedule in code falls due and does nothing. */
function withoutCode(model: Model): Model {
  const operations = new Map(
    [...model.operations].map(([id, one]) => [id, one.code ? { ...one, code: undefined } : one]),
  );
  return { ...model, operations, code: undefined };
}

export interface Cast {
  readonly model: Model;
  readonly env: Setting["env"];
  /** Who is meant by each credential that stands in. One scenario at a time fills it. */
  readonly callers: Map<string, Caller>;
  /** The database of a new service. To copy it takes a fraction of the time that making its tables does. */
  blank?: Buffer;
}

const castsOf = once<Model, Map<string, Cast>>(() => new Map());

/** Remembered, since settings make the spec compile again, and much is worked out once for a model. */
export function castFor(spec: Model, setting: Setting): Cast {
  const { code } = setting;
  const key = JSON.stringify([code, setting.env, setting.now, setting.inherited === undefined]);
  const known = castsOf(spec).get(key);
  if (known !== undefined) return known;
  const env = listVariables(spec, setting);
  const callers = new Map<string, Caller>();
  const real = configure(spec, env);
  const schemes = real.auth.schemes.map((scheme) => withStandIn(scheme, callers, code));
  const model: Model = {
    ...(code ? real : withoutCode(real)),
    auth: { ...real.auth, schemes },
    settings: real.settings && { ...real.settings, compileFor: (): Model => model },
  };
  const cast = { model, env, callers };
  castsOf(spec).set(key, cast);
  return cast;
}
