import type { VNode } from "preact";
import type { Listed, TimerView } from "../../types.js";
import { apiUrl, post, useAction, useData } from "../api.js";
import { Alert, Await, Card, Empty, Page, Table } from "../parts/basics.js";
import { RecordLink, Time } from "../parts/values.js";
import { linkTo } from "../place.js";
import { findResource, useSession } from "../session.js";
import { DELIVERY, DeliveryTable, type Delivery } from "./deliveries.js";

export function Parked(): VNode {
  const delivers = findResource(useSession().spec, DELIVERY) !== undefined;
  const deliveries = useData<Listed<Delivery>>(
    delivers ? apiUrl("records", { resource: DELIVERY, where: "status:eq:failed" }) : undefined,
  );
  const timers = useData<Listed<TimerView>>(apiUrl("timers", { parked: "1" }));
  const { run, busy, problem } = useAction();
  return (
    <Page title="Parked work" lead="What ran out of retries. It waits here until you have mended the cause.">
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
              <Table head={["Transition", "Record", "Was due", "Error", ""]}>
                {data.map(({ resource, record, transition, due, error }) => (
                  <tr key={`${resource} ${transition} ${record}`}>
                    <td>
                      {resource}.{transition}
                    </td>
                    <td>
                      <RecordLink resource={resource} id={record} />
                    </td>
                    <td>
                      <Time at={due} />
                    </td>
                    <td class="whole">{error}</td>
                    <td class="end">
                      <button
                        class="small"
                        aria-disabled={busy}
                        onClick={() =>
                          run(() => post(apiUrl("timers/retry"), { resource, record, transition }))
                        }
                      >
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
