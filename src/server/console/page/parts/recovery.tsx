// Sends again what has failed, and says what came of it.
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { MOST_FOLLOWED, type Listed, type Progress, type Queued, type Receiver } from "../../types.js";
import { apiUrl, ask, post, refresh, useData } from "../api.js";
import { linkTo } from "../place.js";
import { sayCount, useSession } from "../session.js";
import { Await, Badge, Card } from "./basics.js";
import { askFirst, notify } from "./dialog.js";
import { RecordLink, RecordName } from "./values.js";

export function sayDeliveries(count: number): string {
  return sayCount(count, "delivery", "deliveries");
}

function sayQueued({ enabled, deliveries, remaining, held }: Queued): string {
  const parts = [
    enabled && "The receiver is enabled again.",
    deliveries.length > 0 && `Queued ${sayDeliveries(deliveries.length)}.`,
    deliveries.length + held === 0 && "Nothing was left to send.",
    held > 0 && `Held back ${sayDeliveries(held)}, as the receiver is disabled. Enable it under Parked work.`,
    remaining > 0 && `${sayDeliveries(remaining)} did not fit in this step, so run it again.`,
  ];
  return parts.filter(Boolean).join(" ");
}

function sayProgress({ delivered, failed, canceled, sending }: Progress): string {
  const parts = Object.entries({ delivered, "failed again": failed, canceled, "on the way": sending });
  return `${parts.flatMap(([word, count]) => (count > 0 ? `${count.toLocaleString("en")} ${word}` : [])).join(", ")}.`;
}

/** It follows the deliveries until each has had an attempt. */
function Outcome({ queued, url }: { queued: Queued; url: string }): VNode {
  const [progress, setProgress] = useState<Progress>();
  useEffect(() => {
    let [timer, pause, isShown]: [number | undefined, number, boolean] = [undefined, 200, true];
    const look = async (): Promise<void> => {
      const found = await ask<Progress>(url, { ids: queued.deliveries }).catch(() => undefined);
      if (!isShown) return;
      if (found !== undefined) setProgress(found);
      if (found?.sending === 0) refresh();
      else timer = setTimeout(() => void look(), (pause = Math.min(5000, pause * 1.3)));
    };
    if (queued.deliveries.length > 0) void look();
    return () => {
      isShown = false;
      clearTimeout(timer);
    };
  }, [queued, url]);
  return (
    <>
      {sayQueued(queued)} {progress && <strong>{sayProgress(progress)}</strong>}
    </>
  );
}

let told = 0;

export function tellOutcome(queued: Queued, url = apiUrl("progress")): void {
  notify(<Outcome key={++told} queued={queued} url={url} />, "lasting");
}

/** One request queues only so many, so this goes on until all are, or the same ones come back. */
export async function queue(path: string, id?: string): Promise<void> {
  const [url, progress] = [apiUrl(path), apiUrl("progress")];
  const first = await post<Queued>(url, { id });
  const ids = new Set(first.deliveries);
  let last = first;
  for (
    let known = 0;
    last.remaining > 0 && ids.size > known && ids.size + first.deliveries.length <= MOST_FOLLOWED;
  ) {
    known = ids.size;
    last = await post<Queued>(url, { id });
    for (const delivery of last.deliveries) ids.add(delivery);
  }
  tellOutcome({ ...last, enabled: first.enabled, deliveries: [...ids] }, progress);
}

function Recover({
  resource,
  receiver: { id, isDisabled, missed },
}: {
  resource: string;
  receiver: Receiver;
}): VNode {
  const sending = `its ${sayDeliveries(missed)}`;
  const label = !isDisabled ? `Send ${sending}` : missed > 0 ? `Enable it and send ${sending}` : "Enable it";
  const text = (
    <>
      <RecordName resource={resource} id={id} /> gets each delivery that has failed or waits for a retry, now.
      What it has had is not sent again.
      {isDisabled && " Events from the time that it was disabled have no delivery, and are not sent."}
    </>
  );
  const question = {
    title: `${label}?`,
    text,
    label: isDisabled ? "Enable and send" : "Send",
    onYes: (): Promise<void> => queue("recover", id),
  };
  return (
    <button class="primary" onClick={() => askFirst(question)}>
      {label}
    </button>
  );
}

/** The subscription with this id, or else those that need looking after. */
export function Receivers({ id }: { id?: string }): VNode | null {
  const { spec, status } = useSession();
  const resource = spec.subscriptions?.resource;
  const loaded = useData<Pick<Listed<Receiver>, "data">>(resource && apiUrl("receivers", { id }), "rows");
  if (resource === undefined) return null;
  const show = (receiver: Receiver): VNode => {
    const { isDisabled, reason, missed } = receiver;
    return (
      <li key={receiver.id}>
        <div>
          <p>
            <RecordLink resource={resource} id={receiver.id} />{" "}
            {isDisabled ? (
              <Badge tone="bad">disabled</Badge>
            ) : missed > 0 ? (
              <Badge tone="warn">behind</Badge>
            ) : (
              <Badge tone="good">up to date</Badge>
            )}
          </p>
          <small>
            {isDisabled && `This receiver was disabled. ${reason ?? ""} `}
            <a href={linkTo(["deliveries"], { destination: receiver.id })}>
              {missed > 0 ? `It has missed ${sayDeliveries(missed)}.` : "See its deliveries."}
            </a>
          </small>
        </div>
        {(isDisabled || missed > 0) && !status.visitor.readOnly && (
          <Recover resource={resource} receiver={receiver} />
        )}
      </li>
    );
  };
  return (
    <Card title={id === undefined ? "Receivers" : "Receiver"}>
      <Await loaded={loaded}>
        {({ data }) =>
          data.length > 0 ? (
            <ul class="receivers">{data.map(show)}</ul>
          ) : (
            <p class="none">{id === undefined ? "None is disabled or behind." : "It has been deleted."}</p>
          )
        }
      </Await>
    </Card>
  );
}
