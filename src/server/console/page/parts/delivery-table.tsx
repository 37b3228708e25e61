import type { ComponentChildren, VNode } from "preact";
import type { DeliveryView } from "../../types.js";
import { useAction } from "../api.js";
import { linkToRecord } from "../place.js";
import { useSession } from "../session.js";
import { Badge } from "./basics.js";
import { notifyOfFailure } from "./dialog.js";
import { queue } from "./recovery.js";
import { Table } from "./table.js";
import { RecordLink, RecordName, Time } from "./values.js";

export const TONES = { pending: "warn", delivered: "good", failed: "bad", canceled: "plain" } as const;

export function DeliveryStatus({ delivery: { status } }: { delivery: DeliveryView }): VNode {
  return <Badge tone={TONES[status]}>{status}</Badge>;
}

function Subscription({ id }: { id: string }): VNode {
  return <RecordName resource={useSession().spec.subscriptions?.resource ?? ""} id={id} />;
}

export function nameRecipient({ kind, to, subscription }: DeliveryView): ComponentChildren {
  return subscription === undefined ? `${kind} to ${to}` : <Subscription id={subscription} />;
}

/** It asks nothing first, as it only sends what was meant to be sent. */
export function Retry({
  delivery: { id, status },
  class: look,
}: {
  delivery: DeliveryView;
  class: string;
}): VNode {
  const { run, busy } = useAction();
  return (
    <button
      class={look}
      aria-disabled={busy || status !== "failed"}
      onClick={() => status === "failed" && run(() => queue("deliveries/retry", id).catch(notifyOfFailure))}
    >
      Retry
    </button>
  );
}

export function DeliveryTable({ rows }: { rows: readonly DeliveryView[] }): VNode {
  const { readOnly } = useSession().status.visitor;
  return (
    <Table
      look="terse"
      rows={rows}
      keyOf={({ id }) => id}
      columns={[
        { name: "Event", cell: ({ id, type }) => <a href={linkToRecord("$delivery", id)}>{type}</a> },
        { name: "Status", cell: (delivery) => <DeliveryStatus delivery={delivery} /> },
        { name: "Record", cell: ({ about }) => about && <RecordLink {...about} /> },
        { name: "To", cell: nameRecipient },
        { name: "Tries", kind: "number", cell: ({ attempts }) => attempts },
        { name: "Answer", cell: ({ answer, reason }) => <span title={reason}>{answer ?? reason}</span> },
        { name: "Created", cell: ({ createdAt }) => <Time at={createdAt} /> },
        !readOnly && {
          name: "",
          cell: (delivery) => delivery.status === "failed" && <Retry delivery={delivery} class="small" />,
        },
      ]}
    />
  );
}
