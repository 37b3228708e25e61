import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { FieldView, Listed, RecordView, ResourceView, TimerView } from "../../types.js";
import { getOwn, type JsonObject } from "../../../../core/model/json.js";
import { isAction } from "../../../../core/model/operation-kinds.js";
import { PURGE_AT } from "../../../../core/model/trash.js";
import { apiUrl, useData } from "../api.js";
import { useLabel } from "../labels.js";
import { Await, Badge, Card, Empty, Facts, Page } from "../parts/basics.js";
import { Diagram } from "../parts/diagram.js";
import { destroys, OperationButton, OperationDialog } from "../parts/operation.js";
import { RecordEvents, RecordHistory } from "../parts/past.js";
import { listUsualColumns, NewRecord, RecordTable, toRef } from "../parts/record-table.js";
import { Receivers } from "../parts/recovery.js";
import { Due, Time, toText, Value } from "../parts/values.js";
import { go, linkTo } from "../place.js";
import { titleOf, toTitle, toWords, useSession } from "../session.js";

const MOST_CHILDREN = 5;

interface Props {
  readonly resource: ResourceView;
  readonly id: string;
}

/** The newest records of `resource` whose `field` points to `id`. */
function Children({
  resource,
  id,
  field,
  title,
  canAdd,
}: Props & { field: FieldView; title: string; canAdd: boolean }): VNode {
  const where = `${field.name}:${field.type.kind === "array" ? "has" : "eq"}:${id}`;
  const fields = listUsualColumns(resource, 4, field.name);
  const loaded = useData<Listed<JsonObject>>(
    apiUrl("records", { resource: resource.name, where, column: fields.map(({ name }) => name) }),
  );
  const isGiven = resource.operations.some(
    ({ takes, inputs }) => takes === "fields" && inputs.some(({ name }) => name === field.name),
  );
  return (
    <Card
      title={title}
      aside={
        <>
          {loaded.data?.data[0] && <a href={linkTo(["records", resource.name], { where })}>See all</a>}
          {canAdd && isGiven && <NewRecord resource={resource} given={toRef(field, id)} class="small" />}
        </>
      }
    >
      <Await loaded={loaded}>
        {({ data }) =>
          data.length === 0 ? (
            <p class="none">None.</p>
          ) : (
            <RecordTable resource={resource} fields={fields} rows={data.slice(0, MOST_CHILDREN)} />
          )
        }
      </Await>
    </Card>
  );
}

function Family({ resource, id, canAdd }: Props & { canAdd: boolean }): VNode {
  const cards = useSession().spec.resources.flatMap((child) => {
    const refs = child.fields.filter(
      ({ type, role, tests }) =>
        (type.kind === "array" ? type.of : type)?.to === resource.name && role === "data" && tests.length > 0,
    );
    return refs.map((field) => {
      const title =
        refs.length > 1 || child === resource ? `${titleOf(child)} by ${field.name}` : titleOf(child);
      return <Children key={title} resource={child} id={id} field={field} title={title} canAdd={canAdd} />;
    });
  });
  return <>{cards}</>;
}

function InTrash({ record }: { record: RecordView }): VNode {
  const at = record.values[PURGE_AT];
  return (
    <p class="alert warn">
      {typeof at === "string" ? (
        <>
          It is in the trash. Its purge is due <Due at={at} />.
        </>
      ) : (
        "It went to the trash with a parent, and is restored or purged with that."
      )}
    </p>
  );
}

function Timers({ timers }: { timers: readonly TimerView[] }): VNode {
  return (
    <Card title="Timers">
      <ul class="timeline">
        {timers.map(({ transition, chore, due, parked, error }) => (
          <li>
            <strong>{chore?.words ?? transition}</strong>{" "}
            {parked ? (
              <a href={linkTo(["parked"])}>
                <Badge tone="bad">parked</Badge>
              </a>
            ) : (
              <Due at={due} />
            )}
            <small>{error ?? <Time at={due} />}</small>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Details({ resource, id, record }: Props & { record: RecordView }): VNode {
  const { values, timers, trashed } = record;
  const isSubscription = resource.name === useSession().spec.subscriptions?.resource;
  const shown = resource.fields.filter(({ role }) => trashed || (role !== "trashed" && role !== "purge"));
  const facts = shown.map((field): [string, VNode] => [
    field.name,
    <Value
      field={field}
      value={getOwn(values, field.name)}
      source={trashed ? undefined : { resource: resource.name, id, field: field.name, index: 0 }}
    />,
  ]);
  return (
    <>
      {trashed && <InTrash record={record} />}
      <div class="columns">
        <div>
          <Card title="Fields">
            <Facts facts={facts} />
          </Card>
          <Family resource={resource} id={id} canAdd={!trashed} />
        </div>
        <div>
          {isSubscription && <Receivers id={id} />}
          {timers.length > 0 && <Timers timers={timers} />}
          {resource.emits && <RecordEvents resource={resource} id={id} />}
          {resource.hasHistory && <RecordHistory resource={resource} id={id} />}
        </div>
      </div>
      {resource.machines.map((machine) => (
        <Card title={toTitle(machine.field)}>
          <Diagram resource={resource.name} machine={machine} current={toText(values[machine.field])} />
        </Card>
      ))}
    </>
  );
}

export function RecordPage({ resource, id }: Props): VNode {
  const { readOnly } = useSession().status.visitor;
  const loaded = useData<RecordView>(apiUrl("record", { resource: resource.name, id }));
  const label = useLabel(resource.name, id);
  const [open, setOpen] = useState<string>();
  const record = loaded.data;
  const inTrash = record?.trashed === true && resource.trash !== undefined;
  const list = linkTo(["records", resource.name], { trashed: inTrash ? "1" : undefined });
  const rank = (one: ResourceView["operations"][number]): number =>
    destroys(one) ? 2 : isAction(one) ? 0 : 1;
  const buttons = resource.operations
    .toSorted((a, b) => rank(a) - rank(b))
    .map((operation) => {
      const action = record?.actions.find((one) => one.operation === operation.id);
      const look = ["tinted", undefined, "risky"][rank(operation)];
      return (
        action && (
          <OperationButton
            key={operation.id}
            operation={operation}
            class={look}
            blocked={action.blocked}
            onOpen={() => setOpen(operation.id)}
          />
        )
      );
    });
  const operation = resource.operations.find((one) => one.id === open);
  const close = (done?: string): void =>
    done !== undefined && operation?.does === "removes" ? go(list) : setOpen(undefined);
  return (
    <Page
      title={label?.text ?? id}
      lead={
        <span class={label === undefined ? "line loading" : "line"}>
          {label?.detail !== undefined && `${label.detail} · `}
          <span class="mono">{id}</span>
        </span>
      }
      back={[list, `${titleOf(resource)}${inTrash ? " in the trash" : ""}`]}
      actions={!readOnly && buttons}
    >
      {loaded.problem?.code === "not_found" ? (
        <Card>
          <Empty title={`No such ${toWords(resource.name)}`}>
            It may have been deleted, or belong to another tenant.{" "}
            {resource.emits && (
              <a href={linkTo(["events"], { resource: resource.name, id })}>See its events.</a>
            )}
          </Empty>
        </Card>
      ) : (
        <Await loaded={loaded}>{(data) => <Details resource={resource} id={id} record={data} />}</Await>
      )}
      {operation && (
        <OperationDialog resource={resource} operation={operation} record={record} onClose={close} />
      )}
    </Page>
  );
}
