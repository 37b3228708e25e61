import type { VNode } from "preact";
import type { Listed, TimerView } from "../../types.js";
import { apiUrl, post, sandboxUrl, useData } from "../api.js";
import { Await, Card, Empty, Form, Page, textOf } from "../parts/basics.js";
import { askFirst, notify } from "../parts/dialog.js";
import { Table } from "../parts/table.js";
import { Due, formatSpan, formatTime, nameTimer, RecordLink, Time } from "../parts/values.js";
import { linkTo } from "../place.js";
import { useSession } from "../session.js";

const STEPS = ["1m", "15m", "1h", "1d", "7d"];

export function Clock(): VNode {
  const { now, aheadMs, sandbox } = useSession().status;
  const timers = useData<Listed<TimerView>>(apiUrl("timers"), "rows");
  const movable = sandbox?.ownsTenant === true;
  const advance = (by: string): void =>
    askFirst({
      title: `Advance the clock by ${by}?`,
      text: "Every timer on the way fires, and the clock never goes back.",
      label: "Advance",
      onYes: () =>
        post(sandboxUrl("clock"), { advance: by }).then(() => notify(`The clock has advanced by ${by}.`)),
    });
  const advanceTo = (due: string): void =>
    advance(`${Math.max(1, Math.ceil((Date.parse(due) - Date.parse(now)) / 1000))}s`);
  return (
    <Page
      title="Clock"
      lead={
        movable ? (
          "This tenant's own time. Advancing it fires every timer on the way, in order. It never goes back."
        ) : sandbox ? (
          <>
            This tenant follows the real clock. For one that you can advance, press New sandbox tenant under{" "}
            <a href={linkTo(["tenants"])}>Tenants</a>.
          </>
        ) : (
          "This tenant follows the real clock. Only those of a sandbox can be advanced."
        )
      }
    >
      <Card>
        <p class="now">
          <time dateTime={now}>{formatTime(now)}</time>{" "}
          <span class="muted">UTC{aheadMs >= 1000 && `, ${formatSpan(aheadMs)} ahead`}</span>
        </p>
        {movable && (
          <Form class="toolbar" onSubmit={(data) => advance(textOf(data, "by"))}>
            {STEPS.map((step) => (
              <button type="button" onClick={() => advance(step)}>
                +{step}
              </button>
            ))}
            <input name="by" aria-label="Advance by" placeholder="such as 31m" />
            <button class="primary">Advance</button>
          </Form>
        )}
      </Card>
      <Card
        title="Next timers"
        aside={timers.data?.hasMore && <small>the earliest {timers.data.data.length}</small>}
      >
        <Await loaded={timers}>
          {({ data }) =>
            data.length === 0 ? (
              <Empty title="No timer is waiting">
                A transition with <code>after</code> or <code>at</code> sets one, and so does a schedule.
              </Empty>
            ) : (
              <Table
                rows={data}
                keyOf={(timer) => `${nameTimer(timer)} ${timer.record}`}
                columns={[
                  { name: "Operation", cell: nameTimer },
                  {
                    name: "Record",
                    cell: ({ resource, record }) =>
                      record !== "" && <RecordLink resource={resource} id={record} />,
                  },
                  { name: "Due", cell: ({ due }) => <Due at={due} /> },
                  { name: "At", cell: ({ due }) => <Time at={due} /> },
                  data.some(({ error }) => error !== undefined) && {
                    name: "Error",
                    kind: "whole",
                    cell: ({ error }) => error,
                  },
                  movable && {
                    name: "",
                    cell: ({ due }) => (
                      <button class="small" onClick={() => advanceTo(due)}>
                        Skip to it
                      </button>
                    ),
                  },
                ]}
              />
            )
          }
        </Await>
      </Card>
    </Page>
  );
}
