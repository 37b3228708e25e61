import { pause, type AnyInput, type Send } from "./send.js";
import { parseJson, type RouteSettings, type Settings } from "./settings.js";

const RECONNECT_DELAY = 1000;

/** Server-sent events. When the connection ends, it resumes after the last one, unless the stream itself has ended. */
export async function* followStream(
  settings: Settings,
  send: Send,
  route: RouteSettings,
  input: AnyInput,
): AsyncGenerator<unknown, void> {
  for (let request = input; ; await pause(RECONNECT_DELAY, input.signal)) {
    const { data, response } = await send(route, request);
    if (response.status === 204) return;
    const reader = (data as ReadableStream<Uint8Array>).getReader();
    const decoder = new TextDecoder();
    let unread = "";
    try {
      for (;;) {
        const { value } = await reader.read().catch(() => ({ value: undefined }));
        if (value === undefined) break;
        const messages = (unread + decoder.decode(value, { stream: true })).split("\n\n");
        unread = messages.pop() ?? "";
        for (const lines of messages.map((message) => message.split("\n"))) {
          const field = (name: string): string[] =>
            lines.filter((line) => line.startsWith(name)).map((line) => line.slice(name.length));
          const [id] = field("id: ");
          if (id !== undefined)
            request = {
              ...input,
              query: { ...input.query, last_event_id: undefined },
              headers: { ...input.headers, "Last-Event-ID": id },
            };
          if (field("data: ").length > 0) yield parseJson(settings, field("data: ").join("\n"));
          if (lines.includes(": end")) return;
        }
      }
    } finally {
      await reader.cancel().catch(() => undefined);
    }
  }
}
