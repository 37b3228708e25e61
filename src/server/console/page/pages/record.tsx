import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { History, OperationView, RecordView, ResourceView } from "../../types.js";
import { getOwn } from "../../../../core/model/json.js";
import { isAction } from "../../../../core/model/operation-kinds.js";
import { PURGE_AT } from "../../../../core/model/trash.js";
import { apiUrl, useAction, useData } from "../api.js";
import { Alert, Await, Badge, Card, Empty, Page } from "../parts/basics.js";
import { Diagram } from "../parts/diagram.js";
import { destroys, labelOf, OperationDialog, runOperation } from "../parts/operation.js";
import { Due, Time, toText, Value } from "../parts/values.js";
import { go, linkTo } from "../place.js";
import { toTitle, toWords, useSession } from "../session.js";

interface Props {
  readonly resource: ResourceView;
  readonly id: string;
}

function Past({ resource, id, revision }: Props & { revision: number }): VNode {
  const loaded = useData<History>(
    apiUrl("history", { resource: resource.name, id, revision: String(revision) }),
    false,
  );
  return (
    <Card title="History" aside={loaded.data?.source === "events" && <small>from its events</small>}>
      <Await loaded={loaded}>
        {({ data }) =>
          data.length === 0 ? (
            <Empty title="No history">
              With <code>history: true</code>, a resource keeps every change.
            </Empty>
          ) : (
            <ol class="timeline">
              {data.map(({ id: key, at, operation, actor, changes }) => (
                <li key={key}>
                  <strong>{operation}</strong>
                  <small>
                    <Time at={at} /> by {actor}
                  </small>
                  {changes.map(({ field: name, from = null, to }) => {
                    const field = resource.fields.find((one) => one.name === name);
                    return (
                      <div class="change">
                        <span class="muted">{name}</span>
                        {from !== null && (
                          <>
                            <Value field={field} value={from} /> →
                          </>
                        )}
                        <Value field={field} value={to} />
                      </div>
                    );
                  })}
                </li>
              ))}
            </ol>
          )
        }
      </Await>
    </Card>
  );
}

function Related({ resource, id }: Props): VNode | null {
  const { spec } = useSession();
  const links = spec.resources.flatMap(({ name, fields }) =>
    fields
      .filter(({ type, role, secret }) => type.to === resource.name && role === "data" && !secret)
      .map((field) => (
        <li>
          <a href={linkTo(["records", name], { where: `${field.name}:eq:${id}` })}>
            {name} by {field.name}
          </a>
        </li>
      )),
  );
  if (resource.name === spec.subscriptions?.resource)
    links.push(
      <li>
        <a href={linkTo(["deliveries"], { destination: id })}>deliveries</a>
      </li>,
    );
  return links.length === 0 ? null : (
    <Card title="What points here">
      <ul class="chips">{links}</ul>
    </Card>
  );
}

function InTrash({ record }: { record: RecordView }): VNode {
  const at = record.values[PURGE_AT];
  return (
    <p class="alert warn" role="status">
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

function Details({ resource, id, record }: Props & { record: RecordView }): VNode {
  const { values, timers, revision, trashed } = record;
  return (
    <>
      {trashed && <InTrash record={record} />}
      <div class="columns">
        <div>
          <Card title="Fields">
            <dl class="facts">
              {resource.fields.map((field) => (
                <div>
                  <dt title={field.description}>{field.name}</dt>
                  <dd>
                    <Value
                      field={field}
                      value={getOwn(values, field.name)}
                      source={
                        trashed ? undefined : { resource: resource.name, id, field: field.name, index: 0 }
                      }
                    />
                  </dd>
                </div>
              ))}
            </dl>
          </Card>
        </div>
        <div>
          {timers.length > 0 && (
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
          )}
          <Past resource={resource} id={id} revision={revision} />
          <Related resource={resource} id={id} />
        </div>
      </div>
      {resource.machines.map((machine) => (
        <Card title={machine.field}>
          <Diagram resource={resource.name} machine={machine} current={toText(values[machine.field])} />
        </Card>
      ))}
    </>
  );
}

export function RecordPage({ resource, id }: Props): VNode {
  const { status, spec } = useSession();
  const loaded = useData<RecordView>(apiUrl("record", { resource: resource.name, id }));
  const [open, setOpen] = useState<OperationView>();
  const [failure, setFailure] = useState<string>();
  const { run, busy, problem } = useAction();
  const record = loaded.data;
  const inTrash = record?.trashed === true && resource.trash !== undefined;
  const list = linkTo(["records", resource.name], { trashed: inTrash ? "1" : undefined });
  const start = (operation: OperationView): void => {
    const harmless =
      status.sandbox !== undefined &&
      isAction(operation) &&
      !destroys(operation) &&
      operation.routed &&
      resource.name !== spec.subscriptions?.resource;
    setFailure(undefined);
    if (!harmless || operation.readsCaller || operation.answers || operation.inputs.length > 0)
      setOpen(operation);
    else
      run(async () =>
        setFailure((await runOperation(operation.id, { id, revision: record?.revision })).failure),
      );
  };
  const buttons = resource.operations
    .toSorted((a, b) => Number(isAction(b)) - Number(isAction(a)))
    .map((operation) => {
      const action = record?.actions.find((one) => one.operation === operation.id);
      const blocked = action?.blocked !== undefined;
      return (
        action && (
          <button
            key={operation.id}
            class={isAction(operation) && !destroys(operation) ? "tinted" : undefined}
            aria-disabled={busy || blocked}
            title={blocked ? `It requires: ${action.blocked}` : operation.description}
            onClick={() => blocked || start(operation)}
          >
            {labelOf(operation)}
          </button>
        )
      );
    });
  const close = (done?: string): void =>
    done !== undefined && open?.does === "removes" ? go(list) : setOpen(undefined);
  return (
    <Page
      title={id}
      above={
        <a class="crumb" href={list}>
          ← {toTitle(resource.name)}
          {inTrash && " trash"}
        </a>
      }
      actions={buttons}
    >
      <Alert problem={problem} />
      {failure !== undefined && (
        <p class="alert warn" role="alert">
          It was stored, and a client would get this error: {failure}
        </p>
      )}
      {loaded.problem?.code === "not_found" ? (
        <Card>
          <Empty title={`No such ${toWords(resource.name)}`}>
            It may have been deleted, or belong to another tenant.
          </Empty>
        </Card>
      ) : (
        <Await loaded={loaded}>{(data) => <Details resource={resource} id={id} record={data} />}</Await>
      )}
      {open && <OperationDialog resource={resource} operation={open} record={record} onClose={close} />}
    </Page>
  );
}
