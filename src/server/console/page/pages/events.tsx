import type { VNode } from "preact";
import type { EventDetails, EventView, Listed } from "../../types.js";
import { apiUrl, useData } from "../api.js";
import { Await, Badge, Card, Code, Empty, Facts, Live, Page } from "../parts/basics.js";
import { DeliveryTable, TONES } from "../parts/delivery-table.js";
import { Pages, Table } from "../parts/table.js";
import { Actor, Changes, RecordLink, RecordName, Time } from "../parts/values.js";
import { go, linkTo, linkToRecord, linkWith } from "../place.js";
import { findResource, useSession } from "../session.js";

function showRecord({ resource, record }: EventView): VNode | undefined {
  return record === undefined ? undefined : <RecordLink resource={resource} id={record} />;
}

function showDeliveries({ deliveries }: EventView): (VNode | false)[] {
  return Object.entries(TONES).map(([status, tone]) => {
    const count = deliveries.filter((delivery) => delivery.status === status).length;
    return count > 0 && <Badge tone={tone}>{`${count} ${status}`}</Badge>;
  });
}

export function Events(): VNode {
  const { spec, place } = useSession();
  const [type, resource, id, page] = ["type", "resource", "id", "page"].map(
    (name) => place.query.get(name) ?? undefined,
  );
  const loaded = useData<Listed<EventView>>(apiUrl("events", { type, resource, id, page }));
  const none = (
    <Empty title="No events yet">
      {spec.eventTypes.length === 0
        ? "The spec names none under events.types."
        : "They appear here as records change."}
    </Empty>
  );
  return (
    <Page
      title="Events"
      lead="What happened, newest first. Open one to see where it went."
      actions={<Live />}
    >
      <Card>
        <div class="toolbar">
          <select
            aria-label="Type"
            value={type ?? ""}
            onInput={(event) => go(linkWith({ type: event.currentTarget.value || undefined }))}
          >
            <option value="">All types</option>
            {spec.eventTypes.map((name) => (
              <option value={name}>{name}</option>
            ))}
          </select>
          {resource !== undefined && id !== undefined && (
            <a class="badge accent" href={linkWith({ resource: undefined, id: undefined })}>
              <span class="unseen">Remove the filter </span>
              about <RecordName resource={resource} id={id} /> ✕
            </a>
          )}
        </div>
        <Pages loaded={loaded} none={none} isNarrowed={(type ?? resource) !== undefined}>
          {(rows) => (
            <Table
              rows={rows}
              keyOf={(event) => event.id}
              columns={[
                {
                  name: "Type",
                  cell: (event) => <a href={linkToRecord("$event", event.id)}>{event.type}</a>,
                },
                { name: "Record", cell: showRecord },
                { name: "By", cell: ({ actor }) => <Actor id={actor} /> },
                { name: "Deliveries", cell: showDeliveries },
                { name: "Time", cell: ({ at }) => <Time at={at} /> },
              ]}
            />
          )}
        </Pages>
      </Card>
    </Page>
  );
}

function Details({ event }: { event: EventDetails }): VNode {
  const { operation, actor, request, at, changes, deliveries, body } = event;
  const resource = findResource(useSession().spec, event.resource);
  return (
    <>
      <Card>
        <Facts
          facts={[
            ["Record", showRecord(event)],
            ["Operation", operation],
            ["By", <Actor id={actor} />],
            ["Time", <Time at={at} />],
            [
              "Request",
              request && (
                <a class="mono" href={linkTo(["search"], { q: request })}>
                  {request}
                </a>
              ),
            ],
            ["Changes", changes.length > 0 && <Changes resource={resource} changes={changes} />],
          ]}
        />
      </Card>
      <Card title="Deliveries">
        {deliveries.length > 0 ? (
          <DeliveryTable rows={deliveries} />
        ) : (
          <p class="none">None. No receiver wanted it, or they have left the log.</p>
        )}
      </Card>
      <Card title="Body">
        <Code text={body} />
      </Card>
    </>
  );
}

export function EventPage({ id }: { id: string }): VNode {
  const loaded = useData<EventDetails>(apiUrl("event", { id }), "rows");
  return (
    <Page
      title={loaded.data?.type ?? "Event"}
      lead={<span class="line mono">{id}</span>}
      back={[linkTo(["events"]), "Events"]}
    >
      <Await loaded={loaded}>{(event) => <Details event={event} />}</Await>
    </Page>
  );
}
