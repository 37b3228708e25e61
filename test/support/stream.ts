import { get } from "node:http";
import { onTestFinished } from "vitest";

/** Reads server-sent events until the test ends. */
export async function openStream(url: string, headers = {}) {
  const request = get(url, { agent: false, headers: { accept: "text/event-stream", ...headers } });
  onTestFinished(() => void request.destroy());
  const response: any = await new Promise((resolve, reject) =>
    request.on("response", resolve).on("error", reject),
  );
  const stream = {
    response,
    text: "",
    ended: false,
    close: () => request.destroy(),
    /** The whole messages so far that have data. */
    events: () =>
      stream.text
        .split("\n\n")
        .slice(0, -1)
        .map((block) => Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s))))
        .filter(({ data }) => data !== undefined)
        .map(({ id, event, data }) => ({ id, event, body: JSON.parse(data) })),
  };
  response.setEncoding("utf8");
  response.on("data", (chunk) => (stream.text += chunk));
  response.on("error", () => undefined).on("close", () => (stream.ended = true));
  return stream;
}
