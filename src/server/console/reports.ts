import { Refusal } from "../../core/model/errors.js";
import type { JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { listReports } from "../../core/model/operations.js";
import type { Operation, Resource } from "../../core/model/resource.js";
import { listReportColumns, renderRows, type ReportColumn } from "../../core/render/report.js";
import { writeTable } from "../http/export.js";
import type { WireReply } from "../http/message.js";
import type { Call } from "./call.js";
import { describeField } from "./fields.js";
import { readList } from "./records.js";
import type { ReportView } from "./types.js";
import { showTime, toColumn } from "./values.js";

/** A field may have a format of its own for times, which is not the console's. */
function listColumns(model: Model, operation: Operation): ReportColumn[] {
  return listReportColumns(model, model.versions.current, operation).map((column) =>
    column.type.kind === "timestamp" ? { ...column, show: (time) => showTime(time as number) } : column,
  );
}

export function describeReports(model: Model, resource: Resource): ReportView[] {
  return listReports(resource).map((operation) => {
    const { name, description, report } = operation;
    const [columns, count] = [listColumns(model, operation).map(describeField), report?.group.size];
    return { name, description, groups: columns.slice(0, count), values: columns.slice(count) };
  });
}

async function tabulate(call: Call): Promise<[Operation, ReportColumn[], JsonObject[]]> {
  const { selection, where } = await readList(call);
  const operation = listReports(selection.resource).find(({ name }) => name === call.query.get("report"));
  if (operation === undefined) throw new Refusal("not_found", "The resource has no such report.");
  const { rows } = await call.engine.execute(call.actor, { output: "report", operation, selection, where });
  const columns = listColumns(call.engine.model, operation);
  return [operation, columns, renderRows(columns, rows, { time: "rfc3339", unset: "null" })];
}

export async function readReport(call: Call): Promise<{ data: JsonObject[] }> {
  const [, , data] = await tabulate(call);
  return { data };
}

export async function exportReport(call: Call): Promise<WireReply> {
  const [{ id }, columns, rows] = await tabulate(call);
  return writeTable(id, columns.map(toColumn), rows);
}
