// Requests that bring files: as their whole body, or as parts of a form. Neither is ever held in memory.
import type { Readable } from "node:stream";
import { parse } from "content-disposition";
import { Refusal } from "../../../core/model/errors.js";
import type { Uploads } from "../../../core/model/files.js";
import type { Model } from "../../../core/model/model.js";
import type { Field } from "../../../core/model/value.js";
import { layoutOf } from "../../../core/wire/layout.js";
import type { Engine } from "../../../runtime/engine/engine.js";
import { Receiving } from "../../../runtime/files/receiving.js";
import { checkUncompressed, hasFormat, NO_BODY, type Body } from "../body.js";
import { readRevisions } from "../etag.js";
import { foreseeRepeat } from "../idempotency.js";
import { headerOf, malformed, type Admitted, type Exchange } from "../message.js";
import { checkParameters, readSelection } from "../select.js";
import { variablesOf } from "../variables.js";
import { readParts, takersOf, takesFiles, toPlace } from "./parts.js";

/** A body whose files have been stored. */
export interface Received {
  readonly body: Body;
  readonly uploads: Uploads;
  /** For a body that is one file: the input that it is. */
  readonly input?: Readonly<Record<string, string | string[]>>;
}

export function bringsFiles(model: Model, { route, version, request, part }: Exchange): boolean {
  if (route?.operation.writes !== true || version === undefined || part !== undefined) return false;
  if (route.file !== undefined) return true;
  const isMultipart = route.request.formats.includes("multipart") && hasFormat(request, "multipart");
  return isMultipart && takesFiles(layoutOf(model, route, version));
}

function openReceiving(engine: Engine, exchange: Admitted): Receiving {
  const { model } = engine;
  const { route, request } = exchange;
  const variables = variablesOf(engine, exchange);
  const isAddressed = route.parameters.every((parameter) => parameter.in === "path");
  if (isAddressed) checkParameters(route, exchange, variables);
  return new Receiving(engine, () => exchange.actor, {
    operation: route.operation,
    selection: isAddressed ? readSelection(model, exchange, variables) : undefined,
    replace: route.replace,
    file: route.file?.name,
    revisions: readRevisions(request, "if-match"),
    excluded: readRevisions(request, "if-none-match"),
    ...foreseeRepeat(model, exchange),
  });
}

async function receiveWhole(
  { request }: Admitted,
  { name: field, type }: Field,
  chunks: AsyncIterable<Buffer>,
  receiving: Receiving,
): Promise<Received> {
  if (hasFormat(request, "multipart"))
    throw new Refusal(
      "unsupported_media_type",
      "Send the file itself as the body here, and no form around it.",
    );
  if (headerOf(request, "content-range") !== undefined)
    throw malformed("A file is sent whole, without Content-Range.");
  // Node reads headers as Latin-1, and clients write names in UTF-8.
  const disposition = Buffer.from(headerOf(request, "content-disposition") ?? "", "latin1").toString();
  const token = await receiving.add(toPlace(field, [field], type), {
    name: parse(disposition).parameters.filename ?? field,
    type: headerOf(request, "content-type") ?? "",
    size: Number(headerOf(request, "content-length") ?? 0),
    chunks,
  });
  return {
    body: NO_BODY,
    uploads: receiving.uploads,
    input: { [field]: type.kind === "array" ? [token] : token },
  };
}

/** Each chunk gives the request its whole time again. */
async function* watch(exchange: Exchange, body: Readable): AsyncGenerator<Buffer> {
  for await (const chunk of body) {
    exchange.renew?.();
    yield chunk as Buffer;
  }
}

/** Stores the request's files, runs `use`, and gives up those that it has not come to use. */
export async function withFiles<T>(
  engine: Engine,
  exchange: Admitted,
  use: (received: Received) => Promise<T>,
): Promise<T> {
  const { model, memory, files } = engine;
  const { request, route, actor } = exchange;
  if (request.streamBody === undefined) throw malformed("A file can be sent only in a request's own body.");
  checkUncompressed(request);
  const receiving = openReceiving(engine, exchange);
  const { tenant } = actor.caller;
  const announced = Number(headerOf(request, "content-length") ?? Infinity);
  const bytes = Math.min(announced, files?.buffer ?? 0);
  await memory.uploads.take(tenant, bytes, actor.deadline);
  let textBytes = 0;
  // All at once, so that no form waits for more while it holds some.
  const holdText = async (): Promise<void> => {
    if (textBytes > 0) return;
    const most = Math.min(announced, model.limits.body);
    await memory.bodies.take(tenant, most, exchange.actor.deadline);
    textBytes = most;
  };
  const body = request.streamBody();
  try {
    const chunks = watch(exchange, body);
    if (route.file !== undefined)
      return await use(await receiveWhole(exchange, route.file, chunks, receiving));
    const form = await readParts(
      request,
      model.limits,
      chunks,
      takersOf(model, exchange, receiving),
      holdText,
    );
    return await use({ body: { form }, uploads: receiving.uploads });
  } finally {
    body.destroy();
    memory.uploads.give(tenant, bytes);
    memory.bodies.give(tenant, textBytes);
    // The reply need not wait: if this is lost, a lease runs out.
    void receiving.close();
  }
}
