// A browser's EventSource gives up for good at any status but 200, so a passing failure is told in the stream's own terms.
import { Refusal } from "../../core/model/errors.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Operation } from "../../core/model/resource.js";
import { headerOf, type WireReply, type WireRequest } from "./message.js";

export const STREAM_HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-store",
  "x-accel-buffering": "no",
};

const PASSING = new Set(["unavailable", "timeout", "internal"]);

function listsEvents({ resources }: Model, operation: Operation | undefined): boolean {
  return operation?.target === "many" && mustGet(resources, operation.resource).holds === "events";
}

export function acceptsStream(request: WireRequest): boolean {
  return /^text\/event-stream\b/i.test(headerOf(request, "accept") ?? "");
}

export function asksForStream(model: Model, operation: Operation, request: WireRequest): boolean {
  return operation.output === "stream" || (listsEvents(model, operation) && acceptsStream(request));
}

/** A stream that ends at once, and says when to come back. Nothing if coming back would not help. */
export function askToReconnect(request: WireRequest, error: unknown): WireReply | undefined {
  const seconds =
    error instanceof Refusal ? (error.facts.retryAfter ?? (PASSING.has(error.code) ? 1 : undefined)) : 1;
  if (seconds === undefined) return undefined;
  // A message without an id may make the client forget its place.
  const id = headerOf(request, "last-event-id") ?? "";
  const place = /^[!-~]+$/.test(id) ? `id: ${id}\n` : "";
  return { status: 200, headers: STREAM_HEADERS, body: `retry: ${seconds * 1000}\n${place}\n` };
}
