// A webhook or an email, as it was sent. HTML is shown as its source.
import type { VNode } from "preact";
import type { EmailMessage } from "../../../../core/model/events.js";
import type { Caught } from "../../types.js";
import { Code, Facts } from "./basics.js";

export function Email({
  email: { from, to, cc, bcc, replyTo, subject, text, html },
}: {
  email: Partial<EmailMessage>;
}): VNode {
  const lists = Object.entries({ To: to, Cc: cc, Bcc: bcc, "Reply-To": replyTo });
  return (
    <div class="message">
      <Facts
        facts={[
          ["From", from],
          ...lists.map(([name, all]) => [name, all?.join(", ")] as const),
          ["Subject", subject],
        ]}
      />
      {[text, html].map(
        (part) =>
          part && (
            <pre class="text" tabIndex={0}>
              {part}
            </pre>
          ),
      )}
    </div>
  );
}

export function Message({ message }: { message: Caught }): VNode {
  if (message.kind === "email") return <Email email={message} />;
  const lines = Object.entries(message.headers).map(([name, value]) => `${name}: ${value}`);
  return (
    <div class="message">
      <Code text={[`POST ${message.url}`, ...lines].join("\n")} />
      <Code text={message.body} />
    </div>
  );
}
