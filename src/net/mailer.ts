import { Socket } from "node:net";
import { SetupError } from "../model/errors.js";
import type { EmailMessage } from "../model/events.js";

/** An email on its way. Its `id` is the same in every attempt. */
export type OutgoingEmail = EmailMessage & { readonly id: string; readonly tenant: string };

/** An SMTP reply in the 500s: trying again would not help. */
export function isRejection(error: unknown): boolean {
  const { responseCode = 0, code } = error as { responseCode?: number; code?: string };
  // A refused login is the operator's to mend, and the message is not at fault.
  return responseCode >= 500 && (code === "EENVELOPE" || code === "EMESSAGE");
}

function toMailboxes(addresses: readonly string[]): { name: string; address: string }[] {
  // As objects, so that nothing in them is parsed as a list or a group.
  return addresses.map((address) => ({ name: "", address }));
}

/** Sends through the operator's mail server, which the address guard has no say over. */
export class Mailer {
  readonly #url: string;
  readonly #sockets = new Set<Socket>();

  constructor(url: string) {
    // The message leaves the URL out, as it may hold a password.
    if (!URL.canParse(url) || !/^smtps?:$/.test(new URL(url).protocol) || new URL(url).hostname === "")
      throw new SetupError("The SMTP URL must look like smtp://user:password@host:587, or smtps://host:465.");
    this.#url = url;
  }

  /** Gives the recipients that the server turned down while it took others. */
  async send(email: OutgoingEmail, timeout: number): Promise<string[]> {
    const { createTransport } = await import("nodemailer");
    // Our own socket, so that a server that drips its answers can be cut off.
    const socket = new Socket().on("error", () => undefined);
    const cut = new Promise<never>((_, reject) => {
      socket.once("cut", (why: string) => reject(new Error(why)));
    });
    const timer = setTimeout(() => socket.emit("cut", `no answer within ${timeout} ms`), timeout);
    this.#sockets.add(socket);
    try {
      const transport = createTransport({
        ...(await import("nodemailer/lib/shared")).parseConnectionUrl(this.#url),
        socket,
        disableFileAccess: true,
        disableUrlAccess: true,
      });
      const sending = transport.sendMail({
        messageId: `<${email.id}@${/@([\w.-]+)>?$/.exec(email.from)?.[1] ?? "localhost"}>`,
        from: email.from,
        to: toMailboxes(email.to),
        cc: toMailboxes(email.cc),
        bcc: toMailboxes(email.bcc),
        replyTo: toMailboxes(email.replyTo),
        subject: email.subject,
        text: email.text,
        html: email.html,
      });
      return (await Promise.race([sending, cut])).rejected.map(String);
    } finally {
      clearTimeout(timer);
      this.#sockets.delete(socket);
      socket.destroy();
    }
  }

  /** Cuts off what is under way. */
  close(): void {
    for (const socket of this.#sockets) socket.emit("cut", "the service is stopping");
  }
}
