// Sends requests to the one loopback server, and holds its replies to the document.
import assert from "node:assert/strict";

function encode(route, body) {
  const [format = "json"] = route.request?.formats ?? [];
  if (body instanceof Blob) return { body };
  if (format === "json") return { body: JSON.stringify(body), type: "application/json" };
  const form = format === "form" ? new URLSearchParams() : new FormData();
  for (const [name, value] of Object.entries(body))
    for (const item of [value].flat())
      form.append(name, typeof item === "object" && !(item instanceof Blob) ? JSON.stringify(item) : item);
  return { body: form };
}

export class Client {
  constructor(url, key, check) {
    Object.assign(this, { url, key, check });
  }

  /** `raw` is sent as JSON whatever it is. */
  async call(route, params, { body, raw, query = {}, key = this.key } = {}) {
    // Only the path is the document's, so that none can name another host.
    const url = new URL(this.url);
    url.pathname = route.path.replace(/\{(.*?)\}/g, (_, name) => encodeURIComponent(params[name] ?? "1"));
    url.search = key?.query ?? "";
    const placed = (where) => Object.entries(route.params ?? {}).filter(([, way]) => way.in === where);
    for (const [name, value] of [
      ...Object.entries(query),
      ...placed("query").map(([one]) => [one, params[one]]),
    ])
      url.searchParams.set(name, value);
    let whole = body;
    for (const [name] of placed("body")) {
      const steps = name.startsWith("/") ? name.split("/").slice(1) : [name];
      steps.slice(0, -1).reduce((node, step) => (node[step] ??= {}), (whole ??= {}))[steps.at(-1)] =
        params[name];
    }
    const sent =
      raw === undefined
        ? whole !== undefined && encode(route, whole)
        : { body: raw, type: "application/json" };
    const headers = { ...key?.headers, ...(sent.type && { "content-type": sent.type }) };
    const response = await fetch(url, {
      method: route.source.method,
      headers,
      body: sent.body,
      redirect: "manual",
    });
    const text = await response.text();
    const mediaType = response.headers.get("content-type")?.split(";")[0];
    const isJson =
      /json/.test(mediaType) && (route.file === undefined || route.source.method !== "GET" || !response.ok);
    return {
      status: response.status,
      mediaType,
      text,
      body: text === "" ? undefined : isJson ? JSON.parse(text) : text,
    };
  }

  async succeed(route, params, request) {
    const reply = await this.call(route, params, request);
    assert.ok(
      reply.status < 300,
      `${route.source.method} ${route.path} answered ${reply.status} ${reply.text}`,
    );
    this.check(route.source, reply);
    return reply;
  }

  async fail(status, route, params, request) {
    const reply = await this.call(route, params, request);
    assert.equal(reply.status, status, `It answered ${reply.status} in place of ${status}.`);
    this.check(route.source, reply);
  }
}
