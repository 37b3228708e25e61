// What has happened to a record, and where its events have gone.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { EventView, HistoryEntry, Listed, ResourceView } from "../../types.js";
import { apiUrl, useData } from "../api.js";
import { linkTo, linkToRecord } from "../place.js";
import { Await, Card } from "./basics.js";
import { DeliveryStatus, nameRecipient } from "./delivery-table.js";
import { Actor, Changes, Time } from "./values.js";

interface Props {
  readonly resource: ResourceView;
  readonly id: string;
}

function Entry({
  resource,
  entry,
  title,
  children,
}: {
  resource: ResourceView;
  entry: HistoryEntry;
  title: ComponentChildren;
  children?: ComponentChildren;
}): VNode {
  return (
    <li>
      <strong>{title}</strong>
      <small>
        <Time at={entry.at} /> by <Actor id={entry.actor} />
      </small>
      <Changes resource={resource} changes={entry.changes} />
      {children}
    </li>
  );
}

export function RecordEvents({ resource, id }: Props): VNode {
  const of = { resource: resource.name, id };
  const loaded = useData<Listed<EventView>>(apiUrl("events", of));
  return (
    <Card title="Events" aside={loaded.data?.hasMore && <a href={linkTo(["events"], of)}>See all</a>}>
      <Await loaded={loaded}>
        {({ data }) =>
          data.length === 0 ? (
            <p class="none">None in the log.</p>
          ) : (
            <ol class="timeline">
              {data.map((event) => (
                <Entry
                  key={event.id}
                  resource={resource}
                  entry={resource.hasHistory ? { ...event, changes: [] } : event}
                  title={<a href={linkToRecord("$event", event.id)}>{event.type}</a>}
                >
                  {event.deliveries.map((delivery) => (
                    <a key={delivery.id} class="sent" href={linkToRecord("$delivery", delivery.id)}>
                      <DeliveryStatus delivery={delivery} /> {nameRecipient(delivery)}
                    </a>
                  ))}
                </Entry>
              ))}
            </ol>
          )
        }
      </Await>
    </Card>
  );
}

export function RecordHistory({ resource, id }: Props): VNode {
  const [page, setPage] = useState(1);
  const loaded = useData<Listed<HistoryEntry>>(
    apiUrl("history", { resource: resource.name, id, page: String(page) }),
  );
  const hasMore = loaded.data?.hasMore === true;
  const step = (name: string, to: number, leads: boolean): VNode => (
    <button class="small repeats" aria-disabled={!leads} onClick={() => leads && setPage(to)}>
      {name}
    </button>
  );
  return (
    <Card
      title="History"
      aside={(hasMore || page > 1) && [step("Newer", page - 1, page > 1), step("Older", page + 1, hasMore)]}
    >
      <Await loaded={loaded}>
        {({ data }) =>
          data.length === 0 ? (
            <p class="none">None is kept.</p>
          ) : (
            <ol class="timeline">
              {data.map((entry) => (
                <Entry key={entry.id} resource={resource} entry={entry} title={entry.operation} />
              ))}
            </ol>
          )
        }
      </Await>
    </Card>
  );
}
