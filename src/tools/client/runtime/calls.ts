import { runBatch, toPart, type Part } from "./batch.js";
import type { RangeOption } from "./files.js";
import { walkItems, walkPages } from "./pages.js";
import { createSend, type Answer, type AnyInput, type CallOptions, type ClientOptions } from "./send.js";
import type { Settings } from "./settings.js";
import { followStream } from "./stream.js";

/** The value in a request's or reply's `content`, as JSON has it if that is on offer. */
export type Content<Message> = Message extends { content: infer Types }
  ? Types extends { "application/json": infer Json }
    ? Json
    : Types[keyof Types]
  : undefined;

/** A member of the input, which may be left out if all of its own may. */
type Member<Name extends string, Value> = [keyof Value] extends [never]
  ? { [Key in Name]?: never }
  : Partial<Value> extends Value
    ? { [Key in Name]?: Value }
    : { [Key in Name]: Value };

type ParametersIn<Operation, Where extends string> = Operation extends {
  parameters: { [Key in Where]?: infer Values };
}
  ? [Values] extends [undefined]
    ? object
    : NonNullable<Values>
  : object;

type Sent<Message, Other> =
  | Content<Message>
  | (Message extends { content: infer Types } ? Types[Other & keyof Types] : never);

type BodyOf<Operation, Other> = Operation extends { requestBody: infer Message }
  ? { body: Sent<Message, Other> }
  : Operation extends { requestBody?: infer Message }
    ? { body?: Sent<Message, Other> }
    : unknown;

/** `Filled` names the parameters of the path that the client supplies itself, and `Other` a second media type that it sends. */
export type InputOf<Operation, Filled extends string, Other = never> = CallOptions &
  Member<"path", Omit<ParametersIn<Operation, "path">, Filled>> &
  Member<"query", ParametersIn<Operation, "query">> &
  BodyOf<Operation, Other>;

export type DataOf<Operation, Status> = Operation extends { responses: infer Replies }
  ? Content<Replies[Status & keyof Replies]>
  : never;

export type ItemOf<Page, Path> = Path extends [infer Name, ...infer Rest]
  ? ItemOf<NonNullable<Page>[Name & keyof NonNullable<Page>], Rest>
  : Page extends readonly (infer Item)[]
    ? Item
    : unknown;

type Arguments<Input> = Partial<Input> extends Input ? [input?: Input] : [input: Input];

export interface Call<Input, Data> {
  (...input: Arguments<Input>): Promise<Data>;
  /** The same, with the `Response` for its status and headers. */
  withResponse(...input: Arguments<Input>): Promise<Answer<Data>>;
  /** The request, unsent, for a service that takes batches. */
  part(...input: Arguments<Input>): Part<Data>;
}

export interface CsvCall<Input> {
  /** Every match. Reading the stream fails if the export is cut short. */
  csv(...input: Arguments<Input>): Promise<ReadableStream<Uint8Array>>;
}

export interface DownloadCall<Input> extends Pick<Call<Input & RangeOption, Blob>, "withResponse"> {
  (...input: Arguments<Input & RangeOption>): Promise<Blob>;
  /** The bytes as they come. Reading the stream fails if they are cut short. */
  stream(...input: Arguments<Input & RangeOption>): Promise<ReadableStream<Uint8Array>>;
}

export interface ListCall<Input, Page, Item> extends Call<Input, Page> {
  /** Each page in turn, fetched when it is asked for. */
  pages(...input: Arguments<Input>): AsyncGenerator<Page, void>;
  /** Each item of each page. */
  items(...input: Arguments<Input>): AsyncGenerator<Item, void>;
}

export type StreamCall<Input, Item> = (...input: Arguments<Input>) => AsyncGenerator<Item, void>;

export function createCalls(settings: Settings, options: ClientOptions): unknown {
  const send = createSend(settings, options);
  // Without prototypes, since the spec chose the names.
  const create = <Value>(): Record<string, Value> => Object.create(null) as Record<string, Value>;
  const client = create<object>();
  for (const route of settings.routes) {
    const { paging, name } = route;
    const stream = async (input: AnyInput = {}): Promise<unknown> =>
      (await send({ ...route, streams: true }, input)).data;
    const csv = (input: AnyInput = {}): Promise<unknown> =>
      stream({ ...input, headers: { ...input.headers, accept: "text/csv" } });
    const plain = Object.assign(
      async (input: AnyInput = {}) => (await send(route, input)).data,
      {
        withResponse: (input: AnyInput = {}) => send(route, input),
        part: (input: AnyInput = {}) => toPart(settings, route, input),
      },
      route.file === "download" ? { stream } : route.exports && { csv },
      paging && {
        pages: (input: AnyInput = {}) => walkPages(send, route, paging, input),
        items: (input: AnyInput = {}) => walkItems(send, route, paging, input),
      },
    );
    const call = route.streams
      ? (input: AnyInput = {}): unknown => followStream(settings, send, route, input)
      : route.batches
        ? runBatch.bind(undefined, send, route)
        : plain;
    client[route.address] = call;
    if (name !== undefined) Object.assign((client[name[0]] ??= create()), { [name[1]]: call });
  }
  return client;
}
