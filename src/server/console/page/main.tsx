import { render, type VNode } from "preact";
import { useEffect, useErrorBoundary, useRef, useState } from "preact/hooks";
import type { Counts, SpecProblem, SpecView, Status } from "../types.js";
import { apiUrl, refresh, setPace, useData } from "./api.js";
import { guardHands } from "./hands.js";
import { Actions } from "./pages/actions.js";
import { Clock } from "./pages/clock.js";
import { Deliveries, DeliveryPage } from "./pages/deliveries.js";
import { EventPage, Events } from "./pages/events.js";
import { Inbox } from "./pages/inbox.js";
import { Keys } from "./pages/keys.js";
import { Overview, States } from "./pages/overview.js";
import { Parked } from "./pages/parked.js";
import { RecordPage } from "./pages/record.js";
import { Records } from "./pages/records.js";
import { Reference } from "./pages/reference.js";
import { Report } from "./pages/report.js";
import { Search } from "./pages/search.js";
import { People, Tenants } from "./pages/tenants.js";
import { Alert, Card, Empty, Page } from "./parts/basics.js";
import { Overlays } from "./parts/dialog.js";
import { DEFAULT_TENANT, linkTo, usePlace } from "./place.js";
import { findResource, SessionContext, useSession, type Session } from "./session.js";
import { applyTheme, Sidebar, TopBar } from "./sidebar.js";
import { SignIn } from "./sign-in.js";

const PAGES = new Map([
  ["", Overview],
  ["search", Search],
  ["actions", Actions],
  ["events", Events],
  ["deliveries", Deliveries],
  ["parked", Parked],
  ["inbox", Inbox],
  ["clock", Clock],
  ["keys", Keys],
  ["tenants", Tenants],
  ["people", People],
  ["states", States],
  ["api", Reference],
]);

function Content(): VNode {
  const { spec, place } = useSession();
  const [error] = useErrorBoundary() as unknown[];
  if (error instanceof Error)
    return <Alert problem={{ code: "console", detail: `This page could not be drawn: ${error.message}` }} />;
  const [page = "", name, id] = place.path;
  const resource = findResource(spec, name);
  const report = resource?.reports.find((one) => one.name === id);
  if (page === "reports" && resource && report) return <Report resource={resource} report={report} />;
  if (page === "events" && name !== undefined) return <EventPage id={name} />;
  if (page === "records" && resource)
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

function Dropped(): VNode | null {
  const [isSeen, setSeen] = useState(false);
  return isSeen ? null : (
    <p class="alert warn row" role="alert">
      <span class="grow">The sandbox's data did not fit the saved spec, and was dropped.</span>
      <button class="small" onClick={() => setSeen(true)}>
        Dismiss
      </button>
    </p>
  );
}

const PAGES_OF_COUNTS = new Set(["", "states", "parked"]);
const CHEAP_MS = 25;

/** Each page reads them again. Where that is costly, only those do that are about them. */
function useCounts(url: string | undefined, path: readonly string[]): Counts | undefined {
  const last = useRef({ view: "", occasion: 0, cost: 0 }).current;
  const view = JSON.stringify(path);
  if (view !== last.view && (last.cost < CHEAP_MS || PAGES_OF_COUNTS.has(path[0] ?? ""))) last.occasion++;
  const { data, isStale, cost } = useData<Counts>(url, "live", last.occasion);
  Object.assign(last, { view, cost: cost ?? last.cost });
  return isStale ? undefined : data;
}

function App(): VNode {
  const place = usePlace();
  const { data: status, problem } = useData<Status>(apiUrl("status"));
  const { data: spec } = useData<SpecView>(status && "/_console/api/spec", "once");
  const main = useRef<HTMLElement>(null);
  // The last one stays while the server is away, so that an open form does.
  const last = useRef<Pick<Session, "spec" | "status"> | undefined>(undefined);
  const view = JSON.stringify(place.path);
  const counts = useCounts(status && apiUrl("counts"), place.path);
  const isLive = problem === undefined;
  if (status) setPace(status.sandbox !== undefined);
  const seen = useRef<string | undefined>(undefined);
  const mark = status && `${status.sandbox?.revision} ${isLive}`;
  useEffect(() => {
    if (seen.current !== undefined && mark !== seen.current && isLive) refresh();
    seen.current = mark ?? seen.current;
  }, [mark, isLive]);
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [view]);
  if (problem?.code === "unauthenticated" || problem?.code === "rate_limited")
    return <SignIn problem={problem} />;
  if (status && spec) last.current = { spec, status };
  if (last.current === undefined || problem?.code === "malformed_request")
    return (
      <main class="gate">
        <Alert problem={problem} />
        {problem?.code === "malformed_request" && (
          <a href={linkTo(["tenants"], { tenant: DEFAULT_TENANT })}>Choose a tenant</a>
        )}
      </main>
    );
  const { problem: mistakes, droppedAt } = last.current.status.sandbox ?? {};
  return (
    <SessionContext.Provider value={{ ...last.current, counts, place, isLive }}>
      <button class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar />
      <div class="desk">
        <TopBar />
        <main ref={main} tabIndex={-1}>
          {mistakes && <Mistakes problem={mistakes} />}
          {droppedAt !== undefined && <Dropped key={droppedAt} />}
          <Content key={view + place.tenant} />
          <Overlays />
        </main>
      </div>
    </SessionContext.Provider>
  );
}

applyTheme();
guardHands();
render(<App />, document.body.appendChild(Object.assign(document.createElement("div"), { id: "app" })));
