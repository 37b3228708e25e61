import type { VNode } from "preact";
import type { DeliveryView, Listed, TimerView } from "../../types.js";
import { apiUrl, post, useAction, useData } from "../api.js";
import { Await, Badge, Card, Page } from "../parts/basics.js";
import { DeliveryTable } from "../parts/delivery-table.js";
import { askFirst, notify, notifyOfFailure } from "../parts/dialog.js";
import { queue, Receivers, sayDeliveries } from "../parts/recovery.js";
import { Pages, Table } from "../parts/table.js";
import { nameTimer, RecordLink, Time } from "../parts/values.js";
import { findResource, useSession } from "../session.js";

function RetryTimer({ timer: { chore, resource, record, transition } }: { timer: TimerView }): VNode {
  const { run, busy } = useAction();
  // A chore is stored under its own name, with its resource in place of a transition.
  const kind = chore ? { resource: chore.name, transition: resource } : { resource, transition };
  const retry = (): Promise<void> =>
    post(apiUrl("timers/retry"), { ...kind, record }).then(
      () => notify("The timer has run."),
      notifyOfFailure,
    );
  return (
    <button class="small" aria-disabled={busy} onClick={() => run(retry)}>
      Retry
    </button>
  );
}

function Timers(): VNode {
  const { readOnly } = useSession().status.visitor;
  const timers = useData<Listed<TimerView>>(apiUrl("timers", { parked: "1" }), "rows");
  return (
    <Card
      title="Timers"
      aside={timers.data?.hasMore && <small>the earliest {timers.data.data.length}</small>}
    >
      <Await loaded={timers}>
        {({ data }) =>
          data.length === 0 ? (
            <p class="none">No timer is parked.</p>
          ) : (
            <Table
              rows={data}
              keyOf={(timer) => `${nameTimer(timer)} ${timer.record}`}
              columns={[
                {
                  name: "Timer",
                  kind: "whole",
                  cell: (timer) => [
                    nameTimer(timer),
                    " ",
                    !timer.parked && <Badge tone="warn">still retrying</Badge>,
                  ],
                },
                {
                  name: "Record",
                  cell: ({ resource, record }) =>
                    record !== "" && <RecordLink resource={resource} id={record} />,
                },
                { name: "Was due", cell: ({ due }) => <Time at={due} /> },
                { name: "Error", kind: "whole", cell: ({ error }) => error },
                !readOnly && { name: "", cell: (timer) => <RetryTimer timer={timer} /> },
              ]}
            />
          )
        }
      </Await>
    </Card>
  );
}

function Failed(): VNode {
  const { status, place } = useSession();
  const loaded = useData<Listed<DeliveryView>>(
    apiUrl("deliveries", { status: "failed", page: place.query.get("page") ?? undefined }),
    "rows",
  );
  // The menu's counts may be much older than these rows.
  const total = useData<{ total: number }>(
    apiUrl("count", { resource: "$delivery", where: "status:eq:failed" }),
    "rows",
  ).data?.total;
  const retryAll = (): void =>
    askFirst({
      title: "Retry every failed delivery?",
      text: "Each is sent now, with all its retries. Those for a disabled receiver are held back until you enable it.",
      label: "Retry all",
      onYes: () => queue("deliveries/retry"),
    });
  const aside = Boolean(loaded.data?.data.length) && (
    <>
      {total !== undefined && <small>{sayDeliveries(total)}</small>}
      {!status.visitor.readOnly && <button onClick={retryAll}>Retry all</button>}
    </>
  );
  return (
    <Card title="Failed deliveries" aside={aside}>
      <Pages loaded={loaded} total={total} none={<p class="none">No delivery is parked.</p>}>
        {(rows) => <DeliveryTable rows={rows} />}
      </Pages>
    </Card>
  );
}

export function Parked(): VNode {
  const delivers = findResource(useSession().spec, "$delivery") !== undefined;
  return (
    <Page
      title="Parked work"
      lead="What ran out of retries, or keeps failing. It waits here until you have mended the cause."
    >
      <Receivers />
      {delivers && <Failed />}
      <Timers />
    </Page>
  );
}
