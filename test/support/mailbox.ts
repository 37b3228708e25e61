import PostalMime from "postal-mime";
import { SMTPServer } from "smtp-server";
import { onTestFinished } from "vitest";

/** A real SMTP server on loopback. `refuse` may give a reply code, or an error that has one, for a recipient. */
export async function mailbox(
  refuse: (address) => number | Error | undefined = () => undefined,
  options = {},
) {
  const messages: any[] = [];
  const server = new SMTPServer({
    authOptional: true,
    disabledCommands: ["STARTTLS"],
    disableReverseLookup: true,
    closeTimeout: 100,
    ...options,
    onRcptTo({ address }, _, done) {
      const responseCode = refuse(address);
      if (responseCode instanceof Error) return done(responseCode);
      done(responseCode ? Object.assign(new Error("Not now"), { responseCode }) : undefined);
    },
    onData(stream, { envelope, secure, user }, done) {
      const recipients = envelope.rcptTo.map(({ address }) => address);
      void stream.toArray().then(async (chunks) => {
        messages.push({ ...(await PostalMime.parse(Buffer.concat(chunks))), recipients, secure, user });
        done();
      });
    },
  });
  server.on("error", () => undefined);
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => server.close());
  return { url: `smtp://127.0.0.1:${(server.server.address() as any).port}`, messages };
}
