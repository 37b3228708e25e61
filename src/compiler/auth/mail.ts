// The mails that accounts send.
import { z } from "zod";
import { readsOf } from "../../core/expression/reads.js";
import { PURPOSES, type AccountScheme, type Purpose } from "../../core/model/accounts.js";
import { isLoopbackHost } from "../../core/model/auth.js";
import type { EmailTemplates } from "../../core/model/events.js";
import type { Path } from "../../core/model/json.js";
import { expressionsOf, STRING, type Scope } from "../../core/model/value.js";
import { hasFormat } from "../../core/values/formats.js";
import { compileEmail, isSender } from "../events/targets.js";
import type { Context } from "../language/context.js";
import { compileTemplate, isExpression } from "../language/templates.js";
import { keys, oneOrMore } from "../language/words.js";

const parts = oneOrMore(z.string()).optional();

function letterSchema(what: string): z.ZodOptional<z.ZodType<Letter>> {
  return keys({
    subject: parts.describe("Text, an expression, or a list of both that is joined."),
    text: parts.describe("The plain body, written like `subject`."),
    html: parts.describe("The HTML body, written like `subject`. What expressions give is escaped."),
  })
    .optional()
    .describe(what);
}

type Letter = Partial<Record<"subject" | "text" | "html", string | string[]>>;

export const mailSchema = keys({
  from: z.string().describe('The sender, such as "Desk <desk@example.com>".'),
  pages: z.string().describe("Where your pages are. A link is PAGES/PURPOSE?token=TOKEN."),
  verify: letterSchema("The mail that proves an address."),
  reset: letterSchema("The mail that resets a password."),
  login: letterSchema("The mail that logs in."),
  confirm: letterSchema("The mail to a new address."),
  accept: letterSchema("The invitation."),
  taken: letterSchema("The mail to an address that is registered a second time."),
  changed: letterSchema("The notice of a new password, address or second factor."),
});

const COMMON: Scope = { service: STRING, email: STRING, link: STRING };
const WITH_TOKEN: Scope = { ...COMMON, token: STRING };

const SCOPES: Readonly<Record<Purpose, Scope>> = {
  verify: WITH_TOKEN,
  reset: WITH_TOKEN,
  login: { ...WITH_TOKEN, code: STRING },
  confirm: WITH_TOKEN,
  accept: { ...WITH_TOKEN, tenant: STRING, inviter: STRING },
  taken: COMMON,
  changed: { ...COMMON, change: STRING },
};

export const PAGES = "an http or https URL without a query, such as https://app.example.com/auth";

export function isPages(text: string): boolean {
  return hasFormat("url", text) && !text.includes("?");
}

/** Each body must let its reader do what the mail is for. */
function checkUseful({ reporter }: Context, purpose: Purpose, letter: EmailTemplates, at: Path): void {
  const ways =
    "token" in SCOPES[purpose] ? ["link", "token", "code"].filter((name) => name in SCOPES[purpose]) : [];
  for (const key of ways.length === 0 || reporter.failed ? [] : (["text", "html"] as const)) {
    const expressions = letter[key].flatMap(expressionsOf);
    if (letter[key].length > 0 && !ways.some((name) => readsOf(expressions, name).length > 0))
      reporter.report(
        [...at, key],
        "unreachable",
        "This leaves out the link, so its reader can do nothing.",
        {
          hint: `Write a list with one of: ${ways.map((name) => `=${name}`).join(", ")}.`,
          warning: true,
        },
      );
  }
}

function isInTheClear(pages: string): boolean {
  return (
    URL.canParse(pages) && new URL(pages).protocol === "http:" && !isLoopbackHost(new URL(pages).hostname)
  );
}

export function compileMail(
  context: Context,
  spec: z.output<typeof mailSchema>,
  at: Path,
): NonNullable<AccountScheme["mail"]> {
  const refuse = (key: string, wanted: string): void =>
    context.reporter.report([...at, key], "invalid_value", `This must be ${wanted}.`);
  const { from = "", pages = "" } = spec as Partial<typeof spec>;
  if (!context.reporter.failed) {
    if (!isExpression(from) && !isSender(from)) refuse("from", 'an address, or "Name <address>"');
    if (!isExpression(pages) && !isPages(pages)) refuse("pages", PAGES);
    else if (isInTheClear(pages))
      context.reporter.report(
        [...at, "pages"],
        "insecure",
        "Links carry tokens, which http shows to anyone on the way.",
        {
          hint: "Use https.",
          warning: true,
        },
      );
  }
  const sender = compileTemplate(context, from, [...at, "from"], { scope: {} }, STRING);
  const compileLetter = (purpose: Purpose): EmailTemplates => {
    const written = { from: "=email", to: "=email", subject: "", ...spec[purpose] };
    const letter = compileEmail(context, written, [...at, purpose], { scope: SCOPES[purpose] });
    checkUseful(context, purpose, letter, [...at, purpose]);
    return { ...letter, from: sender };
  };
  return {
    from: sender,
    pages: compileTemplate(context, pages, [...at, "pages"], { scope: {} }, STRING),
    letters: Object.fromEntries(PURPOSES.map((purpose) => [purpose, compileLetter(purpose)])) as Record<
      Purpose,
      EmailTemplates
    >,
  };
}
