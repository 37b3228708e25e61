// One text, looked for everywhere. Each place answers by itself, so a large table holds up no other.
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Listed, Person, ResourceView, TenantView, Trace } from "../../types.js";
import type { JsonObject } from "../../../../core/model/json.js";
import { apiUrl, useData } from "../api.js";
import { Alert, Card, Empty, Page } from "../parts/basics.js";
import { listUsualColumns, RecordTable } from "../parts/record-table.js";
import { Table } from "../parts/table.js";
import { RecordLink, Time } from "../parts/values.js";
import { linkTo, linkToRecord } from "../place.js";
import { titleOf, toWords, useSession } from "../session.js";
import { PeopleTable, TenantTable } from "./tenants.js";

const MOST_SHOWN = 5;

interface Source<T> {
  readonly title: string;
  readonly url: string;
  /** The list of all its matches. */
  readonly all?: string;
  readonly show: (rows: readonly T[]) => VNode;
}

function Matches<T>({
  title,
  url,
  all,
  show,
  onAnswer,
}: Source<T> & { onAnswer: (isEmpty: boolean) => void }): VNode | null {
  const { data: found, problem } = useData<Listed<T>>(url, "once");
  const rows = found?.data;
  useEffect(() => {
    if (rows ?? problem) onAnswer(rows?.length === 0);
  }, [rows, problem]);
  if (!rows?.length && problem === undefined) return null;
  return (
    <Card
      title={title}
      aside={all !== undefined && rows && rows.length > MOST_SHOWN && <a href={all}>See all</a>}
    >
      <Alert problem={problem} />
      {rows && show(all === undefined ? rows : rows.slice(0, MOST_SHOWN))}
    </Card>
  );
}

function showTraces(rows: readonly Trace[]): VNode {
  const link = ({ resource, id }: Trace): VNode =>
    resource.startsWith("$") ? (
      <a class="mono" href={linkToRecord(resource, id)}>
        {id}
      </a>
    ) : (
      <RecordLink resource={resource} id={id} />
    );
  return (
    <Table
      rows={rows}
      columns={[
        { name: "Found", cell: link },
        { name: "Kind", cell: ({ resource }) => toWords(resource) },
        { name: "What", cell: ({ what }) => what },
        { name: "Time", cell: ({ at }) => <Time at={at} /> },
      ]}
    />
  );
}

function toSource(resource: ResourceView, q: string): Source<JsonObject> {
  const fields = listUsualColumns(resource, 5);
  return {
    title: titleOf(resource),
    url: apiUrl("records", { resource: resource.name, q, column: fields.map(({ name }) => name) }),
    all: linkTo(["records", resource.name], { q }),
    show: (rows) => <RecordTable resource={resource} fields={fields} rows={rows} />,
  };
}

function Results({ q }: { q: string }): VNode {
  const { spec } = useSession();
  const [empty, setEmpty] = useState<Readonly<Record<string, boolean>>>({});
  const draw = <T,>(source: Source<T>): VNode => (
    <Matches
      key={source.url}
      {...source}
      onAnswer={(isEmpty) => setEmpty((known) => ({ ...known, [source.url]: isEmpty }))}
    />
  );
  const across = (path: string): Pick<Source<never>, "url" | "all"> => ({
    url: apiUrl(path, { q }),
    all: linkTo([path], { q }),
  });
  const cards = [
    draw({ title: "Events and requests", url: apiUrl("trace", { q }), show: showTraces }),
    ...spec.resources
      .filter(({ name }) => name !== "$delivery")
      .map((resource) => draw(toSource(resource, q))),
    draw<TenantView>({ title: "Tenants", ...across("tenants"), show: (rows) => <TenantTable rows={rows} /> }),
    draw<Person>({ title: "People", ...across("people"), show: (rows) => <PeopleTable rows={rows} /> }),
  ];
  const answers = Object.values(empty);
  return (
    <>
      {cards}
      <div role="status">
        {answers.length < cards.length ? (
          <p class="empty loading">Searching…</p>
        ) : (
          answers.every(Boolean) && (
            <Card>
              <Empty title="Nothing matches">
                Records are looked for only in the tenant that is open, and not in the trash.
              </Empty>
            </Card>
          )
        )}
      </div>
    </>
  );
}

export function Search(): VNode {
  const q = useSession().place.query.get("q") ?? "";
  return (
    <Page
      title="Search"
      lead={q === "" ? "Type a name, an address, an id or a request's id above." : `Matches for “${q}”`}
    >
      {q !== "" && <Results key={q} q={q} />}
    </Page>
  );
}
