import { expect } from "vitest";

export interface Reply {
  status: number;
  headers: Headers;
  bytes: Buffer;
  text: string;
  body: any;
}

/** Calls a service on loopback. A string, Buffer, Blob or FormData body is sent as it is; anything else as JSON. */
export function client(url, defaults = {}) {
  async function send(method, path, body?, headers = {}): Promise<Reply> {
    const isTyped = body === undefined || body instanceof FormData || body instanceof Blob;
    const raw = isTyped || typeof body === "string" || Buffer.isBuffer(body);
    const reply = await fetch(url + path, {
      method,
      body: raw ? body : JSON.stringify(body),
      headers: { ...(!isTyped && { "content-type": "application/json" }), ...defaults, ...headers },
    });
    const bytes = Buffer.from(await reply.arrayBuffer());
    const text = new TextDecoder().decode(bytes);
    const isJson = text !== "" && /json/.test(reply.headers.get("content-type") ?? "");
    return {
      status: reply.status,
      headers: reply.headers,
      bytes,
      text,
      body: isJson ? JSON.parse(text) : undefined,
    };
  }
  const get = (path, headers = {}) => send("GET", path, undefined, headers);
  return {
    send,
    get,
    post: (path, body?, headers = {}) => send("POST", path, body, headers),
    put: (path, body?, headers = {}) => send("PUT", path, body, headers),
    patch: (path, body?, headers = {}) => send("PATCH", path, body, headers),
    delete: (path, headers = {}) => send("DELETE", path, undefined, headers),
    with: (headers) => client(url, { ...defaults, ...headers }),
    /** Posts, expects 201, and gives the record. */
    async create(path, body = {}) {
      const reply = await send("POST", path, body);
      expect(reply.status, reply.text).toBe(201);
      return reply.body;
    },
    /** Every record of a list, following its cursors. */
    async all(path) {
      const records: any[] = [];
      for (let cursor = ""; ;) {
        const reply = await get(path + cursor);
        expect(reply.status, reply.text).toBe(200);
        records.push(...reply.body.data);
        if (!reply.body.has_more) return records;
        cursor = `${path.includes("?") ? "&" : "?"}cursor=${reply.body.next_cursor}`;
      }
    },
  };
}

export function expectError(reply: Reply, status, code) {
  expect({ status: reply.status, code: reply.body?.code }, reply.text).toEqual({ status, code });
}

/** Expects a 422 with exactly these violations, each written "POINTER CODE". */
export function expectViolations(reply: Reply, ...violations: string[]) {
  expectError(reply, 422, "validation_failed");
  const found: string[] = reply.body.errors.map(({ pointer, code }) => `${pointer} ${code}`);
  expect(found.toSorted()).toEqual(violations.toSorted());
}
