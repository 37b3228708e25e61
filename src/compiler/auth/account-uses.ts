// What the other parts of a spec do with accounts and keys. These checks need the whole model.
import { membersRead } from "../../core/expression/reads.js";
import { ACCOUNT, accountsOf, type AccountScheme } from "../../core/model/accounts.js";
import type { Route } from "../../core/model/endpoints.js";
import type { Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { usefulSchemes } from "../../core/model/reach.js";
import { resourceOf, type Operation } from "../../core/model/resource.js";
import { VERSION_PARAMETER } from "../../core/model/versions.js";
import type { Reporter } from "../language/reporter.js";
import type { Spec } from "../schema.js";
import type { AccountSpec } from "./schemes/account.js";

/** Headers that HTTP or a browser fills. */
const SPOKEN_FOR = ["Authorization", "Content-Type", "Cookie", "Host", "Origin"];

const WARNING = { onKey: true, warning: true };

function checkDoor(reporter: Reporter, { auth }: Model, { name }: AccountScheme, route: Route): void {
  const { id, realm } = route.operation;
  const at = reporter.pathOf(route) ?? [];
  const guards = [...(route.schemes ? ["schemes"] : []), ...(route.public === false ? ["public"] : [])];
  for (const key of realm === "open" ? guards : [])
    reporter.report([...at, key], "conflict", `${id} takes no credentials, so this would not guard it.`, {
      hint: `Give ${id} a rule in "allow", or leave out its route.`,
    });
  if (realm === "session" && usefulSchemes(auth, route).length === 0)
    reporter.report(
      [...at, "schemes"],
      "unreachable",
      `${id} needs a session, so nobody could use this route.`,
      {
        hint: `Add ${name}.`,
      },
    );
}

/** With `endpoints.routes`, a spec has only the steps that it names. */
function checkSteps(reporter: Reporter, { endpoints: { routes } }: Model, scheme: AccountScheme): void {
  const has = (flow: string): boolean =>
    routes.some(({ operation }) => operation.id === `${ACCOUNT}.${flow}`);
  const needs = (flow: string, isNeeded: boolean, otherwise: string): void => {
    if (isNeeded && !has(flow))
      reporter.report(
        ["endpoints", "routes"],
        "unreachable",
        `No route leads to ${ACCOUNT}.${flow}, so ${otherwise}.`,
        WARNING,
      );
  };
  needs("login", !has("redeem") && !(has("signup") && scheme.verify === "optional"), "nobody can log in");
  needs("verify", has("signup") && scheme.verify === "required", "nobody can finish signing up");
  needs("reset", has("recover"), "the link that resets a password is of no use");
  needs("confirm", has("change_email"), "nobody can move to a new address");
  needs("confirm_totp", has("start_totp"), "nobody can turn a second factor on");
  needs("callback", has("authorize"), "a provider cannot send people back");
  needs("redeem", has("authorize") || has("send_link"), "a login by link or provider opens no session");
}

function checkLetters(reporter: Reporter, { name, link }: AccountScheme, written: object | undefined): void {
  const { mail } = written as AccountSpec;
  if (mail?.login !== undefined && !link)
    reporter.reportIdle(["auth", "schemes", name, "mail", "login"], 'without "link: true"');
}

/** A browser that follows a link or a redirect sends no header of ours. */
function checkRedirects(reporter: Reporter, { endpoints, versions }: Model): void {
  const lost = endpoints.routes.find(
    ({ operation, method, path }) =>
      operation.realm === "open" && method === "GET" && !path.includes(`{${VERSION_PARAMETER}}`),
  );
  if (versions.required && lost !== undefined)
    reporter.report(
      ["versions", "required"],
      "conflict",
      `A browser comes to ${lost.path} by a link, so it cannot name a version.`,
      { hint: `Put {${VERSION_PARAMETER}} in the path, or remove "required".` },
    );
}

function checkTenantHeader(reporter: Reporter, { auth, limits, versions }: Model, at: Path): void {
  const { tenantHeader, schemes, cors } = auth;
  const isIt = (name: string | undefined): boolean =>
    name !== undefined && name.toLowerCase() === tenantHeader?.toLowerCase();
  const others = [
    ...SPOKEN_FOR,
    ...schemes.map(({ header }) => header),
    versions.header,
    limits.idempotency.header,
  ];
  if (others.some(isIt))
    reporter.report(
      at,
      "duplicate",
      `The header ${tenantHeader} has another use, so it cannot name a tenant.`,
      {
        hint: 'Name another in "auth.tenantHeader".',
        onKey: true,
      },
    );
  if (cors?.headers?.some(isIt) === false && accountsOf(auth)?.tenant === undefined)
    reporter.report(
      ["auth", "cors", "headers"],
      "unreachable",
      `Pages cannot send ${tenantHeader}, which chooses a tenant.`,
      {
        hint: "Add it to this list.",
        ...WARNING,
      },
    );
}

function checkRule(
  reporter: Reporter,
  { auth }: Model,
  { id, resource, realm }: Operation,
  written: object,
): void {
  const rule = auth.allow.get(id);
  if ((realm !== "open" && realm !== "session") || typeof rule !== "object") return;
  const [read] = [...membersRead([rule], "caller")].filter((name) => name === "roles" || name === "tenant");
  const entry = Object.hasOwn(written, id) ? id : `${resource}.*`;
  if (read !== undefined)
    reporter.report(
      ["auth", "allow", entry],
      "unset_value",
      `${entry} runs in no tenant, so caller.${read} says nothing there.`,
      {
        hint: "Ask caller.id or caller.claims.",
        warning: true,
      },
    );
}

/** Nothing of accounts or keys is for strangers, but for the operations that are open anyway. */
function checkPublic(reporter: Reporter, { auth, endpoints, resources }: Model): void {
  for (const route of endpoints.routes) {
    const { id, realm, flow } = route.operation;
    if (realm === "open" || resourceOf(resources, route.operation).namesRoutes !== true) continue;
    if (!(route.public ?? auth.public?.operations.has(id) === true)) continue;
    const at = route.public === true ? [...(reporter.pathOf(route) ?? []), "public"] : ["auth", "public"];
    if (realm !== undefined || flow === true)
      reporter.report(at, "conflict", `${id} needs to know its caller, so it cannot be public.`);
    else
      reporter.report(at, "exposes_data", `${id} opens the tenant's people or keys to anyone.`, {
        warning: true,
      });
  }
}

/** `spec` is what was written, without the defaults. */
export function checkAccountUses(reporter: Reporter, spec: Spec, model: Model): void {
  const { allow = {}, schemes = {}, tenantHeader } = typeof spec.auth === "object" ? (spec.auth ?? {}) : {};
  checkPublic(reporter, model);
  for (const name of Object.keys(spec.states ?? {}))
    if (model.resources.get(name)?.namesRoutes === true)
      reporter.report(
        ["states", name],
        "unsuitable",
        `The runtime keeps ${name}, so it can have no states of yours.`,
        {
          onKey: true,
        },
      );
  const scheme = accountsOf(model.auth);
  if (scheme === undefined) return;
  checkTenantHeader(
    reporter,
    model,
    tenantHeader === undefined ? ["auth", "schemes", scheme.name] : ["auth", "tenantHeader"],
  );
  for (const route of model.endpoints.routes) checkDoor(reporter, model, scheme, route);
  for (const operation of model.operations.values()) checkRule(reporter, model, operation, allow);
  checkLetters(reporter, scheme, schemes[scheme.name]);
  checkSteps(reporter, model, scheme);
  checkRedirects(reporter, model);
}
