import type { VNode } from "preact";
import { PAGE, type ReportView, type ResourceView } from "../../types.js";
import { getOwn, type JsonObject } from "../../../../core/model/json.js";
import { apiUrl, useData } from "../api.js";
import { Await, Card, Empty, Page } from "../parts/basics.js";
import { Chart } from "../parts/chart.js";
import { DownloadButton, Filters } from "../parts/filters.js";
import { isNumber } from "../parts/record-table.js";
import { Pages, Table, usePage, type Column } from "../parts/table.js";
import { Value } from "../parts/values.js";
import { linkWith } from "../place.js";
import { titleOfReport, toTitle, useSession } from "../session.js";

function Picture({
  report: { groups, values },
  rows,
}: {
  report: ReportView;
  rows: readonly JsonObject[];
}): VNode | null {
  const numbers = values.filter(isNumber);
  const asked = useSession().place.query.get("value");
  const [along, ...others] = groups;
  const value = numbers.find(({ name }) => name === asked) ?? numbers[0];
  if (along === undefined)
    return (
      <dl class="figures">
        {values.map((field) => (
          <div class="card">
            <dt>{toTitle(field.name)}</dt>
            <dd>
              <Value field={field} value={rows[0]?.[field.name]} />
            </dd>
          </div>
        ))}
      </dl>
    );
  if (value === undefined) return null;
  const tabs = numbers.map(({ name }) => (
    <a class="tab" href={linkWith({ value: name })} aria-current={name === value.name}>
      {toTitle(name)}
    </a>
  ));
  return (
    <Card title="Chart" aside={tabs}>
      <Chart groups={[along, ...others]} value={value} rows={rows} />
    </Card>
  );
}

export function Report({ resource, report }: { resource: ResourceView; report: ReportView }): VNode {
  const asked = {
    resource: resource.name,
    report: report.name,
    where: useSession().place.query.getAll("where"),
  };
  // It reads every match, so it is not asked for again and again.
  const loaded = useData<{ data: JsonObject[] }>(apiUrl("report", asked), "once");
  const first = (usePage() - 1) * PAGE;
  const columns = [...report.groups, ...report.values].map((field): Column<JsonObject> => ({
    name: field.name,
    kind: isNumber(field) ? "number" : undefined,
    cell: (row) => <Value field={field} value={getOwn(row, field.name)} />,
  }));
  return (
    <Page
      title={titleOfReport(resource, report.name)}
      lead={report.description}
      actions={<DownloadButton url={apiUrl("report.csv", asked)} name={`${resource.name}-${report.name}`} />}
    >
      <div class="row">
        <Filters resource={resource} />
      </div>
      <Await loaded={loaded}>
        {({ data }) => (
          <>
            {data.length > 0 && <Picture report={report} rows={data} />}
            <Card title="Table">
              <Pages
                loaded={{
                  data: { data: data.slice(first, first + PAGE), hasMore: data.length > first + PAGE },
                }}
                total={data.length}
                isNarrowed={asked.where.length > 0}
                none={<Empty title="No record counts yet" />}
              >
                {(rows) => (
                  <Table
                    columns={columns}
                    rows={rows}
                    look={report.groups.length === 0 ? "untitled" : undefined}
                  />
                )}
              </Pages>
            </Card>
          </>
        )}
      </Await>
    </Page>
  );
}
