// Finds the copies of a record's personal values once it is erased or deleted: in that commit as far as there is
// room, and then by a timer.
import { MEMBER } from "../../core/model/accounts.js";
import { DELIVERY_RESOURCE } from "../../core/model/events.js";
import { SUBJECT_FIELD, TIME_FIELD } from "../../core/model/history.js";
import { mustGet } from "../../core/model/model.js";
import { toMention } from "../../core/model/personal.js";
import { allOf, type Condition } from "../../core/model/query.js";
import { EVENT_RESOURCE, type Resource, type StoredRecord } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { findPage, UNMETERED, type Page } from "../../store/find.js";
import { listMentioning } from "../../store/mentions.js";
import { dropDelivery } from "../../store/outbox.js";
import { updateRecord } from "../../store/records.js";
import { eraseReplays } from "../../store/replays.js";
import { forgetClaims } from "../../store/subscribers.js";
import { choreOf, deleteTimer, listTimersOf, putTimer, SCRUB, type StoredTimer } from "../../store/timers.js";
import { scrubDelivery, scrubEntry, scrubEvent } from "./copies.js";
import type { Erased } from "./erased.js";
import type { Work } from "./work.js";

/** What one commit takes on, in rows. Each statement counts as some, and so does each 4 kB. */
const ROOM = { request: 2000, timer: 500, statement: 5, bytes: 4096 } as const;
const PAGE = { records: 100, bytes: 1024 * 1024 } as const;
/** While a delivery is pending, the waits double up to this. */
const LONGEST_WAIT_MS = 3_600_000;

interface Scrub extends Erased {
  /** Later copies are of later values. */
  readonly until: number;
  /** How far it has come in the history. */
  after: number;
}

class Scrubber {
  readonly #work: Work;
  #room: number;

  constructor(work: Work, room: number) {
    this.#work = work;
    this.#room = room;
  }

  /** Stores how far it has come. Tells whether that is the end. */
  async run(scrub: Scrub, timer?: StoredTimer): Promise<boolean> {
    const { sql, tenant, now } = this.#work;
    const waits = this.#room > 0 && (await this.#scrub(scrub));
    const isDone = !waits && this.#room > 0;
    const wait = this.#room > 0 ? Math.min(LONGEST_WAIT_MS, Math.max(1000, now - scrub.until)) : 0;
    const key = choreOf(SCRUB, tenant, scrub.resource.name, scrub.id);
    if (!isDone)
      await putTimer(sql, {
        ...key,
        due: scrub.until,
        runAt: now + wait,
        attempts: 0,
        doneUntil: scrub.after,
      });
    else if (timer !== undefined) await deleteTimer(sql, timer);
    return isDone;
  }

  /** Tells whether something waits for a delivery. Events come first, as they are what may leave the service. */
  async #scrub(scrub: Scrub): Promise<boolean> {
    const { sql, tenant, model } = this.#work;
    const { resource, id } = scrub;
    const log = model.resources.get(EVENT_RESOURCE);
    const waits = log !== undefined && (await this.#scrubEvents(log, scrub));
    // The mails of accounts name their account or invitation in place of an event.
    const isAwaited =
      log !== undefined &&
      resource.builtIn === true &&
      (await this.#scrubDeliveries(scrub, [{ id }], scrub.patient));
    if (resource.history !== undefined)
      await this.#scrubHistory(mustGet(model.resources, resource.history), scrub);
    if (this.#room > 0)
      this.#room -=
        ROOM.statement + (await eraseReplays(sql, tenant, toMention(resource.name, id), this.#room));
    if (resource.name === MEMBER) await forgetClaims(sql, tenant, id as string);
    // A failed timer's error may quote a value.
    for (const timer of scrub.patient ? [] : await listTimersOf(sql, tenant, resource.name, String(id)))
      if (timer.error !== undefined) await putTimer(sql, { ...timer, error: "erased" });
    return waits || isAwaited;
  }

  async #scrubEvents(log: Resource, scrub: Scrub): Promise<boolean> {
    const { sql, tenant, model } = this.#work;
    const all = { tenant, mention: toMention(scrub.resource.name, scrub.id), until: scrub.until };
    while (this.#room > 0) {
      const ids = await listMentioning(sql, log, { ...all, settled: scrub.patient }, PAGE.records);
      this.#room -= ROOM.statement;
      if (ids.length === 0) return scrub.patient && (await listMentioning(sql, log, all, 1)).length > 0;
      const { records } = await this.#read(log, { op: "in", field: "id", values: ids });
      await this.#scrubDeliveries(
        scrub,
        records.map(({ values }) => values),
        false,
      );
      for (const event of records) await this.#write(log, event, scrubEvent(model, scrub, event.values));
    }
    return false;
  }

  /** All of them, as nothing would find them again. Tells whether it has passed over one that is pending. */
  async #scrubDeliveries(scrub: Scrub, events: readonly Values[], patient: boolean): Promise<boolean> {
    const { sql, tenant, model, now } = this.#work;
    const log = mustGet(model.resources, DELIVERY_RESOURCE);
    const where = allOf([
      { op: "in", field: "event", values: events.map(({ id }) => id as Id) },
      { op: "set", field: "payload" },
    ]);
    let waits = false;
    for (let page: Page | undefined; page?.hasMore !== false;) {
      page = await this.#read(log, where, page?.records.at(-1));
      for (const delivery of page.records) {
        const isSpared = patient && delivery.values.status === "pending";
        const event = events.find(({ id }) => id === delivery.values.event);
        const changes = isSpared ? undefined : scrubDelivery(model, scrub, delivery.values, event, now);
        waits ||= isSpared;
        if (changes?.status !== undefined) await dropDelivery(sql, tenant, delivery.values.id as string);
        await this.#write(log, delivery, changes);
      }
    }
    return waits;
  }

  async #scrubHistory(history: Resource, scrub: Scrub): Promise<void> {
    for (let hasMore = true; hasMore && this.#room > 0;) {
      const after = { seq: scrub.after, values: { [TIME_FIELD]: 0 } };
      const page = await this.#read(history, { op: "eq", field: SUBJECT_FIELD, value: scrub.id }, after);
      for (const entry of page.records)
        if ((entry.values[TIME_FIELD] as number) <= scrub.until)
          await this.#write(history, entry, scrubEntry(scrub, entry.values));
      [hasMore, scrub.after] = [page.hasMore, page.records.at(-1)?.seq ?? scrub.after];
    }
  }

  async #read(
    resource: Resource,
    where: Condition,
    last?: Pick<StoredRecord, "seq" | "values">,
  ): Promise<Page> {
    const order = { field: resource.createdField, descending: false };
    const query = {
      where,
      order,
      after: last && { seq: last.seq, value: last.values[order.field] },
      limit: PAGE.records,
    };
    const page = await findPage({ ...this.#work, meter: UNMETERED }, resource, query, PAGE.bytes);
    this.#room -= ROOM.statement + page.records.length + Math.floor(page.bytes / ROOM.bytes);
    return page;
  }

  async #write(
    resource: Resource,
    { seq, revision, values }: StoredRecord,
    changes: Values | undefined,
  ): Promise<void> {
    if (changes === undefined) return;
    const next = { seq, revision: revision + 1, values: { ...values, ...changes } };
    await updateRecord(this.#work.sql, resource, this.#work.tenant, next, Object.keys(changes));
  }
}

/** At the end of a commit, so that its own events and replies are among them. `until` is the present. */
export async function scrubErased(work: Work, until: number): Promise<void> {
  const scrubber = new Scrubber(work, work.tries.batch === undefined ? ROOM.request : ROOM.timer);
  for (const subject of work.erased.values()) {
    await scrubber.run({ ...subject, until, after: 0 });
    await work.meter.breathe();
  }
}

/** Tells whether it has ended. */
export async function scrubSome(
  work: Work,
  resource: Resource,
  id: Id,
  timer: StoredTimer,
): Promise<boolean> {
  const patient = (await work.records.getAsStored(resource, id)) === undefined;
  const scrub = { resource, id, patient, until: timer.due, after: timer.doneUntil ?? 0 };
  return await new Scrubber(work, ROOM.timer).run(scrub, timer);
}
