import type { VNode } from "preact";
import type { DeliveryDetails, DeliveryView, Listed } from "../../types.js";
import { apiUrl, Failure, useData } from "../api.js";
import { Await, Badge, Card, Code, Empty, Facts, Live, Page } from "../parts/basics.js";
import { DeliveryStatus, DeliveryTable, nameRecipient, Retry, TONES } from "../parts/delivery-table.js";
import { askFirst, notify } from "../parts/dialog.js";
import { Email, Message } from "../parts/message.js";
import { runOperation } from "../parts/operation.js";
import { Receivers, tellOutcome } from "../parts/recovery.js";
import { Pages, Table } from "../parts/table.js";
import { Due, RecordLink, RecordName, Time } from "../parts/values.js";
import { linkTo, linkToRecord, linkWith } from "../place.js";
import { toTitle, useSession } from "../session.js";

export function Deliveries(): VNode {
  const { spec, place } = useSession();
  const [status, destination, page] = ["status", "destination", "page"].map(
    (name) => place.query.get(name) ?? undefined,
  );
  const loaded = useData<Listed<DeliveryView>>(apiUrl("deliveries", { status, destination, page }), "rows");
  const subscriptions = spec.subscriptions?.resource;
  const none = (
    <Empty title="No deliveries yet">
      {subscriptions === undefined ? (
        "The spec's events have gone nowhere so far."
      ) : (
        <>
          <a href={linkTo(["records", subscriptions])}>Add a webhook</a>, and each later event shows here with
          its attempts.
        </>
      )}
    </Empty>
  );
  return (
    <Page
      title="Deliveries"
      lead="Each event on its way to one webhook, email or handler. For those of one record, open the record."
      actions={<Live />}
    >
      <Card>
        <div class="toolbar">
          {[undefined, ...Object.keys(TONES)].map((one) => (
            <a class="tab" href={linkWith({ status: one })} aria-current={status === one}>
              {toTitle(one ?? "all")}
            </a>
          ))}
          {destination !== undefined && (
            <a class="badge accent" href={linkWith({ destination: undefined })}>
              <span class="unseen">Remove the filter </span>
              to <RecordName resource={subscriptions ?? ""} id={destination} /> ✕
            </a>
          )}
        </div>
        <Pages loaded={loaded} none={none} isNarrowed={(status ?? destination) !== undefined}>
          {(rows) => <DeliveryTable rows={rows} />}
        </Pages>
      </Card>
    </Page>
  );
}

function Sent({ delivery: { caught, preview } }: { delivery: DeliveryDetails }): VNode | null {
  const { email, body, withheld } = preview;
  if (caught.length > 0)
    return (
      <Card title="What was sent">
        {caught.toReversed().map((message, at) => (
          <details key={message.seq} class="fold" open={at === 0}>
            <summary>
              At <Time at={message.at} />
            </summary>
            <Message message={message} />
          </details>
        ))}
      </Card>
    );
  if ((email ?? body ?? withheld) === undefined) return null;
  return (
    <Card title="What was sent">
      {email && <Email email={email} />}
      {body !== undefined && <Code text={body} />}
      {body !== undefined && (
        <p class="none">
          This is made from the stored event, as each attempt is. Its signed headers are not kept.
        </p>
      )}
      {withheld !== undefined && <p class="none">The content is not shown, as {withheld}.</p>}
    </Card>
  );
}

function Details({ delivery }: { delivery: DeliveryDetails }): VNode {
  const resource = useSession().spec.subscriptions?.resource;
  const { type, event, about, subscription, isDisabled, log, reason, nextAt, createdAt } = delivery;
  return (
    <>
      {isDisabled && <Receivers id={subscription} />}
      <Card>
        <Facts
          facts={[
            ["Status", [<DeliveryStatus delivery={delivery} />, " ", reason]],
            ["Event", event === undefined ? type : <a href={linkToRecord("$event", event)}>{type}</a>],
            ["Record", about && <RecordLink {...about} />],
            [
              "To",
              resource && subscription ? (
                <RecordLink resource={resource} id={subscription} />
              ) : (
                nameRecipient(delivery)
              ),
            ],
            ["Created", <Time at={createdAt} />],
            ["Next attempt", nextAt && <Due at={nextAt} />],
          ]}
        />
      </Card>
      <Card title="Attempts">
        {log.length === 0 ? (
          <p class="none">None yet.</p>
        ) : (
          <Table
            rows={log.toReversed()}
            columns={[
              { name: "Time", cell: ({ at }) => <Time at={at} /> },
              {
                name: "Answer",
                cell: ({ status, error }) => (
                  <Badge tone={error === undefined ? "good" : "bad"}>
                    {status ?? (error === undefined ? "done" : "none")}
                  </Badge>
                ),
              },
              { name: "Took", cell: ({ milliseconds }) => `${milliseconds} ms` },
              { name: "Error", kind: "whole", cell: ({ error }) => error },
            ]}
          />
        )}
      </Card>
      <Sent delivery={delivery} />
    </>
  );
}

function Actions({ delivery }: { delivery: DeliveryView }): VNode {
  const { id, revision, status, isDisabled } = delivery;
  const isOpen = status === "pending" || status === "failed";
  const run = (name: string): Promise<unknown> =>
    runOperation(`$delivery.${name}`, { id, revision }).catch((error: unknown) => {
      if (!(error instanceof Failure) || error.problem.code !== "precondition_failed") throw error;
      throw new Failure({
        code: "changed",
        detail: "This delivery has changed since you looked, so nothing was done. Close this to see how.",
      });
    });
  const replay = (): void =>
    askFirst({
      title: "Send it again?",
      text:
        status === "delivered"
          ? "Its receiver has had it, and will get it a second time."
          : "It is sent now, with all its retries.",
      label: "Replay",
      onYes: () =>
        run("replay").then(() => tellOutcome({ enabled: false, deliveries: [id], remaining: 0, held: 0 })),
    });
  const cancel = (): void =>
    askFirst({
      title: "Give it up?",
      text: "It will not be tried again.",
      label: "Give up",
      danger: true,
      onYes: () => run("cancel").then(() => notify("It was canceled.")),
    });
  return (
    <>
      <Retry delivery={delivery} class="tinted" />
      <button
        aria-disabled={isDisabled}
        onClick={() => (isDisabled ? notify("Its receiver is disabled. Enable that first.") : replay())}
      >
        Replay
      </button>
      <button class="risky" aria-disabled={!isOpen} onClick={() => isOpen && cancel()}>
        Cancel
      </button>
    </>
  );
}

export function DeliveryPage({ id }: { id: string }): VNode {
  const { readOnly } = useSession().status.visitor;
  const loaded = useData<DeliveryDetails>(apiUrl("delivery", { id }));
  const { data } = loaded;
  return (
    <Page
      title={data ? `Delivery of ${data.type}` : "Delivery"}
      lead={<span class="line mono">{id}</span>}
      back={[linkTo(["deliveries"]), "Deliveries"]}
      actions={data && !readOnly && <Actions delivery={data} />}
    >
      <Await loaded={loaded}>{(delivery) => <Details delivery={delivery} />}</Await>
    </Page>
  );
}
