import type { VNode } from "preact";
import type { Listed } from "../../types.js";
import { apiUrl, sandboxUrl, useAction, useData } from "../api.js";
import { Alert, Await, Badge, Card, Code, Empty, Page, Pager, Table } from "../parts/basics.js";
import { runOperation } from "../parts/operation.js";
import { Due, RecordLink, Time } from "../parts/values.js";
import { linkTo, linkToRecord, linkWith } from "../place.js";
import { findResource, toTitle, useSession } from "../session.js";

export const DELIVERY = "$delivery";
const TONES = { pending: "warn", delivered: "good", failed: "bad", canceled: "plain" } as const;
const FILTERS = ["status", "event", "destination"];

export interface Delivery {
  readonly id: string;
  readonly event: string;
  readonly type: string;
  readonly kind: string;
  readonly destination: string;
  readonly status: keyof typeof TONES;
  readonly attempts: readonly { at: string; milliseconds: number; status?: number; error?: string }[];
  readonly next_attempt_at?: string;
  readonly reason?: string;
  readonly created_at: string;
}

/** An entry of the sandbox's inbox. */
interface Sent {
  readonly delivery?: string;
  readonly id?: string;
  readonly url?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string;
  readonly to?: readonly string[];
  readonly subject?: string;
  readonly text?: string;
  readonly html?: string;
}

export function DeliveryTable({
  deliveries,
  again,
}: {
  deliveries: readonly Delivery[];
  again: string;
}): VNode {
  const { run, busy, problem } = useAction();
  return (
    <>
      <Alert problem={problem} />
      <Table head={["Event", "Status", "To", "Attempts", "Last answer", "Created", ""]}>
        {deliveries.map(({ id, type, kind, destination, status, attempts, reason, created_at }) => (
          <tr key={id}>
            <td>
              <a href={linkToRecord(DELIVERY, id)}>{type}</a>
            </td>
            <td>
              <Badge tone={TONES[status]}>{status}</Badge>
            </td>
            <td class="clip">
              <span class="muted">{kind}</span> <span class="mono">{destination}</span>
            </td>
            <td>{attempts.length}</td>
            <td class="clip" title={reason}>
              {attempts.at(-1)?.status ?? reason}
            </td>
            <td>
              <Time at={created_at} />
            </td>
            <td class="end">
              <button
                class="small"
                aria-disabled={busy}
                onClick={() => run(() => runOperation(`${DELIVERY}.replay`, { id }))}
              >
                {again}
              </button>
            </td>
          </tr>
        ))}
      </Table>
    </>
  );
}

export function Deliveries(): VNode {
  const {
    spec,
    place: { query },
  } = useSession();
  const where = FILTERS.filter((name) => query.has(name)).map((name) => `${name}:eq:${query.get(name)}`);
  const exists = findResource(spec, DELIVERY) !== undefined;
  const loaded = useData<Listed<Delivery>>(
    exists
      ? apiUrl("records", { resource: DELIVERY, where, page: query.get("page") ?? undefined })
      : undefined,
  );
  const subscriptions = spec.subscriptions?.resource;
  return (
    <Page title="Deliveries" lead="Each event on its way to one webhook, email or handler.">
      <Card>
        <div class="toolbar">
          {[undefined, ...Object.keys(TONES)].map((status) => (
            <a
              class="tab"
              href={linkWith({ status })}
              aria-current={(query.get("status") ?? undefined) === status}
            >
              {toTitle(status ?? "all")}
            </a>
          ))}
          {FILTERS.slice(1)
            .filter((name) => query.has(name))
            .map((name) => (
              <a class="badge accent" href={linkWith({ [name]: undefined })}>
                {name} is {query.get(name)} ✕
              </a>
            ))}
        </div>
        <Await loaded={exists ? loaded : { data: { data: [], hasMore: false } }}>
          {({ data, hasMore }) => (
            <>
              {data.length > 0 ? (
                <DeliveryTable deliveries={data} again="Replay" />
              ) : where.length > 0 ? (
                <Empty title="Nothing matches" />
              ) : (
                <Empty title="No deliveries yet">
                  {subscriptions === undefined ? (
                    "The spec's events have gone nowhere so far."
                  ) : (
                    <>
                      <a href={linkTo(["records", subscriptions])}>Add a webhook</a>, and each later event
                      shows here with its attempts.
                    </>
                  )}
                </Empty>
              )}
              <Pager hasMore={hasMore} />
            </>
          )}
        </Await>
      </Card>
    </Page>
  );
}

function LastSent({ id }: { id: string }): VNode | null {
  const caught = useSession().status.sandbox?.ownsTenant === true;
  const { data } = useData<Listed<Sent>>(caught ? sandboxUrl("inbox") : undefined);
  const sent = data?.data.findLast((entry) => (entry.delivery ?? entry.id) === id);
  if (sent === undefined) return null;
  const headers = sent.headers ?? { To: sent.to?.join(", "), Subject: sent.subject };
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
  return (
    <Card title="What was sent">
      <Code text={[...(sent.url === undefined ? [] : [`POST ${sent.url}`]), ...lines].join("\n")} />
      <Code text={sent.body ?? sent.text ?? sent.html ?? ""} />
    </Card>
  );
}

function Details({ delivery }: { delivery: Delivery }): VNode {
  const { subscriptions } = useSession().spec;
  const { id, type, event, kind, destination, status, attempts, reason, next_attempt_at: next } = delivery;
  const resource = kind === "webhook" ? subscriptions?.resource : undefined;
  const subscribed = useData<object>(resource && apiUrl("record", { resource, id: destination }), false).data;
  return (
    <>
      <Card>
        <dl class="facts">
          <div>
            <dt>Status</dt>
            <dd>
              <Badge tone={TONES[status]}>{status}</Badge> {reason}
            </dd>
          </div>
          <div>
            <dt>Event</dt>
            <dd>
              {type} <span class="mono muted">{event}</span>
            </dd>
          </div>
          <div>
            <dt>To</dt>
            <dd>
              {kind}{" "}
              {resource && subscribed ? <RecordLink resource={resource} id={destination} /> : destination}
            </dd>
          </div>
          {next !== undefined && (
            <div>
              <dt>Next attempt</dt>
              <dd>
                <Due at={next} />
              </dd>
            </div>
          )}
        </dl>
      </Card>
      <Card title="Attempts">
        {attempts.length === 0 ? (
          <Empty title="None yet" />
        ) : (
          <Table head={["Time", "Answer", "Took", "Error"]}>
            {attempts.toReversed().map(({ at, status: answer, milliseconds, error }) => (
              <tr>
                <td>
                  <Time at={at} />
                </td>
                <td>
                  <Badge tone={error === undefined ? "good" : "bad"}>
                    {answer ?? (error === undefined ? "done" : "none")}
                  </Badge>
                </td>
                <td>{milliseconds} ms</td>
                <td class="whole">{error}</td>
              </tr>
            ))}
          </Table>
        )}
      </Card>
      <LastSent id={id} />
    </>
  );
}

export function DeliveryPage({ id }: { id: string }): VNode {
  const loaded = useData<{ values: Delivery; actions: { operation: string }[] }>(
    apiUrl("record", { resource: DELIVERY, id }),
  );
  const { run, busy, problem } = useAction();
  const buttons = loaded.data?.actions.map(({ operation }) => (
    <button
      key={operation}
      class="tinted"
      aria-disabled={busy}
      onClick={() => run(() => runOperation(operation, { id }))}
    >
      {toTitle(operation.slice(DELIVERY.length + 1))}
    </button>
  ));
  return (
    <Page
      title={id}
      above={
        <a class="crumb" href={linkTo(["deliveries"])}>
          ← Deliveries
        </a>
      }
      actions={buttons}
    >
      <Alert problem={problem} />
      <Await loaded={loaded}>{({ values }) => <Details delivery={values} />}</Await>
    </Page>
  );
}
