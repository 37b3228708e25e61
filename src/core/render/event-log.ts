import { SpecFault } from "../model/errors.js";
import type { Json } from "../model/json.js";
import type { Observer } from "../model/observation.js";
import type { Values } from "../model/value.js";
import { eventTypeIn } from "../model/versions.js";
import { formatTime } from "../values/time.js";
import { eventVariables, renderEvent } from "./event.js";
import type { View } from "./record.js";

/**
 * An event among others, in a list or stream. One whose template fails must not keep its readers from
 * those behind it, so it shows only which event it is. Run it in `resolve`.
 */
export function renderLogged(view: View, stored: Values, observe: Observer): Json {
  try {
    return renderEvent(view, eventVariables(view, stored));
  } catch (error) {
    if (!(error instanceof SpecFault)) throw error;
    const id = stored.id as string;
    observe({ kind: "fault", during: `event ${id}`, error });
    return {
      id,
      type: eventTypeIn(view.model.versions, view.version, stored.type as string),
      timestamp: formatTime(stored.created_at as number, view.writing.time),
      error: "internal",
    };
  }
}
