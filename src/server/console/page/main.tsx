import { render, type VNode } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import type { Counts, SpecProblem, SpecView, Status } from "../types.js";
import { apiUrl, hasToken, refresh, setPace, setToken, useData } from "./api.js";
import { Clock } from "./pages/clock.js";
import { Deliveries, DeliveryPage } from "./pages/deliveries.js";
import { Events } from "./pages/events.js";
import { Keys } from "./pages/keys.js";
import { Overview, States } from "./pages/overview.js";
import { Parked } from "./pages/parked.js";
import { RecordPage } from "./pages/record.js";
import { Records } from "./pages/records.js";
import { Reference } from "./pages/reference.js";
import { Alert, Card, Empty, Form, Page, textOf } from "./parts/basics.js";
import { linkTo, usePlace } from "./place.js";
import { findResource, SessionContext, useSession, type Session } from "./session.js";
import { applyTheme, Sidebar } from "./sidebar.js";

const PAGES = new Map([
  ["", Overview],
  ["states", States],
  ["api", Reference],
  ["events", Events],
  ["deliveries", Deliveries],
  ["parked", Parked],
  ["keys", Keys],
  ["clock", Clock],
]);

function Content(): VNode {
  const { spec, place } = useSession();
  const [error] = useErrorBoundary() as unknown[];
  if (error instanceof Error)
    return <Alert problem={{ code: "console", detail: `This page could not be drawn: ${error.message}` }} />;
  const [page = "", name, id] = place.path;
  const resource = page === "records" ? findResource(spec, name) : undefined;
  if (resource)
    return id === undefined ? <Records resource={resource} /> : <RecordPage resource={resource} id={id} />;
  if (page === "deliveries" && name !== undefined) return <DeliveryPage id={name} />;
  const Found = PAGES.get(page);
  if (Found) return <Found />;
  return (
    <Page title="Not found">
      <Card>
        <Empty title="There is no such page">
          The spec may have changed. <a href={linkTo([])}>Go to the overview.</a>
        </Empty>
      </Card>
    </Page>
  );
}

function Mistakes({ problem: { message, diagnostics } }: { problem: SpecProblem }): VNode {
  return (
    <section class="alert mistakes" role="alert">
      <strong>The saved spec does not run. The last good one is still serving.</strong>
      {diagnostics.length === 0 && <pre>{message}</pre>}
      {diagnostics.map(({ file, line, column, message: text, hint, frame }) => (
        <div>
          <p>
            {text} {hint}{" "}
            <code>
              {file}:{line}:{column}
            </code>
          </p>
          <pre>{frame}</pre>
        </div>
      ))}
    </section>
  );
}

function SignIn(): VNode {
  return (
    <main class="gate">
      <Form class="card" onSubmit={(data) => setToken(textOf(data, "token").replace(/[^!-~]/g, "?"))}>
        <div class="brand">
          <h1>Console</h1>
        </div>
        <label class="field">
          Token
          <input name="token" type="password" autocomplete="off" autofocus />
        </label>
        <p class="muted">
          Under <code>serve</code>, it is <code>NINEFOLD_CONSOLE_TOKEN</code>. Under <code>dev</code>, it is
          the sandbox token that was printed.
        </p>
        {hasToken() && (
          <p class="violation" role="alert">
            That token was not accepted.
          </p>
        )}
        <button class="primary">Sign in</button>
      </Form>
    </main>
  );
}

function App(): VNode {
  const place = usePlace();
  const { data: status, problem } = useData<Status>(apiUrl("status"));
  const { data: spec } = useData<SpecView>("/_console/api/spec", false);
  const { data: counts } = useData<Counts>(status && apiUrl("counts"));
  const main = useRef<HTMLElement>(null);
  // The last one stays while another tenant's is on its way, so that the sidebar keeps the focus.
  const last = useRef<Session | undefined>(undefined);
  const view = JSON.stringify(place.path);
  const revision = status?.sandbox?.revision;
  const reachable = problem === undefined;
  if (status) setPace(status.sandbox !== undefined);
  useEffect(refresh, [revision, reachable]);
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [view]);
  if (problem?.code === "unauthenticated") return <SignIn />;
  const session =
    status && spec ? { spec, status, counts, place } : last.current && { ...last.current, counts, place };
  last.current = session;
  if (session === undefined)
    return (
      <main class="gate">
        <Alert problem={problem} />
      </main>
    );
  const mistakes = session.status.sandbox?.problem;
  return (
    <SessionContext.Provider value={session}>
      <button class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar />
      <main ref={main} tabIndex={-1}>
        <Alert problem={problem} />
        {mistakes && <Mistakes problem={mistakes} />}
        <Content key={view + place.tenant} />
      </main>
    </SessionContext.Provider>
  );
}

applyTheme();
render(<App />, document.body.appendChild(Object.assign(document.createElement("div"), { id: "app" })));
