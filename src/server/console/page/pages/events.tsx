import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { EventView, Listed } from "../../types.js";
import { apiUrl, useData } from "../api.js";
import { Await, Badge, Card, Code, Empty, Page, Pager, Table } from "../parts/basics.js";
import { RecordLink, Time } from "../parts/values.js";
import { go, linkTo, linkWith } from "../place.js";
import { useSession } from "../session.js";

function EventRows({
  event: { id, type, at, actor, resource, record, payload },
}: {
  event: EventView;
}): VNode {
  const [open, setOpen] = useState(false);
  return (
    <>
      <tr>
        <td>
          <button class="disclose" aria-expanded={open} onClick={() => setOpen(!open)}>
            {type}
          </button>
        </td>
        <td>{record !== undefined && <RecordLink resource={resource} id={record} />}</td>
        <td class="clip">{actor}</td>
        <td>
          <Time at={at} />
        </td>
        <td>
          <a href={linkTo(["deliveries"], { event: id })}>Deliveries</a>
        </td>
      </tr>
      {open && (
        <tr>
          <td colSpan={5} class="whole">
            <Code text={JSON.stringify(payload)} />
          </td>
        </tr>
      )}
    </>
  );
}

export function Events(): VNode {
  const { spec, place } = useSession();
  const type = place.query.get("type") ?? undefined;
  const loaded = useData<Listed<EventView>>(
    apiUrl("events", { type, page: place.query.get("page") ?? undefined }),
  );
  return (
    <Page
      title="Events"
      lead="What happened, newest first. Open one to see it as a webhook carries it."
      actions={<Badge tone="good">live</Badge>}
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
        </div>
        <Await loaded={loaded}>
          {({ data, hasMore }) => (
            <>
              {data.length === 0 ? (
                <Empty title="No events yet">
                  {spec.eventTypes.length === 0 ? (
                    <>
                      The spec names none under <code>events.types</code>.
                    </>
                  ) : (
                    "They appear here as records change."
                  )}
                </Empty>
              ) : (
                <Table head={["Type", "Record", "By", "Time", ""]}>
                  {data.map((event) => (
                    <EventRows key={event.id} event={event} />
                  ))}
                </Table>
              )}
              <Pager hasMore={hasMore} />
            </>
          )}
        </Await>
      </Card>
    </Page>
  );
}
