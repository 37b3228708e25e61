// The pages that reach across tenants.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Listed, Person, TenantView } from "../../types.js";
import { apiUrl, ask, post, useData, usePresence } from "../api.js";
import { Alert, Badge, Card, Empty, Form, Page, textOf } from "../parts/basics.js";
import { askFirst, Buttons, Dialog, notify, notifyOfFailure, useSending } from "../parts/dialog.js";
import { SearchBox } from "../parts/filters.js";
import { Pages, Table } from "../parts/table.js";
import { Time } from "../parts/values.js";
import { go, linkTo } from "../place.js";
import { findRefusal, toTitle, useSession } from "../session.js";

function Move({ tenant: { id, name, status } }: { tenant: TenantView }): VNode | null {
  const move = status === "suspended" ? "resume" : "suspend";
  const own = useSession().status;
  if (findRefusal(own, `$tenant.${move}`) !== undefined) return null;
  const why =
    move === "suspend" && id === own.home
      ? "Only a command can suspend the operators' own tenant."
      : undefined;
  const question = {
    title: `${toTitle(move)} ${name}?`,
    text:
      move === "suspend"
        ? "Its keys and its people are refused until you resume it. Its data stays."
        : "Its keys and its people get in again.",
    label: toTitle(move),
    danger: move === "suspend",
    onYes: (): Promise<void> =>
      post(apiUrl("tenants/move"), { id, move }).then(() =>
        notify(`${name} is ${move === "suspend" ? "suspended" : "active"}.`),
      ),
  };
  return (
    <button
      class="small"
      aria-disabled={why !== undefined}
      title={why}
      onClick={() => (why === undefined ? askFirst(question) : notify(why))}
    >
      {question.label}
    </button>
  );
}

export function TenantTable({ rows }: { rows: readonly TenantView[] }): VNode {
  const { suspends } = useSession().spec;
  return (
    <Table
      rows={rows}
      keyOf={({ id }) => id}
      columns={[
        { name: "Tenant", cell: ({ id, name }) => <a href={linkTo([], { tenant: id })}>{name}</a> },
        { name: "Id", cell: ({ id }) => <span class="mono">{id}</span> },
        {
          name: "Status",
          cell: ({ status }) => <Badge tone={status === "active" ? "good" : "warn"}>{status}</Badge>,
        },
        { name: "Since", cell: ({ createdAt }) => <Time at={createdAt} /> },
        suspends && { name: "", cell: (tenant) => <Move tenant={tenant} /> },
      ]}
    />
  );
}

function OpenNew({ onClose }: { onClose: () => void }): VNode {
  const sending = useSending("New tenant");
  const { run, problem, isShown } = sending;
  // The server says whether a tenant can have the name.
  const open = (tenant: string): Promise<void> =>
    ask(apiUrl("status", { tenant })).then(() => {
      if (isShown()) go(linkTo([], { tenant }));
    });
  return (
    <Dialog title="New tenant" sending={sending} onClose={onClose}>
      <Form onSubmit={(data) => run(() => open(textOf(data, "name")))}>
        <label class="field">
          Name
          <input name="name" autocomplete="off" />
        </label>
        <p class="muted">This opens it. It exists once it has a key or a record.</p>
        <Buttons label="Open" sending={sending} onCancel={onClose}>
          <Alert problem={problem} />
        </Buttons>
      </Form>
    </Dialog>
  );
}

function useDirectory<T>(path: string): [ReturnType<typeof useData<Listed<T>>>, boolean] {
  const { query } = useSession().place;
  const [q, page] = ["q", "page"].map((name) => query.get(name) ?? undefined);
  return [useData<Listed<T>>(apiUrl(path, { q, page }), "rows"), q !== undefined];
}

export function Tenants(): VNode {
  const { sandbox, visitor } = useSession().status;
  const [loaded, isNarrowed] = useDirectory<TenantView>("tenants");
  const [isAsking, setAsking] = useState(false);
  const isShown = usePresence();
  const makeFresh = (): void =>
    void post<{ tenant: string }>("/_sandbox/tenants", {}).then(
      ({ tenant }) =>
        isShown() ? go(linkTo([], { tenant })) : notify(`The tenant ${tenant} was made.`, "lasting"),
      notifyOfFailure,
    );
  return (
    <Page
      title="Tenants"
      lead="Open one to work in it."
      actions={
        <>
          {sandbox && <button onClick={makeFresh}>New sandbox tenant</button>}
          {visitor.operator === undefined && <button onClick={() => setAsking(true)}>New tenant</button>}
        </>
      }
    >
      <Card>
        <div class="toolbar">
          <SearchBox label="Search by name or id" />
        </div>
        <Pages loaded={loaded} isNarrowed={isNarrowed} none={<Empty title="No tenants yet" />}>
          {(rows) => <TenantTable rows={rows} />}
        </Pages>
      </Card>
      {isAsking && <OpenNew onClose={() => setAsking(false)} />}
    </Page>
  );
}

function showMemberships({ id, memberships: { data, hasMore } }: Person): VNode {
  return (
    <ul>
      {data.map(({ tenant, roles }) => (
        <li>
          <a href={linkTo(["records", "$member", id], { tenant: tenant.id })}>{tenant.name}</a>{" "}
          <small>{roles.join(", ")}</small>
        </li>
      ))}
      {(hasMore || data.length === 0) && <li class="faint">{hasMore ? "and more" : "none"}</li>}
    </ul>
  );
}

export function PeopleTable({ rows }: { rows: readonly Person[] }): VNode {
  return (
    <Table
      rows={rows}
      keyOf={({ id }) => id}
      columns={[
        { name: "Address", cell: ({ id, email }) => <span title={id}>{email}</span> },
        {
          name: "Account",
          cell: ({ isVerified, hasFactor }) => [
            <Badge tone={isVerified ? "good" : "warn"}>{isVerified ? "verified" : "not verified"}</Badge>,
            hasFactor && <Badge>second factor</Badge>,
          ],
        },
        { name: "Member of", kind: "whole", cell: showMemberships },
        { name: "Since", cell: ({ createdAt }) => <Time at={createdAt} /> },
      ]}
    />
  );
}

export function People(): VNode {
  const [loaded, isNarrowed] = useDirectory<Person>("people");
  return (
    <Page title="People" lead="Everyone who has an account, in any tenant.">
      <Card>
        <div class="toolbar">
          <SearchBox label="Search by address" />
        </div>
        <Pages loaded={loaded} isNarrowed={isNarrowed} none={<Empty title="Nobody has signed up yet" />}>
          {(rows) => <PeopleTable rows={rows} />}
        </Pages>
      </Card>
    </Page>
  );
}
