// A bucket of any store that speaks the S3 protocol.
import { subtle } from "node:crypto";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { AwsV4Signer } from "aws4fetch";
import { Pool, type Dispatcher } from "undici";
import { messageOf, SetupError, Unavailable } from "../../core/model/errors.js";
import type { Bucket } from "./location.js";
import { pathOf, type ByteRange, type FileStore } from "./store.js";

/** The least that the protocol allows. */
const PART = 5 * 1024 * 1024;
/** Before each further attempt, in milliseconds. */
const PAUSES = [100, 1000];

interface Asking {
  readonly method: Dispatcher.HttpMethod;
  /** Below the bucket. */
  readonly path: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: Buffer;
  /** Statuses that are an answer, besides those of success. */
  readonly expected?: readonly number[];
}

/** The texts of a reply's elements of one name. Only ids and codes are read, which hold no markup. */
function listTexts(xml: string, name: string): string[] {
  return Array.from(xml.matchAll(new RegExp(`<${name}>([^<]*)</${name}>`, "g")), ([, text = ""]) => text);
}

/** All but the last are full. Each is written over once the next but one is asked for. */
async function* inParts(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let [part, spare, filled] = [Buffer.allocUnsafe(PART), Buffer.allocUnsafe(PART), 0];
  for await (const chunk of chunks) {
    for (let taken = 0; taken < chunk.length;) {
      const copied = chunk.copy(part, filled, taken);
      [taken, filled] = [taken + copied, filled + copied];
      if (filled < PART) continue;
      yield part;
      [part, spare, filled] = [spare, part, 0];
    }
  }
  yield part.subarray(0, filled);
}

export class S3Store implements FileStore {
  readonly name: string;
  readonly buffer = 2 * PART;
  readonly #bucket: Bucket;
  readonly #pool: Pool;
  readonly #signingKeys = new Map<string, ArrayBuffer>();

  constructor(bucket: Bucket) {
    this.name = bucket.name;
    this.#bucket = bucket;
    this.#pool = new Pool(bucket.url.origin, { headersTimeout: 60_000, bodyTimeout: 60_000 });
  }

  async put(key: string, chunks: AsyncIterable<Buffer>): Promise<void> {
    const path = this.#pathOf(key);
    const tags: string[] = [];
    let uploadId: string | undefined;
    let sending = Promise.resolve();
    const send = async (query: Record<string, string>, body: Buffer): Promise<void> => {
      const reply = await this.#ask({ method: "PUT", path, query, body });
      await reply.body.dump();
      tags.push(String(reply.headers.etag));
    };
    try {
      for await (const part of inParts(chunks)) {
        await sending;
        if (uploadId === undefined && part.length < PART) return await send({}, part);
        uploadId ??= listTexts(
          await this.#askText({ method: "POST", path, query: { uploads: "" } }),
          "UploadId",
        ).join();
        // The next part is filled meanwhile.
        if (part.length > 0) sending = send({ partNumber: String(tags.length + 1), uploadId }, part);
        sending.catch(() => undefined);
      }
    } finally {
      // A part that arrived after the removal would stay.
      await sending.catch(() => undefined);
    }
    await sending;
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
    if (statusCode !== 404) return body.on("error", () => undefined);
    await body.dump();
    return undefined;
  }

  async remove(key: string, unfinished: boolean): Promise<void> {
    const path = this.#pathOf(key);
    const begun = unfinished
      ? await this.#askText({ method: "GET", path: "", query: { uploads: "", prefix: path } })
      : "";
    for (const query of [...listTexts(begun, "UploadId").map((uploadId) => ({ uploadId })), undefined])
      await (await this.#ask({ method: "DELETE", path, query, expected: [404] })).body.dump();
  }

  async check(): Promise<void> {
    const query = { "list-type": "2", "max-keys": "1", prefix: this.#bucket.prefix };
    const reply = await this.#ask({ method: "GET", path: "", query, expected: [301, 400, 403, 404] });
    const [code = `status ${reply.statusCode}`] = listTexts(await reply.body.text(), "Code");
    if (reply.statusCode >= 300)
      throw new SetupError(
        `Cannot keep files in ${this.name}: the store answers ${code}. Check the bucket, the region and the credentials.`,
      );
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }

  #pathOf(key: string): string {
    return this.#bucket.prefix + pathOf(key);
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

  async #ask(asking: Asking, pauses = PAUSES): Promise<Dispatcher.ResponseData> {
    const reply = await this.#send(asking).catch((error: unknown) => this.#fail(messageOf(error), error));
    const status = reply instanceof Error ? 503 : reply.statusCode;
    if (!(reply instanceof Error) && (status < 300 || asking.expected?.includes(status) === true))
      return reply;
    const failure =
      reply instanceof Error
        ? reply
        : this.#fail(
            [`status ${status}`, ...listTexts(await reply.body.text().catch(() => ""), "Code")].join(", "),
          );
    const [pause, ...rest] = pauses;
    if (pause === undefined || (status < 500 && status !== 429) || this.#pool.destroyed) throw failure;
    await sleep(pause);
    return await this.#ask(asking, rest);
  }

  async #send({ method, path, query, headers, body }: Asking): Promise<Dispatcher.ResponseData> {
    const { url, region, credentials } = this.#bucket;
    const digest = Buffer.from(await subtle.digest("SHA-256", body ?? Buffer.alloc(0))).toString("hex");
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
    return await this.#pool.request({ method, path: pathname + search, headers: signed.headers, body });
  }
}
