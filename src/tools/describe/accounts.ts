// The way from no account to a working credential, by the routes that the service has.
import {
  ACCOUNT,
  accountsOf,
  INVITATION,
  KEY,
  TENANT_RESOURCE,
  type AccountScheme,
} from "../../core/model/accounts.js";
import { namesTenant } from "../../core/model/endpoints.js";
import { routesOf } from "../../core/versions/view.js";
import { blocks, bullets, code, codes, sentences, type Block } from "./markdown.js";
import { errorName, value, type Subject } from "./words.js";

/** Says something of an operation's first route, if it has one that anyone may use. */
function tell({ model, version }: Subject, id: string, say: (route: string) => string): Block {
  const route = routesOf(model, version).find(({ operation }) => operation.id === id);
  const isAllowed = (model.auth.allow.get(id) ?? false) !== false;
  return route && isAllowed && say(code(`${route.method} ${route.path}`));
}

function describeEntry(subject: Subject, scheme: AccountScheme): Block[] {
  const { verify, mail, providers, link, totp, cookie, name } = scheme;
  const at = (flow: string, say: (route: string) => string): Block =>
    tell(subject, `${ACCOUNT}.${flow}`, say);
  return [
    sentences(
      at("signup", (route) => `Sign up with ${route}${verify === "optional" ? ", which logs in too" : ""}.`),
      at(
        "verify",
        (route) =>
          `Send the token from the mail to ${route}, with the password${verify === "required" ? ": only then can the account log in" : ""}.`,
      ),
    ),
    sentences(
      at("login", (route) => `Log in with ${route}, and send its token as the scheme ${code(name)} says.`),
      totp &&
        `An account with a second factor gets ${errorName(subject, "otp_required")} until it sends the code too.`,
      at("logout", (route) => `${route} ends the session.`),
    ),
    sentences(
      link && at("send_link", (route) => `${route} mails a link and a code that log in.`),
      at(
        "authorize",
        (route) =>
          `To log in at ${codes(Object.keys(providers), "or")}, send the browser to ${route}. It ends at the page ${code("login")}, with ${code("token")} or ${code("error")} in the query.`,
      ),
      at("redeem", (route) => `${route} gives a session for such a token.`),
    ),
    at("recover", (route) => `After a forgotten password, ${route} mails a link.`),
    mail && `A mailed link leads to a page under ${value(mail.pages)}, with ${code("token")} in the query.`,
    cookie &&
      `A login, or a write with the cookie, gets ${errorName(subject, "forbidden")} from a page on another origin${subject.model.auth.cors?.credentials === true ? " than those that may call the service" : ""}.`,
  ];
}

function describeChoice(subject: Subject): Block {
  const { model, version } = subject;
  const inPath = routesOf(model, version)
    .flatMap(({ parameters }) => parameters)
    .find((one) => one.in === "path" && namesTenant(one));
  return sentences(
    `A person names a tenant's id in the header ${code(model.auth.tenantHeader ?? "")}${inPath ? `, or as ${code(`{${inPath.name}}`)} in the path` : ""}.`,
    `With one tenant they need not, and with several they get ${errorName(subject, "malformed_request")} if they do not.`,
    `A tenant that is not theirs gets ${errorName(subject, "forbidden")}.`,
    tell(subject, `${ACCOUNT}.get`, (route) => `${route} lists theirs.`),
  );
}

function describeTenants(subject: Subject, { tenant, owner }: AccountScheme): Block[] {
  return [
    tenant !== undefined && `Every account belongs to the tenant ${code(tenant)}, and starts without roles.`,
    sentences(
      tell(
        subject,
        `${TENANT_RESOURCE}.create`,
        (route) => `${route} makes a tenant, in which the caller has the role ${code(owner ?? "")}.`,
      ),
      tell(subject, `${INVITATION}.create`, (route) => `${route} invites someone by mail.`),
      tell(subject, `${ACCOUNT}.accept`, (route) => `An invitation's token goes to ${route}.`),
    ),
    tenant === undefined && describeChoice(subject),
    owner === undefined
      ? "A member can give and take only the roles that they hold."
      : `A member with the role ${code(owner)} gives and takes any role, and others only those that they hold. Whatever would leave a tenant without one gets ${errorName(subject, "last_owner")}.`,
  ];
}

function describeKeys(subject: Subject): Block[] {
  return [
    tell(
      subject,
      `${KEY}.create`,
      (route) =>
        `${route} makes an API key, and only this reply has its secret. The key acts as its maker in that tenant, and never with more roles or operations.`,
    ),
    tell(subject, `${KEY}.rotate`, (route) => `${route} gives a key a new secret.`),
    tell(subject, `${KEY}.delete`, (route) => `${route} revokes a key.`),
  ];
}

export function describeAccounts(subject: Subject): Block[] {
  const scheme = accountsOf(subject.model.auth);
  const section = (title: string, points: readonly Block[]): Block =>
    points.some(Boolean) && blocks(`### ${title}`, bullets(...points));
  return [
    scheme && section("Accounts", describeEntry(subject, scheme)),
    scheme && section("Tenants", describeTenants(subject, scheme)),
    section("Keys", describeKeys(subject)),
  ];
}
