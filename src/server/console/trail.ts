// Finds a record's events. No index leads to them, as every write would pay for it.
import type { Model } from "../../core/model/model.js";
import { isAction } from "../../core/model/operation-kinds.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { findPositionAt, listEventsHaving, type Stretch } from "../../store/event-log.js";
import { isAmong, readSome, type Desk } from "./call.js";

const MOST_EVENTS = 1000;
const SLACK_MS = 2000;
const WHOLE: Stretch = { first: 0, last: Number.MAX_SAFE_INTEGER };

/** An action has its events even where it changes nothing, so those may follow the record's last change. */
function emitsUnchanged({ events }: Model, { operations }: Resource): boolean {
  return [...operations.values()].some(
    (one) => isAction(one) && !one.transition && events.emittedBy.has(one.id),
  );
}

/**
 * Their ids, newest first. It reads the log from the record's creation to its last change. Where the events at the
 * two ends do not prove to be those of the creation and of that change, it reads on to that end of the log.
 */
export async function findEventsOf(desk: Desk, log: Resource, resource: Resource, id: Id): Promise<string[]> {
  const { engine, tenant, actor } = desk;
  const { model } = engine;
  const sql = engine.database.readerFor({ tenant, deadline: actor.deadline ?? Infinity });
  const member = `${JSON.stringify(resource.id.field)}:${JSON.stringify(id)}`;
  const read = (stretch: Stretch): Promise<string[]> =>
    listEventsHaving(sql, tenant, { ...stretch, resource: resource.name, member }, MOST_EVENTS);
  const load = async (event = ""): Promise<Values | undefined> =>
    (await readSome(desk, log, isAmong("id", [event]), 1)).find(
      ({ data }) => idOf(resource, data as Values) === id,
    );

  const [record] = await readSome(desk, resource, isAmong(resource.id.field, [id]), 1);
  if (record === undefined) return await read(WHOLE);
  const changed = emitsUnchanged(model, resource) ? undefined : resource.updatedField;
  const first = await findPositionAt(sql, tenant, (record[resource.createdField] as number) - SLACK_MS);
  const last =
    changed === undefined
      ? WHOLE.last
      : await findPositionAt(sql, tenant, (record[changed] as number) + SLACK_MS);
  const ids = await read({ first, last });
  const [newest, oldest] = [await load(ids[0]), await load(ids.at(-1))];
  const hasLast =
    changed === undefined || (newest?.data as Values | undefined)?.[changed] === record[changed];
  const hasFirst =
    ids.length === MOST_EVENTS || model.operations.get(oldest?.operation as string)?.does === "makes";
  const later = hasLast ? [] : await read({ ...WHOLE, first: last + 1 });
  const earlier = hasFirst ? [] : await read({ ...WHOLE, last: first - 1 });
  return [...later, ...ids, ...earlier].slice(0, MOST_EVENTS);
}
