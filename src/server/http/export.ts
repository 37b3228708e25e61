// Lists and reports as CSV.
import { once } from "node:events";
import { PassThrough } from "node:stream";
import Negotiator from "negotiator";
import { isObject, type Json } from "../../core/model/json.js";
import type { Expansion } from "../../core/render/record.js";
import { quote } from "../../core/values/text.js";
import { listColumns, type WireColumn, type WireColumns } from "../../core/wire/columns.js";
import { writeHeading, writeRows } from "../../core/wire/csv.js";
import type { Actor, PageCall, PageResult, Renderer, Scene } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import type { Admitted, WireReply } from "./message.js";
import { leadsTo, type Picks } from "./picks.js";
import { showItems, viewOf } from "./reply.js";

const CSV = "text/csv";

export function asksForCsv({ route, request }: Admitted): boolean {
  if (route.list.export !== true) return false;
  return (
    new Negotiator(request).mediaType([route.reply.mediaType, `${CSV};charset=utf-8`])?.startsWith(CSV) ===
    true
  );
}

function nameOf({ route: { nouns, operation } }: Admitted): string {
  return `${nouns.plural}${operation.report ? `-${operation.name}` : ""}`;
}

function toHeaders(name: string): WireReply["headers"] {
  return {
    "content-type": `${CSV}; charset=utf-8`,
    "content-disposition": `attachment; filename="${name.replace(/[^\w.-]/g, "_")}.csv"`,
  };
}

export function writeTable(name: string, columns: readonly WireColumn[], rows: readonly Json[]): WireReply {
  return { status: 200, headers: toHeaders(name), body: writeHeading(columns) + writeRows(columns, rows) };
}

export function replyWithTable(
  exchange: Admitted,
  columns: readonly WireColumn[],
  rows: readonly Json[],
): WireReply {
  return writeTable(nameOf(exchange), columns, rows);
}

function pickColumns({ columns }: WireColumns, picks: Picks): WireColumn[] {
  return picks.flatMap((pick) => {
    const within = columns.filter(({ path }) => leadsTo(pick, path));
    return within.length > 0
      ? within
      : [{ path: pick, decimal: columns.some(({ path, decimal }) => decimal && leadsTo(path, pick)) }];
  });
}

/** Gives the text of each page in turn. Where a template decides what records have, the first page adds to the columns. */
function createWriter(known: WireColumns, picks: Picks | undefined): (records: readonly Json[]) => string {
  const columns = picks === undefined ? [...known.columns] : pickColumns(known, picks);
  const names = new Set(columns.map(({ path: [name] }) => name));
  let begun = false;
  return (records) => {
    for (const record of known.open && picks === undefined ? records : [])
      for (const name of Object.keys(isObject(record) ? record : {}).filter((one) => !names.has(one))) {
        if (begun) throw new Error(`A record has ${quote(name)}, for which the first page gave no column.`);
        names.add(name);
        columns.push({ path: [name], decimal: true });
      }
    const heading = begun ? "" : writeHeading(columns);
    begun = true;
    return heading + writeRows(columns, records);
  };
}

export interface Export {
  readonly actor: Actor;
  readonly call: PageCall;
  /** Without its ending. */
  readonly name: string;
  readonly renderer: Renderer<PageResult, readonly Json[]>;
  readonly columns: WireColumns;
  readonly picks?: Picks;
}

/** What goes wrong before the first page is an error like any other. After it, it breaks the connection. */
export function streamTable(
  engine: Engine,
  { actor, call, name, renderer, columns, picks }: Export,
): Promise<WireReply> {
  const { model, observe } = engine;
  const write = createWriter(columns, picks);
  const left = new AbortController();
  const stream = new PassThrough().on("close", () => left.abort());
  return new Promise((resolve, reject) => {
    let begun = false;
    const take = async (records: readonly Json[]): Promise<void> => {
      const text = write(records);
      begun = true;
      resolve({ status: 200, headers: toHeaders(name), stream });
      if (stream.write(text)) return;
      const stalled = setTimeout(() => left.abort(), model.limits.timeout);
      await once(stream, "drain", { signal: left.signal }).finally(() => clearTimeout(stalled));
    };
    engine.executeToEnd(actor, call, renderer, take).then(
      () => stream.end(),
      (cause: Error) => {
        const error = left.signal.aborted
          ? new Error("The client took none of it for limits.timeout.")
          : cause;
        if (begun && !stream.destroyed)
          observe({ kind: "fault", during: "an export", error, requestId: actor.requestId });
        stream.destroy();
        reject(error);
      },
    );
  });
}

export function exportList(
  engine: Engine,
  exchange: Admitted,
  call: PageCall,
  expansion: Expansion,
  picks: Picks | undefined,
): Promise<WireReply> {
  const { resource } = call.selection;
  const render = (page: PageResult, scene: Scene): readonly Json[] => {
    const view = viewOf(scene, exchange);
    return showItems(
      scene,
      { ...view, writing: { ...view.writing, unset: "null" } },
      resource,
      page,
      expansion,
    );
  };
  const columns = listColumns(engine.model, exchange.version, resource, expansion);
  const { actor } = exchange;
  return streamTable(engine, { actor, call, name: nameOf(exchange), renderer: { render }, columns, picks });
}
