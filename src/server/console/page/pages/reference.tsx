import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Presented, RouteView } from "../../types.js";
import { Failure, refresh, ROOT, useAction } from "../api.js";
import { Alert, Badge, Card, Code, Form, Page, textOf } from "../parts/basics.js";
import { Table } from "../parts/table.js";
import { nameType, toText } from "../parts/values.js";
import { linkWith } from "../place.js";
import { toTitle, useSession } from "../session.js";
import { mayMakeKeys, NewKey } from "./keys.js";

interface Answer {
  readonly status: number;
  readonly head: string;
  readonly body: string;
}

/** How long a stream is listened to. */
const STREAM_MS = 3000;

/** Keys made for trying requests, by tenant. They last until the page is reloaded. */
const trialKeys = new Map<string, Presented>();

function refuse(detail: string): never {
  throw new Failure({ code: "not_sent", detail });
}

function readHeaders(text: string): Headers {
  const lines = text.split("\n").filter((line) => line.trim() !== "");
  try {
    return new Headers(lines.map((line) => line.split(/:(.*)/s, 2) as [string, string]));
  } catch {
    return refuse("Write each header on a line of its own, as Name: value.");
  }
}

async function readAnswer(response: Response): Promise<string> {
  // A download may be of any size, and is seldom text.
  if (response.headers.has("accept-ranges")) return (await response.body?.cancel(), "");
  const reader =
    response.headers.get("content-type")?.includes("event-stream") &&
    response.body?.pipeThrough(new TextDecoderStream()).getReader();
  if (!reader) return response.text();
  setTimeout(() => void reader.cancel(), STREAM_MS);
  let text = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) text += part.value;
  return text;
}

async function send({ method, path }: RouteView, data: FormData): Promise<Answer> {
  const filled = path.replace(/\{([^{}+]+)(\+?)\}/g, (_, name: string, rest: string) => {
    const value = encodeURIComponent(textOf(data, `path ${name}`) || refuse(`The path needs its ${name}.`));
    return rest === "" ? value : value.replaceAll("%2F", "/");
  });
  const query = textOf(data, "query").replace(/^\?/, "");
  const [headers, body] = [readHeaders(textOf(data, "headers")), textOf(data, "body")];
  const hasParts = headers.get("content-type")?.startsWith("multipart/") === true;
  const response = await fetch(`${ROOT}${filled}${query && `?${query}`}`, {
    method,
    headers,
    ...(data.has("body") && { body: hasParts ? body.replace(/\r?\n/g, "\r\n") : body }),
    // Or a 401 for HTTP Basic would bring up the browser's own prompt.
    credentials: "omit",
    cache: "no-store",
  });
  refresh();
  const head = [...response.headers].map(([name, value]) => `${name}: ${value}`).join("\n");
  return { status: response.status, head, body: await readAnswer(response) };
}

function Trial({ route }: { route: RouteView }): VNode {
  const { spec, status, place } = useSession();
  const [answer, setAnswer] = useState<Answer>();
  const { run, busy, problem } = useAction();
  const { example, inputs } = route;
  const key = trialKeys.get(place.tenant) ?? status.sandbox?.key;
  const headers = { ...key?.headers, ...spec.headers, ...(example && { "Content-Type": example.mediaType }) };
  const [asking, setAsking] = useState(false);
  const adopt = (made: Presented): void => {
    trialKeys.set(place.tenant, made);
    setAsking(false);
  };
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
  return (
    <>
      <Form class="trial" onSubmit={(data) => run(async () => setAnswer(await send(route, data)))}>
        {inputs
          .filter((input) => input.in === "path")
          .map(({ name }) => (
            <label class="field">
              {name}
              <input name={`path ${name}`} class="mono" />
            </label>
          ))}
        <label class="field">
          Query
          <input
            key={key?.query}
            name="query"
            class="mono"
            placeholder="name=value&…"
            defaultValue={key?.query}
          />
        </label>
        <label class="field">
          Headers
          <textarea
            key={lines.join()}
            name="headers"
            class="mono"
            rows={3}
            spellcheck={false}
            defaultValue={lines.join("\n")}
          />
        </label>
        {example && (
          <label class="field">
            Body
            <textarea
              name="body"
              class="mono"
              rows={Math.min(12, example.body.split("\n").length + 1)}
              spellcheck={false}
              defaultValue={example.body}
            />
          </label>
        )}
        <div class="row">
          <button class="primary" aria-disabled={busy}>
            Send
          </button>
          {mayMakeKeys(spec, status) && (
            <button type="button" onClick={() => setAsking(true)}>
              Use a new key
            </button>
          )}
          {status.sandbox === undefined && <small>This is a real request to the running service.</small>}
        </div>
        <Alert problem={problem} brought />
        {answer && (
          <div class="answer" role="status" aria-label="Answer">
            <details>
              <summary>
                <Badge tone={answer.status < 400 ? "good" : "bad"}>{answer.status}</Badge> Headers
              </summary>
              <Code text={answer.head} />
            </details>
            {answer.body !== "" && <Code text={answer.body} />}
          </div>
        )}
      </Form>
      {asking && <NewKey onClose={() => setAsking(false)} onCreated={adopt} />}
    </>
  );
}

function Route({ route }: { route: RouteView }): VNode {
  const { method, path, operation, description, status, allow, inputs, entry, when, credentials } = route;
  const name = `${method} ${path}${entry === undefined ? "" : ` (${entry})`}`;
  const open = useSession().place.query.get("route") === name;
  const item = useRef<HTMLLIElement>(null);
  useEffect(() => {
    // After the shell has scrolled a new page to its top.
    if (open) requestAnimationFrame(() => item.current?.scrollIntoView({ block: "nearest" }));
  }, [open]);
  return (
    <li ref={item} class="route" aria-label={name}>
      <a href={linkWith({ route: open ? undefined : name })} aria-expanded={open}>
        <span class={`method ${method.toLowerCase()}`}>{method}</span>
        <span class="mono grow">{path}</span>
        <small>{operation}</small>
      </a>
      {open && (
        <div class="route-body">
          <div>
            {description && <p>{description}</p>}
            {entry !== undefined && (
              <p>
                Entry {entry} for this path. It takes what no earlier one has
                {when !== undefined && (
                  <>
                    , if <code>{when}</code>
                  </>
                )}
                .
              </p>
            )}
            {credentials && <p>{credentials}</p>}
            <p class="muted">
              Answers {status}. Allowed: {allow.startsWith("=") ? <code>{allow.slice(1)}</code> : allow}
            </p>
            <dl class="inputs">
              {inputs.map((input) => (
                <div>
                  <dt>
                    <span class="mono">{input.name}</span>{" "}
                    <small>
                      {[input.in, nameType(input.type), ...(input.required ? ["required"] : [])].join(" · ")}
                    </small>
                  </dt>
                  <dd class="muted">
                    {[
                      input.description,
                      input.type.enum?.join(" | "),
                      input.type.rules.join(", "),
                      input.default && `default ${input.default}`,
                    ]
                      .filter(Boolean)
                      .join(" · ")}
                  </dd>
                </div>
              ))}
            </dl>
          </div>
          <Trial route={route} />
        </div>
      )}
    </li>
  );
}

export function Reference(): VNode {
  const { routes, errors } = useSession().spec;
  return (
    <Page
      title="API"
      lead="Every route, as clients see it. Open one to try it."
      actions={
        <a class="button" href={`${ROOT}/_openapi.json`}>
          OpenAPI document
        </a>
      }
    >
      {[...new Set(routes.map(({ group }) => group))].map((group) => (
        <Card key={group} title={toTitle(group)}>
          <ul>
            {routes
              .filter((route) => route.group === group)
              .map((route) => (
                <Route key={`${route.method} ${route.path} ${route.entry}`} route={route} />
              ))}
          </ul>
        </Card>
      ))}
      <Card title="Errors">
        <Table
          rows={errors}
          columns={[
            { name: "Name", cell: ({ name }) => name },
            { name: "Status", cell: ({ status }) => status },
            { name: "Code", cell: ({ code }) => <code>{toText(code)}</code> },
          ]}
        />
      </Card>
    </Page>
  );
}
