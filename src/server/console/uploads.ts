// The files of records: taken with a form, and given through a link.
import type { Readable } from "node:stream";
import { Refusal, Unavailable } from "../../core/model/errors.js";
import { filesIn, holdsFiles } from "../../core/model/files.js";
import { getOwn, isList, isObject, setOwn, type Json } from "../../core/model/json.js";
import { viewingOf } from "../../core/model/operations.js";
import { idOf, resourceOf, type Resource } from "../../core/model/resource.js";
import { readId, selectById, type Actor } from "../../runtime/engine/call.js";
import { createLink } from "../../runtime/files/links.js";
import { Receiving } from "../../runtime/files/receiving.js";
import { readParts, toPlace } from "../http/files/parts.js";
import { malformed } from "../http/message.js";
import type { Pair } from "../http/query.js";
import type { Call, Desk } from "./call.js";
import { listInputs } from "./fields.js";
import { findOffered, selectTarget, writerOf } from "./run.js";

export interface FileAddress {
  readonly id: string;
  readonly field: string;
  readonly index: number;
}

/** A link, as the browser can then save a file of any size, and it comes with the headers that keep a file from running. */
export function linkFile(
  { engine, tenant, actor }: Desk,
  resource: Resource,
  { id, field: name, index }: FileAddress,
): Promise<string> {
  const field = resource.fields.get(name);
  const isFile = field !== undefined && holdsFiles(field.type);
  const selection = selectById(resource, readId(resource, id));
  return engine.execute(
    actor,
    { output: "record", operation: viewingOf(resource), selection },
    {
      render({ record: { values } }, scene) {
        const file = isFile ? filesIn(values[name])[index] : undefined;
        if (file === undefined) throw new Refusal("not_found", "There is no such file.");
        return createLink(scene, tenant, resource, idOf(resource, values), file, true);
      },
    },
  );
}

/** Nothing else ends a streamed body that has stalled. */
async function* untilStalled(body: Readable, timeout: number): AsyncGenerator<Buffer> {
  const timer = setTimeout(() => body.destroy(new Unavailable("The upload has stalled.")), timeout);
  try {
    for await (const chunk of body) {
      timer.refresh();
      yield chunk as Buffer;
    }
  } finally {
    clearTimeout(timer);
  }
}

/** The part `run` is the JSON of a run. Each other is a file, named `/FIELD` or `/FIELD/INDEX` for its place in the input. */
function assemble(pairs: readonly Pair[]): Record<string, Json> {
  let run: Json;
  try {
    run = JSON.parse(pairs.find(([name]) => name === "run")?.[1] ?? "") as Json;
  } catch {
    throw malformed('The part "run" must hold JSON.');
  }
  if (!isObject(run) || !isObject(run.input)) throw malformed('The part "run" must have an "input".');
  const input = { ...run.input };
  for (const [name, token] of pairs.filter(([one]) => one !== "run")) {
    const [, field = "", index] = name.split("/");
    const items = getOwn(input, field);
    setOwn(
      input,
      field,
      isList(items) ? items.map((item, at) => (String(at) === index ? token : item)) : token,
    );
  }
  return { ...run, input };
}

/** Stores a form's files and gives `use` the run. The query names its operation and record, which must be known first. */
export async function withUploads<T>(call: Call, use: (call: Call) => Promise<T>): Promise<T> {
  const { engine, request, query } = call;
  const { model } = engine;
  if (request.streamBody === undefined) throw malformed("A file can be sent only in a request's own body.");
  const [operation, id] = [findOffered(call, query.get("operation") ?? ""), query.get("id") ?? undefined];
  const inputs = listInputs(resourceOf(model.resources, operation), operation);
  const selection = selectTarget(model, operation, id);
  // The time limit is on a stall, and not on the transfer.
  const renew = (): Actor => ({ ...call.actor, deadline: performance.now() + model.limits.timeout });
  const writer = (): Actor => writerOf({ ...call, actor: renew() }, operation);
  const receiving = new Receiving(engine, writer, { operation, selection });
  const body = request.streamBody();
  try {
    const pairs = await readParts(request, model.limits, untilStalled(body, model.limits.timeout), (part) => {
      const field = inputs.find(({ name, type }) => name === part.split("/")[1] && holdsFiles(type));
      return (
        field &&
        ((offer): Promise<string> => receiving.add(toPlace(field.name, [field.name], field.type), offer))
      );
    });
    return await use({
      ...call,
      actor: renew(),
      body: { ...assemble(pairs), operation: operation.id, id },
      uploads: receiving.uploads,
    });
  } finally {
    body.destroy();
    void receiving.close();
  }
}
