import type { VNode } from "preact";
import type { Listed, TimerView } from "../../types.js";
import { apiUrl, post, useAction, useData } from "../api.js";
import { Alert, Await, Badge, Card, Empty, Page, Table } from "../parts/basics.js";
import { nameTimer, RecordLink, Time } from "../parts/values.js";
import { linkTo } from "../place.js";
import { findResource, useSession } from "../session.js";
import { DELIVERY, DeliveryTable, type Delivery } from "./deliveries.js";

/** A chore is stored under its own name, with its resource in place of a transition. */
function retry({ chore, resource, record, transition }: TimerView): Promise<unknown> {
  const kind = chore ? { resource: chore.name, transition: resource } : { resource, transition };
  return post(apiUrl("timers/retry"), { ...kind, record });
}

export function Parked(): VNode {
  const delivers = findResource(useSession().spec, DELIVERY) !== undefined;
  const deliveries = useData<Listed<Delivery>>(
    delivers ? apiUrl("records", { resource: DELIVERY, where: "status:eq:failed" }) : undefined,
  );
  const timers = useData<Listed<TimerView>>(apiUrl("timers", { parked: "1" }));
  const { run, busy, problem } = useAction();
  return (
    <Page
      title="Parked work"
      lead="What ran out of retries, or keeps failing. It waits here until you have mended the cause."
    >
      {delivers && (
        <Card
          title="Deliveries"
          aside={
            deliveries.data?.hasMore && <a href={linkTo(["deliveries"], { status: "failed" })}>See all</a>
          }
        >
          <Await loaded={deliveries}>
            {({ data }) =>
              data.length === 0 ? (
                <Empty title="No delivery is parked" />
              ) : (
                <DeliveryTable deliveries={data} again="Retry" />
              )
            }
          </Await>
        </Card>
      )}
      <Card
        title="Timers"
        aside={timers.data?.hasMore && <small>the earliest {timers.data.data.length}</small>}
      >
        <Alert problem={problem} />
        <Await loaded={timers}>
          {({ data }) =>
            data.length === 0 ? (
              <Empty title="No timer is parked" />
            ) : (
              <Table head={["Timer", "Record", "Was due", "Error", ""]}>
                {data.map((timer) => (
                  <tr key={`${nameTimer(timer)} ${timer.record}`}>
                    <td>
                      {nameTimer(timer)} {!timer.parked && <Badge tone="warn">still retrying</Badge>}
                    </td>
                    <td>
                      <RecordLink resource={timer.resource} id={timer.record} />
                    </td>
                    <td>
                      <Time at={timer.due} />
                    </td>
                    <td class="whole">{timer.error}</td>
                    <td class="end">
                      <button class="small" aria-disabled={busy} onClick={() => run(() => retry(timer))}>
                        Retry
                      </button>
                    </td>
                  </tr>
                ))}
              </Table>
            )
          }
        </Await>
      </Card>
    </Page>
  );
}
