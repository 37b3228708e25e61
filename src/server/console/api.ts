// The routes under /_console/api/. Which table has a route decides who may use it, and whether it is logged.
import { z } from "zod";
import { DIRECTORY } from "../../core/model/accounts.js";
import { DELIVERY_RESOURCE } from "../../core/model/events.js";
import { presentKey } from "../../runtime/auth/credentials.js";
import type { WireReply } from "../http/message.js";
import { findResource, isAmong, parse, readOffset, readSome, text, type Call } from "./call.js";
import { listDeliveries, readDelivery } from "./deliveries.js";
import { listEvents, readEvent, readHistory } from "./events.js";
import { createKey, listKeys, revokeKey } from "./keys.js";
import { readLabels } from "./labels.js";
import { countAll, countRecords, exportRecords, listRecords, readRecord } from "./records.js";
import { listReceivers, readProgress, recover, retry } from "./recovery.js";
import { exportReport, readReport } from "./reports.js";
import { listRefused } from "./refused.js";
import { runOperation } from "./run.js";
import { readSought, trace } from "./search.js";
import { describeSpec } from "./spec.js";
import { findTenant, listPeople, listTenants, moveTenant } from "./tenants.js";
import { listTenantTimers, retryTimer } from "./timers.js";
import { PAGE, MOST_LABELS, type Caught, type Listed, type Status } from "./types.js";
import { linkFile } from "./uploads.js";
import { showTime } from "./values.js";

type Routes<T = object> = Readonly<Record<string, (call: Call) => T | Promise<T>>>;

const BODIES = {
  labels: z.strictObject({ refs: z.array(z.tuple([text, text])).max(MOST_LABELS) }),
  link: z.strictObject({ resource: text, id: text, field: text, index: z.int().min(0) }),
  timer: z.strictObject({ resource: text, record: text, transition: text }),
};

async function readStatus(call: Call): Promise<Status> {
  const { engine, sandbox, tenant, visitor, droppedAt } = call;
  const now = engine.clock.now(tenant);
  const ownsTenant = sandbox?.tenants.has(tenant) === true;
  return {
    now: showTime(now),
    aheadMs: Math.max(0, now - Date.now()),
    visitor,
    refused: listRefused(call),
    home: call.actor.operator && engine.model.auth.operator?.tenant,
    tenant: await findTenant(engine, tenant),
    sandbox: sandbox && {
      revision: sandbox.revision,
      problem: sandbox.problem,
      droppedAt,
      ownsTenant,
      inbox: sandbox.inbox.urlOf(tenant),
      key: tenant === sandbox.key.tenant ? presentKey(engine.model.auth, sandbox.key) : undefined,
    },
  };
}

/** Newest first. The mails of accounts are in no tenant, so each has them. */
async function listInbox(call: Call): Promise<Listed<Caught>> {
  const { engine, sandbox, tenant, query } = call;
  const kind = query.get("kind");
  const all = [tenant, DIRECTORY]
    .flatMap((owner) => sandbox?.inbox.list(owner) ?? [])
    .filter((message) => kind === null || message.kind === kind)
    .toSorted((a, b) => b.seq - a.seq)
    .slice(readOffset(query));
  const shown = all.slice(0, PAGE);
  const ids = shown.flatMap((message) => (message.kind === "webhook" ? message.delivery : []));
  const log = engine.model.resources.get(DELIVERY_RESOURCE);
  const deliveries = log && ids.length > 0 ? await readSome(call, log, isAmong("id", ids), ids.length) : [];
  const types = new Map(deliveries.map(({ id, type }) => [id, type as string]));
  const data = shown.map((one) => (one.kind === "webhook" ? { ...one, type: types.get(one.delivery) } : one));
  return { data, hasMore: all.length > PAGE };
}

export const READS: Routes = {
  "GET status": readStatus,
  "GET spec": ({ engine }) => describeSpec(engine.model),
  "GET tenants": listTenants,
  "GET people": listPeople,
  "GET counts": countAll,
  "GET count": countRecords,
  "GET records": listRecords,
  "GET record": (call) =>
    readRecord(call, findResource(call.engine.model, call.query.get("resource")), call.query.get("id") ?? ""),
  "GET history": readHistory,
  "GET report": readReport,
  "GET trace": async (call) => ({ data: await trace(call, readSought(call.query)) }),
  "GET events": listEvents,
  "GET event": readEvent,
  "GET deliveries": listDeliveries,
  "GET delivery": readDelivery,
  "GET receivers": listReceivers,
  "GET inbox": listInbox,
  "GET keys": listKeys,
  "GET timers": async ({ engine, tenant, query }) => {
    const timers = await listTenantTimers(engine, tenant, query.has("parked"), PAGE + 1);
    return { data: timers.slice(0, PAGE), hasMore: timers.length > PAGE };
  },
  "POST labels": async (call) => ({ data: await readLabels(call, parse(BODIES.labels, call.body).refs) }),
  "POST progress": readProgress,
};

/** Reads that take data out of the console. */
export const DOWNLOADS: Routes<WireReply | { readonly id: string; readonly link: string }> = {
  "GET records.csv": exportRecords,
  "GET report.csv": exportReport,
  "POST link": async (call) => {
    const { resource, ...address } = parse(BODIES.link, call.body);
    return { id: address.id, link: await linkFile(call, findResource(call.engine.model, resource), address) };
  },
};

export const WRITES: Routes<{ readonly id?: string }> = {
  "POST run": runOperation,
  "POST recover": recover,
  "POST deliveries/retry": retry,
  "POST timers/retry": async ({ engine, tenant, body }) => {
    const key = parse(BODIES.timer, body);
    await retryTimer(engine, { ...key, tenant });
    return { id: key.record };
  },
  "POST keys": createKey,
  "POST keys/revoke": revokeKey,
  "POST tenants/move": moveTenant,
};
