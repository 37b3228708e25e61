import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { MachineView, OperationView, PartView } from "../../types.js";
import { Badge, Card, Empty, Page, Table } from "../parts/basics.js";
import { Diagram } from "../parts/diagram.js";
import { labelOf, OperationDialog } from "../parts/operation.js";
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
  const { spec } = useSession();
  const [first, ...rest] = useMachines().toSorted(
    (a, b) => b.machine.values.length - a.machine.values.length,
  );
  const [open, setOpen] = useState<OperationView>();
  return (
    <Page title={spec.name} lead={spec.summary}>
      <div class="parts">
        {spec.parts.map((part) => (
          <Part part={part} />
        ))}
      </div>
      {spec.actions.length > 0 && (
        <Card title="Actions">
          <Table head={["Action", "Does"]}>
            {spec.actions.map((action) => (
              <tr key={action.id}>
                <td>
                  <button class="tinted" onClick={() => setOpen(action)}>
                    {labelOf(action)}
                  </button>
                </td>
                <td>{action.description}</td>
              </tr>
            ))}
          </Table>
        </Card>
      )}
      {open && <OperationDialog operation={open} onClose={() => setOpen(undefined)} />}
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
            <Table head={["Transition", "From", "To", "Timer"]}>
              {machine.transitions.map(({ name, from, to, timer }) => (
                <tr>
                  <td>{name}</td>
                  <td>{from.join(", ")}</td>
                  <td>{to.join(" or ")}</td>
                  <td>{timer}</td>
                </tr>
              ))}
            </Table>
          </details>
        </Card>
      ))}
    </Page>
  );
}
