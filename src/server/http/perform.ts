// From an admitted request to a call, and from its result to the reply. Only the engine touches the database.
import type { Variables } from "../../core/expression/evaluate.js";
import { hasBody } from "../../core/model/endpoints.js";
import { writingOf } from "../../core/render/record.js";
import { listReportColumns, renderRows } from "../../core/render/report.js";
import { columnsOfField } from "../../core/wire/columns.js";
import { layoutOf } from "../../core/wire/layout.js";
import type {
  Call,
  Output,
  PageResult,
  RecordCall,
  RecordResult,
  Renderer,
  ReportResult,
  Results,
  Scene,
} from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { readBody } from "./body.js";
import { readRevisions, skipIfUnchanged } from "./etag.js";
import type { EventStreams } from "./event-stream.js";
import { readExpansion } from "./expand.js";
import { asksForCsv, exportList, replyWithTable } from "./export.js";
import { download } from "./files/download.js";
import { bringsFiles, withFiles, type Received } from "./files/upload.js";
import { readMatching } from "./filters.js";
import type { HeldReplies } from "./held.js";
import { readIdempotencyKey, toRepeatable } from "./idempotency.js";
import { readPageRequest } from "./list.js";
import { formatsOf, headerOf, type Admitted, type WireReply } from "./message.js";
import { readPicks } from "./picks.js";
import { QueryParameters } from "./query.js";
import { asksForStream } from "./reconnect.js";
import { repeatsOf } from "./repeats.js";
import { replyWithPage, replyWithRecord, replyWithRows } from "./reply.js";
import { checkParameters, readSelection } from "./select.js";
import { readInputs, readKeys, readParameters, readSent } from "./sent.js";
import { acknowledge } from "./signed.js";
import { describeUpdate } from "./shown.js";
import { variablesOf } from "./variables.js";

/** A call, and how its result becomes the reply. */
export interface Task<O extends Output = Output> {
  readonly call: Call<O>;
  readonly renderer: Renderer<Results[O], WireReply>;
  /** For a file, or a list that is asked for as CSV: what to do in place of the call. */
  readonly instead?: () => Promise<WireReply>;
}

function decodeReport(
  { model }: Engine,
  exchange: Admitted,
  parameters: QueryParameters,
  variables: () => Variables,
): Task<"report"> {
  const [matching] = readMatching(model, exchange, parameters, variables);
  const columns = listReportColumns(model, exchange.version, matching.operation);
  const render = ({ rows }: ReportResult, scene: Scene): WireReply =>
    asksForCsv(exchange)
      ? replyWithTable(
          exchange,
          columns.flatMap((one) => columnsOfField(one)),
          renderRows(columns, rows, writingOf(model)),
        )
      : replyWithRows(scene, exchange, columns, rows);
  return { call: { ...matching, output: "report" }, renderer: { render } };
}

async function decodeRead(
  engine: Engine,
  exchange: Admitted,
): Promise<Task<"record"> | Task<"page"> | Task<"report">> {
  const { model } = engine;
  const { request, route } = exchange;
  const { operation } = route;
  const variables = variablesOf(engine, exchange);
  const parameters = hasBody(route.method)
    ? await readParameters(model, exchange)
    : new QueryParameters(exchange.query);
  readKeys(exchange, parameters);
  checkParameters(route, exchange, variables);
  if (route.list.export === true)
    exchange.headers.vary = [exchange.headers.vary ?? [], "Accept"].flat().join(", ");
  if (operation.output === "report") return decodeReport(engine, exchange, parameters, variables);
  const expansion = readExpansion(model, exchange, parameters);
  const picks = readPicks(model, exchange, parameters, expansion);
  if (operation.output === "page") {
    const asked = readPageRequest(model, exchange, parameters, variables);
    const render = (page: PageResult, scene: Scene): WireReply =>
      replyWithPage(scene, exchange, asked, page, expansion, picks);
    const whole = (): Promise<WireReply> => exportList(engine, exchange, asked.call, expansion, picks);
    return { call: asked.call, renderer: { render }, instead: asksForCsv(exchange) ? whole : undefined };
  }
  parameters.finish(route.request);
  const selection = readSelection(model, exchange, variables);
  const render = (result: RecordResult, scene: Scene): WireReply =>
    skipIfUnchanged(request, replyWithRecord(scene, exchange, selection.resource, result, expansion, picks));
  const call = {
    output: "record",
    operation,
    selection,
    revisions: readRevisions(request, "if-match"),
  } as const;
  const { file } = route;
  return { call, renderer: { render }, instead: file && (() => download(engine, exchange, call, file)) };
}

export async function decodeWrite(
  engine: Engine,
  exchange: Admitted,
  received?: Received,
): Promise<Task<"record">> {
  const { model } = engine;
  const { request, route, version, receipt } = exchange;
  const variables = variablesOf(engine, exchange);
  const body = received?.body ?? (await readBody(request, model, formatsOf(exchange, route)));
  const sent = readSent(model, exchange, body);
  readKeys(exchange, sent.query, sent.body);
  checkParameters(route, exchange, variables);
  const expansion = readExpansion(model, exchange, sent.query);
  const key = receipt === undefined ? readIdempotencyKey(model, exchange, sent) : undefined;
  const inputs = readInputs(model, exchange, sent, variables, received?.input);
  sent.query.finish(route.request, () => [...layoutOf(model, route, version).query.members.keys()]);
  const selection = readSelection(model, exchange, variables);
  const { resource } = selection;
  const { keep, echo } = describeUpdate(model, exchange, resource, sent.body, inputs);
  const call: RecordCall = {
    output: "record",
    operation: route.operation,
    selection,
    body: inputs.body,
    uploads: received?.uploads,
    file: route.file?.name,
    violations: inputs.violations,
    replace: route.replace,
    keep,
    revisions: readRevisions(request, "if-match"),
    excluded: readRevisions(request, "if-none-match"),
    repeatable: key === undefined ? undefined : toRepeatable(key, exchange, inputs),
    receipt,
    visit: route.operation.flow && {
      address: request.address,
      agent: headerOf(request, "user-agent"),
      cookies: request.headers.cookie,
      url: request.url,
    },
  };
  const renderer: Task<"record">["renderer"] = {
    render: (result, scene) => replyWithRecord(scene, exchange, resource, result, expansion),
    echo,
    repeats: key === undefined ? undefined : repeatsOf(model, exchange, resource),
    acknowledge: receipt && ((): WireReply => acknowledge(model, exchange)),
  };
  return { call, renderer };
}

/** It waits only for the body. */
export function decode(engine: Engine, exchange: Admitted): Promise<Task> {
  return (
    exchange.route.operation.writes ? decodeWrite(engine, exchange) : decodeRead(engine, exchange)
  ) as Promise<Task>;
}

/** What outlasts a request's own work. */
export interface Lasting {
  readonly streams: EventStreams;
  readonly held: HeldReplies;
}

export async function perform(
  engine: Engine,
  { streams, held }: Lasting,
  exchange: Admitted,
): Promise<WireReply> {
  const { wait } = exchange.route;
  if (asksForStream(engine.model, exchange.route.operation, exchange.request))
    return await streams.open(exchange);
  if (bringsFiles(engine.model, exchange))
    return await withFiles(engine, exchange, async (received) => {
      const { call, renderer } = await decodeWrite(engine, exchange, received);
      return await (wait
        ? held.run(exchange, wait, call, renderer)
        : engine.execute(exchange.actor, call, renderer));
    });
  const { call, renderer, instead } = await decode(engine, exchange);
  if (wait !== undefined) return await held.run(exchange, wait, call as RecordCall, renderer);
  return await (instead?.() ?? engine.execute(exchange.actor, call, renderer));
}
