import type { VNode } from "preact";
import type { MachineView, PartView } from "../../types.js";
import { Badge, Card, Empty, Page } from "../parts/basics.js";
import { Diagram } from "../parts/diagram.js";
import { sayDeliveries } from "../parts/recovery.js";
import { Table } from "../parts/table.js";
import { linkTo } from "../place.js";
import { listOwnResources, useSession } from "../session.js";

const MOST_FACTS = 8;
const PAGE_OF: Readonly<Record<string, string>> = {
  states: "states",
  endpoints: "api",
  auth: "keys",
  events: "events",
  errors: "api",
};

function Part({ part: { key, title, declared, facts } }: { part: PartView }): VNode {
  const page = PAGE_OF[key];
  return (
    <section class={declared ? "card part" : "card part open"} aria-label={title}>
      <header>
        <h2>{page === undefined ? title : <a href={linkTo([page])}>{title}</a>}</h2>
        {!declared && <Badge>open</Badge>}
      </header>
      <ul class="chips">
        {facts.slice(0, MOST_FACTS).map((fact) => (
          <li>{key === "resources" ? <a href={linkTo(["records", fact])}>{fact}</a> : fact}</li>
        ))}
        {facts.length > MOST_FACTS && <li>{facts.length - MOST_FACTS} more</li>}
        {facts.length === 0 && <li>none</li>}
      </ul>
    </section>
  );
}

function useMachines(): { resource: string; machine: MachineView }[] {
  return listOwnResources(useSession().spec).flatMap(({ name, machines }) =>
    machines.map((machine) => ({ resource: name, machine })),
  );
}

export function Overview(): VNode {
  const { spec, counts } = useSession();
  const [first, ...rest] = useMachines().toSorted(
    (a, b) => b.machine.values.length - a.machine.values.length,
  );
  const failed = counts?.$delivery?.states.status?.failed ?? 0;
  return (
    <Page
      title={spec.name}
      lead={spec.summary}
      actions={
        failed > 0 && (
          <a class="badge bad" href={linkTo(["parked"])}>
            {sayDeliveries(failed)} failed →
          </a>
        )
      }
    >
      <div class="parts">
        {spec.parts.map((part) => (
          <Part part={part} />
        ))}
      </div>
      {first && (
        <Card
          title={`${first.resource}.${first.machine.field}`}
          aside={rest.length > 0 && <a href={linkTo(["states"])}>{rest.length} more</a>}
        >
          <Diagram {...first} />
        </Card>
      )}
    </Page>
  );
}

export function States(): VNode {
  const machines = useMachines();
  return (
    <Page
      title="States"
      lead="Each state shows how many records are in it, and leads to them. Dashed arrows are timers."
    >
      {machines.length === 0 && (
        <Card>
          <Empty title="No states">
            Add <code>states</code> to the spec, and each machine is drawn here.
          </Empty>
        </Card>
      )}
      {machines.map(({ resource, machine }) => (
        <Card key={`${resource}.${machine.field}`} title={`${resource}.${machine.field}`}>
          <Diagram resource={resource} machine={machine} />
          <details class="fold">
            <summary>As a table</summary>
            <Table
              rows={machine.transitions}
              columns={[
                { name: "Transition", cell: ({ name }) => name },
                { name: "From", kind: "whole", cell: ({ from }) => from.join(", ") },
                { name: "To", kind: "whole", cell: ({ to }) => to.join(" or ") },
                { name: "Timer", kind: "whole", cell: ({ timer }) => timer },
              ]}
            />
          </details>
        </Card>
      ))}
    </Page>
  );
}
