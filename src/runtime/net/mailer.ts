import type { NodemailerError, SendMailOptions, SMTPPoolSentMessageInfo, Transporter } from "nodemailer";
import { isLoopbackHost } from "../../core/model/auth.js";
import { SetupError } from "../../core/model/errors.js";
import type { EmailMessage } from "../../core/model/events.js";

/** An email on its way. Its `id` is the same in every attempt. */
export type OutgoingEmail = EmailMessage & { readonly id: string; readonly tenant: string };

/** What a server said to the recipients of one email. */
export interface Receipt {
  /** Whether it took the email for anyone. */
  readonly taken: boolean;
  readonly refused: readonly {
    readonly address: string;
    readonly reply: string;
    readonly lasting: boolean;
  }[];
}

/** Carries one email at a time, over a connection that it opens on demand. */
type Line = Transporter<SMTPPoolSentMessageInfo>;

const USUAL_LINES = 3;
/** An idle connection takes a place that the server could give to another node. */
const IDLE_MS = 5000;
/** How long a line that the server turned away stays unused. */
const REST_MS = 60_000;
/** Replies that ask for a login, a better one, or TLS. */
const LOGIN_CODES = new Set([530, 534, 535, 538]);

/** Whether trying again would not help: the server refuses the email itself, or its recipient. */
export function isRejection(error: unknown): boolean {
  const { responseCode = 0, response = "", code, command } = error as NodemailerError;
  if (responseCode < 500 || LOGIN_CODES.has(responseCode)) return false;
  if (code !== "EENVELOPE") return code === "EMESSAGE";
  // 5.7.x is policy, such as who may relay, which the operator can mend. RFC 5321 reads this 552 as 452.
  return !/^\d{3}[ -]5\.7\./.test(response) && !(responseCode === 552 && command === "RCPT TO");
}

function toReceipt(taken: boolean, errors: readonly NodemailerError[] = []): Receipt {
  const refused = errors.map((error) => ({
    address: error.recipient ?? "",
    reply: error.response ?? "",
    lasting: isRejection(error),
  }));
  return { taken, refused };
}

function toMailboxes(addresses: readonly string[]): { name: string; address: string }[] {
  // As objects, so that nothing in them is parsed as a list or a group.
  return addresses.map((address) => ({ name: "", address }));
}

function compose(email: OutgoingEmail, only: readonly string[] | undefined): SendMailOptions {
  const { id, from, subject, text, html } = email;
  return {
    messageId: `<${id}@${/@([\w.-]+)>?$/.exec(from)?.[1] ?? "localhost"}>`,
    from,
    to: toMailboxes(email.to),
    cc: toMailboxes(email.cc),
    bcc: toMailboxes(email.bcc),
    replyTo: toMailboxes(email.replyTo),
    subject,
    text,
    html,
    ...(only && { envelope: { from, to: toMailboxes(only) } }),
  };
}

async function openLines(url: URL): Promise<Line[]> {
  const { createTransport } = await import("nodemailer");
  const given = (await import("nodemailer/lib/shared")).parseConnectionUrl(url.href);
  const exposed = given.auth !== undefined && !isLoopbackHost(url.hostname) && !given.ignoreTLS;
  return Array.from({ length: Number(given.maxConnections ?? USUAL_LINES) }, () =>
    createTransport({
      requireTLS: exposed,
      idleTimeout: IDLE_MS,
      // A server that drips its answers is cut off, not waited for.
      socketCloseTimeout: 0,
      ...given,
      pool: true,
      maxConnections: 1,
      disableFileAccess: true,
      disableUrlAccess: true,
    }),
  );
}

async function sendOn(line: Line, message: SendMailOptions, timeout: number): Promise<Receipt> {
  const signal = AbortSignal.timeout(timeout);
  try {
    return toReceipt(true, (await line.sendMail({ ...message, signal })).rejectedErrors);
  } catch (error) {
    const { rejectedErrors, responseCode, command, message: text } = error as NodemailerError;
    if (signal.aborted) throw new Error(`no answer within ${timeout} ms`);
    if (rejectedErrors !== undefined && responseCode !== 421) return toReceipt(false, rejectedErrors);
    if (command !== "STARTTLS" || responseCode === 421) throw error;
    throw new Error(`${text}. To log in to a server without TLS, end the SMTP URL with ?requireTLS=false`);
  }
}

/**
 * Sends through the operator's mail server, which the address guard has no say over. Emails wait here for a
 * line, and not in the library's pool, so that the wait does not count against their time.
 */
export class Mailer {
  readonly #url: URL;
  #lines: Promise<Line[]> | undefined;
  readonly #idle: Line[] = [];
  readonly #waiting: ((line: Line) => void)[] = [];
  #resting = 0;
  #closed = false;

  constructor(url: string) {
    // The message leaves the URL out, as it may hold a password.
    if (!URL.canParse(url) || !/^smtps?:$/.test(new URL(url).protocol) || new URL(url).hostname === "")
      throw new SetupError("The SMTP URL must look like smtp://user:password@host:587, or smtps://host:465.");
    this.#url = new URL(url);
    if (!/^([1-9]\d?|100)$/.test(this.#url.searchParams.get("maxConnections") ?? "1"))
      throw new SetupError("In the SMTP URL, maxConnections must be a whole number from 1 to 100.");
  }

  /** `only` narrows who gets it, and leaves its headers as they are. */
  async send(email: OutgoingEmail, timeout: number, only?: readonly string[]): Promise<Receipt> {
    if (this.#closed) throw new Error("the service is stopping");
    const lines = await (this.#lines ??= this.#open());
    for (;;) {
      const line = this.#idle.pop() ?? (await new Promise<Line>((resolve) => this.#waiting.push(resolve)));
      try {
        const receipt = await sendOn(line, compose(email, only), timeout);
        this.#free(line);
        return receipt;
      } catch (error) {
        // 421 is how a server says that it has enough connections, so the email waits for another line.
        if ((error as NodemailerError).responseCode === 421 && this.#resting + 1 < lines.length)
          this.#rest(line);
        else {
          this.#free(line);
          throw error;
        }
      }
    }
  }

  async #open(): Promise<Line[]> {
    const lines = await openLines(this.#url);
    this.#idle.push(...lines);
    return lines;
  }

  #free(line: Line): void {
    const next = this.#waiting.shift();
    if (next === undefined) this.#idle.push(line);
    else next(line);
  }

  #rest(line: Line): void {
    this.#resting++;
    setTimeout(() => {
      this.#resting--;
      this.#free(line);
    }, REST_MS).unref();
  }

  /** Cuts off what is under way. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const line of (await this.#lines) ?? []) line.close({ force: true });
  }
}
