// What stands around every page: the menu with the tenant, and the bar with the search.
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Listed, TenantView } from "../types.js";
import { apiUrl, ask, hasToken, setToken, useData } from "./api.js";
import { Badge, Form, textOf } from "./parts/basics.js";
import { useSearchText } from "./parts/filters.js";
import { Picker } from "./parts/picker.js";
import { formatSpan } from "./parts/values.js";
import { go, linkTo } from "./place.js";
import { listOwnResources, titleOf, titleOfReport, toTitle, useSession } from "./session.js";

const THEME = "ninefold.theme";
const OF_PEOPLE = ["$member", "$invitation", "$key"];

export function applyTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "system";
}

function TenantPicker(): VNode {
  const { place, status } = useSession();
  const { path, query, tenant } = place;
  const isUnchosen = !query.has("tenant") && status.tenant === undefined;
  const first = useData<Listed<TenantView>>(isUnchosen ? apiUrl("tenants") : undefined, "once").data?.data[0];
  useEffect(() => {
    if (first !== undefined) location.replace(linkTo(path, { tenant: first.id }));
  }, [first, path]);
  // A record belongs to one tenant, so the switch goes to its list.
  const kept = path[0] === "reports" ? path : path.slice(0, path[0] === "records" ? 2 : 1);
  return (
    <div class="tenants">
      <label for="tenant">Tenant</label>
      <Picker<TenantView>
        input={{ id: "tenant", placeholder: "Type a name or an id" }}
        shown={status.tenant?.id === tenant ? status.tenant.name : tenant}
        urlOf={(q) => apiUrl("tenants", { q })}
        option={({ id, name, status: state }) => [
          name,
          " ",
          <span class="detail">{state === "active" ? id !== name && id : state}</span>,
        ]}
        isExact={({ id, name }, text) => id === text || name === text}
        onPick={({ id }) => go(linkTo(kept, { tenant: id }))}
      />
    </div>
  );
}

function Item({
  path,
  label,
  note,
}: {
  path: readonly string[];
  label: string;
  note?: number | string;
}): VNode {
  const here = useSession().place.path;
  const current = path.length === 0 ? here.length === 0 : path.every((step, at) => here[at] === step);
  return (
    <a href={linkTo(path)} aria-current={current && "page"}>
      <span>{label}</span>
      <small aria-hidden data-note={note?.toLocaleString("en")} />
    </a>
  );
}

function Menu(): VNode {
  const { spec, status, counts } = useSession();
  const lists = (names: readonly (string | undefined)[]): VNode[] =>
    spec.resources
      .filter(({ name }) => names.includes(name))
      .map((one) => (
        <Item
          key={one.name}
          path={["records", one.name]}
          label={titleOf(one)}
          note={counts?.[one.name]?.total}
        />
      ));
  const own = listOwnResources(spec);
  const reports = own.flatMap((one) =>
    one.reports.map(({ name }) => (
      <Item path={["reports", one.name, name]} label={titleOfReport(one, name)} />
    )),
  );
  const people = lists(OF_PEOPLE);
  return (
    <nav aria-label="Console">
      <Item path={[]} label="Overview" />
      <h2>Records</h2>
      {lists(own.map(({ name }) => name))}
      {spec.actions.length + spec.schedules.length > 0 && <Item path={["actions"]} label="Actions" />}
      {reports.length > 0 && <h2>Reports</h2>}
      {reports}
      <h2>Activity</h2>
      <Item path={["events"]} label="Events" />
      {lists(["$webhook"])}
      <Item path={["deliveries"]} label="Deliveries" note={counts?.$delivery?.total} />
      <Item
        path={["parked"]}
        label="Parked work"
        note={counts?.$delivery?.states.status?.failed || undefined}
      />
      {status.sandbox && <Item path={["inbox"]} label="Inbox" />}
      <Item
        path={["clock"]}
        label="Clock"
        note={status.aheadMs >= 1000 ? `+${formatSpan(status.aheadMs)}` : undefined}
      />
      <h2>Access</h2>
      {people}
      <Item path={["keys"]} label="Keys" />
      <h2>Service</h2>
      <Item path={["tenants"]} label="Tenants" />
      {spec.hasAccounts && <Item path={["people"]} label="People" />}
      <Item path={["states"]} label="States" />
      <Item path={["api"]} label="API" />
    </nav>
  );
}

/** Loading the page again drops all that it holds, such as forms that were not sent. */
async function signOut(): Promise<void> {
  await ask(apiUrl("sign-out"), {}).catch(() => undefined);
  setToken(undefined);
  location.reload();
}

export function Sidebar(): VNode {
  const { spec, status, place } = useSession();
  const [isOpen, setOpen] = useState(false);
  useEffect(() => setOpen(false), [place]);
  const chooseTheme = (theme: string): void => {
    localStorage.setItem(THEME, theme);
    applyTheme();
  };
  return (
    <aside class={isOpen ? "open" : undefined}>
      <div class="brand">
        <strong>
          {spec.name} <small class="here">{status.tenant?.name ?? place.tenant}</small>
        </strong>
        <Badge tone={status.sandbox ? "plain" : "warn"}>{status.sandbox ? "sandbox" : "production"}</Badge>
        <button class="opener repeats" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          Menu
        </button>
      </div>
      <TenantPicker />
      <Menu />
      <div class="row">
        <select
          aria-label="Theme"
          title="Theme"
          class="grow"
          value={document.documentElement.dataset.theme}
          onInput={(event) => chooseTheme(event.currentTarget.value)}
        >
          {["system", "light", "dark"].map((theme) => (
            <option value={theme}>
              {toTitle(theme)}
              {hasToken() ? "" : " theme"}
            </option>
          ))}
        </select>
        {hasToken() && <button onClick={() => void signOut()}>Sign out</button>}
      </div>
    </aside>
  );
}

export function TopBar(): VNode {
  const { status, place, isLive } = useSession();
  const { visitor, tenant } = status;
  const box = useSearchText((place.path[0] === "search" && place.query.get("q")) || "");
  useEffect(() => {
    const jump = (event: KeyboardEvent): void => {
      const isTyping =
        event.target instanceof Element && event.target.closest("input, textarea, select, dialog") !== null;
      if (event.key !== "/" || isTyping) return;
      event.preventDefault();
      box.current?.select();
    };
    addEventListener("keydown", jump);
    return () => removeEventListener("keydown", jump);
  }, []);
  return (
    <header class="top">
      <search>
        <Form onSubmit={(data) => go(linkTo(["search"], { q: textOf(data, "q") }))}>
          <input
            ref={box}
            name="q"
            type="search"
            aria-label="Search"
            aria-keyshortcuts="/"
            placeholder="Search records, ids and request ids"
          />
        </Form>
      </search>
      <div class="row" role="status">
        {!isLive && <Badge tone="bad">The server does not answer</Badge>}
        {tenant?.status === "suspended" && <Badge tone="warn">suspended tenant</Badge>}
        {tenant === undefined && <Badge tone="warn">This tenant does not exist yet</Badge>}
        {visitor.readOnly && <Badge>read-only</Badge>}
        {visitor.operator !== undefined && <small>{visitor.operator}</small>}
      </div>
    </header>
  );
}
