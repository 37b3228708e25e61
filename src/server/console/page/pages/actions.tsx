import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Card, Page } from "../parts/basics.js";
import { OperationButton, OperationDialog } from "../parts/operation.js";
import { Table } from "../parts/table.js";
import { linkTo } from "../place.js";
import { useSession } from "../session.js";

export function Actions(): VNode {
  const { actions, schedules } = useSession().spec;
  const [open, setOpen] = useState<string>();
  const operation = actions.find(({ id }) => id === open);
  return (
    <Page
      title="Actions"
      lead="What the service does on request, and by itself. A record's own actions are on its page."
    >
      {actions.length > 0 && (
        <Card title="On request">
          <Table
            rows={actions}
            columns={[
              {
                name: "Action",
                cell: (action) => (
                  <OperationButton operation={action} class="tinted" onOpen={() => setOpen(action.id)} />
                ),
              },
              { name: "Does", kind: "whole", cell: ({ description }) => description },
              {
                name: "Takes",
                kind: "whole",
                cell: ({ inputs }) => inputs.map(({ name }) => name).join(", "),
              },
            ]}
          />
        </Card>
      )}
      {schedules.length > 0 && (
        <Card title="Schedules" aside={<a href={linkTo(["clock"])}>Next runs</a>}>
          <Table
            rows={schedules}
            columns={[
              { name: "Action", cell: (schedule) => schedule.operation },
              { name: "For each", cell: ({ each }) => each },
              { name: "Runs", kind: "whole", cell: ({ times }) => times },
            ]}
          />
        </Card>
      )}
      {operation && <OperationDialog operation={operation} onClose={() => setOpen(undefined)} />}
    </Page>
  );
}
