import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { hasToken, post, setToken, useAction, useData } from "./api.js";
import { Alert, Badge, Buttons, Dialog, Form, textOf } from "./parts/basics.js";
import { formatSpan } from "./parts/values.js";
import { go, linkTo } from "./place.js";
import { findResource, listOwnResources, toTitle, useSession } from "./session.js";

const THEME = "ninefold.theme";
const OF_PEOPLE = { $member: "Members", $invitation: "Invitations", $key: "Own keys" };

export function applyTheme(): void {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "system";
}

function Tenants(): VNode {
  const { place, status } = useSession();
  const known = useData<{ data: string[] }>("/_console/api/tenants", status.sandbox !== undefined).data?.data;
  const [asking, setAsking] = useState(false);
  const { run, problem } = useAction();
  // A record belongs to one tenant, so the switch goes to its list.
  const linkIn = (tenant: string): string =>
    linkTo(place.path.slice(0, place.path[0] === "records" ? 2 : 1), { tenant });
  const enter = (tenant: string): void => {
    setAsking(false);
    if (tenant !== "") go(linkIn(tenant));
  };
  useEffect(() => {
    if (known?.[0] !== undefined && !place.query.has("tenant") && !known.includes(place.tenant))
      location.replace(linkTo(place.path, { tenant: known[0] }));
  }, [known, place]);
  return (
    <div class="tenants">
      <label for="tenant">Tenant</label>
      <div class="row">
        <select
          id="tenant"
          class="grow"
          value={place.tenant}
          onInput={(event) => enter(event.currentTarget.value)}
        >
          {[...new Set([...(known ?? []), place.tenant])].map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <button aria-label="Another tenant" title="Another tenant" onClick={() => setAsking(true)}>
          +
        </button>
      </div>
      {asking && (
        <Dialog title="Another tenant" onClose={() => setAsking(false)}>
          <Form onSubmit={(data) => enter(textOf(data, "name"))}>
            <label class="field">
              Name
              <input name="name" autocomplete="off" />
            </label>
            <p class="muted">A tenant exists once it has a key or a record.</p>
            {status.sandbox && (
              <button
                type="button"
                onClick={() =>
                  run(async () => enter((await post<{ tenant: string }>("/_sandbox/tenants", {})).tenant))
                }
              >
                Make a fresh one, with its own clock
              </button>
            )}
            <Alert problem={problem} />
            <Buttons label="Open" onCancel={() => setAsking(false)} />
          </Form>
        </Dialog>
      )}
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
      <small aria-hidden>{note?.toLocaleString("en")}</small>
    </a>
  );
}

export function Sidebar(): VNode {
  const { spec, status, counts } = useSession();
  const hooks = findResource(spec, spec.subscriptions?.resource);
  const people = Object.entries(OF_PEOPLE).filter(([name]) => findResource(spec, name) !== undefined);
  const chooseTheme = (theme: string): void => {
    localStorage.setItem(THEME, theme);
    applyTheme();
  };
  return (
    <aside>
      <div class="brand">
        <strong>{spec.name}</strong>
        <Badge tone={status.sandbox ? "plain" : "warn"}>{status.sandbox ? "sandbox" : "production"}</Badge>
      </div>
      <Tenants />
      <nav aria-label="Console">
        <Item path={[]} label="Overview" />
        <Item path={["states"]} label="States" />
        <Item path={["api"]} label="API" />
        <h2>Records</h2>
        {listOwnResources(spec).map(({ name }) => (
          <Item key={name} path={["records", name]} label={toTitle(name)} note={counts?.[name]?.total} />
        ))}
        {people.length > 0 && <h2>People</h2>}
        {people.map(([name, label]) => (
          <Item key={name} path={["records", name]} label={label} note={counts?.[name]?.total} />
        ))}
        <h2>Activity</h2>
        <Item path={["events"]} label="Events" />
        {hooks?.builtIn && (
          <Item path={["records", hooks.name]} label="Webhooks" note={counts?.[hooks.name]?.total} />
        )}
        <Item path={["deliveries"]} label="Deliveries" note={counts?.$delivery?.total} />
        <Item path={["parked"]} label="Parked work" />
        <h2>Controls</h2>
        <Item path={["keys"]} label="Keys" />
        <Item
          path={["clock"]}
          label="Clock"
          note={status.aheadMs >= 1000 ? `+${formatSpan(status.aheadMs)}` : undefined}
        />
      </nav>
      <div class="row">
        <select
          aria-label="Theme"
          class="grow"
          value={document.documentElement.dataset.theme}
          onInput={(event) => chooseTheme(event.currentTarget.value)}
        >
          {["system", "light", "dark"].map((theme) => (
            <option value={theme}>{toTitle(theme)} theme</option>
          ))}
        </select>
        {hasToken() && <button onClick={() => setToken(undefined)}>Sign out</button>}
      </div>
    </aside>
  );
}
