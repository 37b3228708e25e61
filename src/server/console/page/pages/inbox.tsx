import type { VNode } from "preact";
import type { Caught, Listed } from "../../types.js";
import { apiUrl, useData } from "../api.js";
import { Badge, Card, Copy, Empty, Live, Page } from "../parts/basics.js";
import { Message } from "../parts/message.js";
import { Pages } from "../parts/table.js";
import { Time } from "../parts/values.js";
import { linkToRecord, linkWith } from "../place.js";
import { useSession } from "../session.js";

const KINDS = [
  [undefined, "All"],
  ["email", "Emails"],
  ["webhook", "Webhooks"],
] as const;

function Item({ message }: { message: Caught }): VNode {
  const isOwn = message.tenant === useSession().place.tenant;
  const isEmail = message.kind === "email";
  return (
    <details class="item">
      <summary>
        <Badge tone={isEmail ? "accent" : "plain"}>{message.kind}</Badge>
        <span class="grow line">
          {isEmail ? message.subject : [message.type, " ", <span class="detail">{message.url}</span>]}
        </span>
        <small>{isEmail ? `to ${message.to.join(", ")}` : `answered ${message.status ?? "nothing"}`}</small>
        <small>
          <Time at={message.at} />
        </small>
      </summary>
      <Message message={message} />
      {isOwn && (
        <p class="none">
          <a href={linkToRecord("$delivery", isEmail ? message.id : message.delivery)}>Open its delivery</a>
        </p>
      )}
    </details>
  );
}

export function Inbox(): VNode {
  const { status, place } = useSession();
  const [kind, page] = ["kind", "page"].map((name) => place.query.get(name) ?? undefined);
  const loaded = useData<Listed<Caught>>(apiUrl("inbox", { kind, page }));
  const address = status.sandbox?.inbox;
  return (
    <Page
      title="Inbox"
      lead="The emails and webhooks that the sandbox has sent for this tenant, and the mails of accounts."
      actions={<Live />}
    >
      {address !== undefined && (
        <Card title="Address" aside={<Copy text={address} name="address" />}>
          <p class="none">
            A webhook to <code>{address}</code> is caught here. Add <code>?status=500</code> to make it fail.
          </p>
        </Card>
      )}
      <Card>
        <div class="toolbar">
          {KINDS.map(([one, name]) => (
            <a class="tab" href={linkWith({ kind: one })} aria-current={kind === one}>
              {name}
            </a>
          ))}
        </div>
        <Pages
          loaded={loaded}
          isNarrowed={kind !== undefined}
          none={<Empty title="Nothing has been sent yet" />}
        >
          {(rows) => (
            <div>
              {rows.map((message) => (
                <Item key={message.seq} message={message} />
              ))}
            </div>
          )}
        </Pages>
      </Card>
    </Page>
  );
}
