import type { VNode } from "preact";
import type { Listed, TimerView } from "../../types.js";
import { apiUrl, post, sandboxUrl, useAction, useData } from "../api.js";
import { Alert, Await, Card, Empty, Form, Page, Table, textOf } from "../parts/basics.js";
import { Due, formatSpan, formatTime, nameTimer, RecordLink, Time } from "../parts/values.js";
import { useSession } from "../session.js";

const STEPS = ["1m", "15m", "1h", "1d", "7d"];

export function Clock(): VNode {
  const { now, aheadMs, sandbox } = useSession().status;
  const { schedules } = useSession().spec;
  const timers = useData<Listed<TimerView>>(apiUrl("timers"));
  const { run, busy, problem } = useAction();
  const movable = sandbox?.ownsTenant === true;
  const advance = (by: string): void => run(() => post(sandboxUrl("clock"), { advance: by }));
  const advanceTo = (due: string): void =>
    advance(`${Math.max(1, Math.ceil((Date.parse(due) - Date.parse(now)) / 1000))}s`);
  return (
    <Page
      title="Clock"
      lead={
        movable
          ? "This tenant's own time. Advancing it fires every timer on the way, in order. It never goes back."
          : "This tenant follows the real clock. Only those of a sandbox can be advanced."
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
              <button type="button" aria-disabled={busy} onClick={() => advance(step)}>
                +{step}
              </button>
            ))}
            <input name="by" aria-label="Advance by" placeholder="such as 31m" />
            <button class="primary" aria-disabled={busy}>
              Advance
            </button>
          </Form>
        )}
        <Alert problem={problem} />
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
              <Table head={["Operation", "Record", "Due", "At", ""]}>
                {data.map((timer) => {
                  const { resource, record, due, error } = timer;
                  return (
                    <tr key={`${nameTimer(timer)} ${record}`}>
                      <td>{nameTimer(timer)}</td>
                      <td>{record !== "" && <RecordLink resource={resource} id={record} />}</td>
                      <td>
                        <Due at={due} />
                      </td>
                      <td>
                        <Time at={due} />
                      </td>
                      <td class={error === undefined ? "end" : "whole violation"}>
                        {error ??
                          (movable && (
                            <button class="small" aria-disabled={busy} onClick={() => advanceTo(due)}>
                              Skip to it
                            </button>
                          ))}
                      </td>
                    </tr>
                  );
                })}
              </Table>
            )
          }
        </Await>
      </Card>
      {schedules.length > 0 && (
        <Card title="Schedules">
          <Table head={["Action", "For each", "Runs"]}>
            {schedules.map(({ operation, each, times }) => (
              <tr key={operation}>
                <td>{operation}</td>
                <td>{each}</td>
                <td class="whole">{times}</td>
              </tr>
            ))}
          </Table>
        </Card>
      )}
    </Page>
  );
}
