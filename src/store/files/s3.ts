// A bucket of any store that speaks the S3 protocol.
import { hash } from "node:crypto";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { AwsV4Signer } from "aws4fetch";
import { errors, Pool, type Dispatcher } from "undici";
import { messageOf, SetupError, Unavailable } from "../../core/model/errors.js";
import type { Bucket } from "./location.js";
import { pathOf, type ByteRange, type FileStore } from "./store.js";

/** The least that the protocol allows. */
const PART = 5 * 1024 * 1024;
const SMALL = 256 * 1024;
/** Before each further attempt, in milliseconds. */
const PAUSES = [100, 1000];
/** For how long the store may be silent. At a start, the whole service waits for it. */
const [PATIENCE_MS, PATIENCE_AT_START_MS] = [60_000, 3000];

interface Asking {
  readonly method: Dispatcher.HttpMethod;
  /** Below the bucket. */
  readonly path: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: Buffer;
  /** Statuses that are an answer, besides those of success. */
  readonly expected?: readonly number[];
  readonly patience?: number;
  /** Undoes what an attempt may have done whose reply was lost. */
  readonly beforeRepeat?: () => Promise<void>;
}

/** The texts of a reply's elements of one name. Only ids and codes are read, which hold no markup. */
function listTexts(xml: string, name: string): string[] {
  return Array.from(xml.matchAll(new RegExp(`<${name}>([^<]*)</${name}>`, "g")), ([, text = ""]) => text);
}

async function listCodes({ body }: Dispatcher.ResponseData): Promise<string[]> {
  return listTexts(await body.text().catch(() => ""), "Code");
}

/** All but the last are full. Each is written over once the next is asked for; the socket's buffer fills meanwhile. */
async function* inParts(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  // Most files are small, and a whole part for each would keep the garbage collector busy.
  let [part, filled] = [Buffer.allocUnsafe(SMALL), 0];
  for await (const chunk of chunks) {
    if (part.length < PART && filled + chunk.length > part.length) part = Buffer.concat([part], PART);
    for (let taken = 0; taken < chunk.length;) {
      const copied = chunk.copy(part, filled, taken);
      [taken, filled] = [taken + copied, filled + copied];
      if (filled < PART) continue;
      yield part;
      filled = 0;
    }
  }
  yield part.subarray(0, filled);
}

export class S3Store implements FileStore {
  readonly name: string;
  readonly buffer = PART;
  readonly #bucket: Bucket;
  readonly #pool: Pool;
  readonly #signingKeys = new Map<string, ArrayBuffer>();

  constructor(bucket: Bucket) {
    this.name = bucket.name;
    this.#bucket = bucket;
    this.#pool = new Pool(bucket.url.origin);
  }

  async put(key: string, chunks: AsyncIterable<Buffer>): Promise<void> {
    const path = this.#pathOf(key);
    const tags: string[] = [];
    let uploadId: string | undefined;
    const send = async (query: Record<string, string>, body: Buffer): Promise<void> => {
      const reply = await this.#ask({ method: "PUT", path, query, body });
      await reply.body.dump();
      tags.push(String(reply.headers.etag));
    };
    for await (const part of inParts(chunks)) {
      if (uploadId === undefined && part.length < PART) return await send({}, part);
      uploadId ??= await this.#begin(path);
      if (part.length > 0) await send({ partNumber: String(tags.length + 1), uploadId }, part);
    }
    const parts = tags.map((tag, at) => `<Part><PartNumber>${at + 1}</PartNumber><ETag>${tag}</ETag></Part>`);
    const body = Buffer.from(`<CompleteMultipartUpload>${parts.join("")}</CompleteMultipartUpload>`);
    await this.#askText({ method: "POST", path, query: { uploadId: uploadId ?? "" }, body });
  }

  async read(key: string, range?: ByteRange): Promise<Readable | undefined> {
    const headers = range && { range: `bytes=${range.start}-${range.end}` };
    const { statusCode, body } = await this.#ask({
      method: "GET",
      path: this.#pathOf(key),
      headers,
      expected: [404],
    });
    // It reports being destroyed as an error, which nobody may be left to hear.
    body.on("error", () => undefined);
    if (statusCode === (range ? 206 : 200)) return body;
    await body.dump();
    if (statusCode === 404) return undefined;
    throw this.#fail(`it has sent other bytes than were asked for, with status ${statusCode}`);
  }

  async remove(key: string, unfinished: boolean): Promise<void> {
    const path = this.#pathOf(key);
    if (unfinished) await this.#abort(path);
    await this.#delete(path);
  }

  /** Without leave to list objects, a missing one would be no 404. Without leave to list uploads, none could be removed. */
  async check(): Promise<void> {
    const { prefix } = this.#bucket;
    const queries: Asking["query"][] = [
      { "list-type": "2", "max-keys": "1", prefix },
      { uploads: "", "max-uploads": "1", prefix },
    ];
    for (const query of queries) {
      const expected = [301, 307, 400, 401, 403, 404];
      const reply = await this.#ask({
        method: "GET",
        path: "",
        query,
        expected,
        patience: PATIENCE_AT_START_MS,
      });
      const [code = `status ${reply.statusCode}`] = await listCodes(reply);
      if (reply.statusCode >= 300)
        throw new SetupError(
          `Cannot keep files in ${this.name}: the store answers ${code}. Check the bucket, the region, the credentials and their permissions.`,
        );
    }
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }

  #pathOf(key: string): string {
    return this.#bucket.prefix + pathOf(key);
  }

  /** Gives the id of a new upload in parts. */
  async #begin(path: string): Promise<string> {
    const beforeRepeat = (): Promise<void> => this.#abort(path);
    const text = await this.#askText({ method: "POST", path, query: { uploads: "" }, beforeRepeat });
    return listTexts(text, "UploadId").join();
  }

  async #abort(path: string): Promise<void> {
    const begun = await this.#askText({ method: "GET", path: "", query: { uploads: "", prefix: path } });
    for (const uploadId of listTexts(begun, "UploadId")) await this.#delete(path, { uploadId });
  }

  async #delete(path: string, query?: Asking["query"]): Promise<void> {
    await (await this.#ask({ method: "DELETE", path, query, expected: [404] })).body.dump();
  }

  #fail(why: string, cause?: unknown): Unavailable {
    return new Unavailable(`The store ${this.name} has failed: ${why}.`, { cause });
  }

  /** The end of an upload can report a failure after a status of success. */
  async #askText(asking: Asking): Promise<string> {
    const { body } = await this.#ask(asking);
    const text = await body
      .text()
      .catch((error: unknown) => Promise.reject(this.#fail(messageOf(error), error)));
    if (text.includes("<Error>")) throw this.#fail(listTexts(text, "Code").join());
    return text;
  }

  async #ask(asking: Asking, [pause, ...pauses] = PAUSES): Promise<Dispatcher.ResponseData> {
    const repeat = async (failure: Unavailable, mayPass: boolean): Promise<Dispatcher.ResponseData> => {
      if (pause === undefined || !mayPass || this.#pool.destroyed) throw failure;
      await sleep(pause);
      await asking.beforeRepeat?.();
      return await this.#ask(asking, pauses);
    };
    let reply: Dispatcher.ResponseData;
    try {
      reply = await this.#send(asking);
    } catch (error) {
      // After a time-out, nobody waits for the answer any more.
      const isLate =
        error instanceof errors.HeadersTimeoutError || error instanceof errors.ConnectTimeoutError;
      return await repeat(this.#fail(messageOf(error), error), !isLate);
    }
    const { statusCode: status } = reply;
    if (status < 300 || asking.expected?.includes(status) === true) return reply;
    const failure = this.#fail([`status ${status}`, ...(await listCodes(reply))].join(", "));
    return await repeat(failure, status >= 500 || status === 429);
  }

  async #send({
    method,
    path,
    query,
    headers,
    body,
    patience = PATIENCE_MS,
  }: Asking): Promise<Dispatcher.ResponseData> {
    const { url, region, credentials } = this.#bucket;
    const digest = hash("sha256", body ?? "");
    const signed = await new AwsV4Signer({
      ...credentials,
      service: "s3",
      region,
      method,
      url: `${url.href}${path && `/${path}`}?${new URLSearchParams(query).toString()}`,
      headers: { ...headers, "x-amz-content-sha256": digest },
      cache: this.#signingKeys,
    }).sign();
    const { pathname, search } = signed.url;
    return await this.#pool.request({
      method,
      path: pathname + search,
      headers: signed.headers,
      body,
      headersTimeout: patience,
      bodyTimeout: patience,
    });
  }
}
