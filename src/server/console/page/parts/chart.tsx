// One value of a report as bars: upright along a time, and otherwise lying. Further groups are series.
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { FieldView } from "../../types.js";
import type { JsonObject } from "../../../../core/model/json.js";
import { RecordName, toText } from "./values.js";

const MOST_PLACES = 36;
/** As many as there are colours. */
const MOST_SERIES = 6;

const BRIEF = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

function nameGroup({ name, type }: FieldView, row: JsonObject): ComponentChildren {
  const text = toText(row[name]);
  if (text === "") return "not set";
  if (type.to !== undefined) return <RecordName resource={type.to} id={text} />;
  return type.control === "time" ? text.slice(5, 16).replace("T", " ") : text;
}

/** The first row of each different combination of these groups. */
function listDistinct(rows: readonly JsonObject[], keyOf: (row: JsonObject) => string): JsonObject[] {
  return [...new Map(rows.map((row) => [keyOf(row), row])).values()];
}

interface Props {
  readonly groups: readonly [FieldView, ...FieldView[]];
  readonly value: FieldView;
  readonly rows: readonly JsonObject[];
}

export function Chart({ groups: [along, ...others], value, rows }: Props): VNode {
  const isUpright = along.type.control === "date" || along.type.control === "time";
  const placeOf = (row: JsonObject): string => JSON.stringify(row[along.name]);
  const seriesOf = (row: JsonObject): string => JSON.stringify(others.map(({ name }) => row[name]));
  const amountOf = (row: JsonObject | undefined): number => Number(row?.[value.name] ?? 0);
  const ranked = rows.toSorted((a, b) => amountOf(b) - amountOf(a));
  const [allPlaces, allSeries] = [
    listDistinct(isUpright ? rows : ranked, placeOf),
    listDistinct(ranked, seriesOf),
  ];
  const places = isUpright ? allPlaces.slice(-MOST_PLACES) : allPlaces.slice(0, MOST_PLACES);
  const series = allSeries.slice(0, MOST_SERIES);
  const cells = new Map(rows.map((row) => [placeOf(row) + seriesOf(row), row]));
  const bars = places.map((place) => series.map((one) => cells.get(placeOf(place) + seriesOf(one))));
  const amounts = bars.flat().map(amountOf);
  const low = Math.min(0, ...amounts);
  const share = (amount: number): string => `${(100 * amount) / (Math.max(0, ...amounts) - low || 1)}%`;
  const isCut = places.length < allPlaces.length || series.length < allSeries.length;
  const plot = useRef<HTMLDivElement>(null);
  const [isWide, setWide] = useState(false);
  useLayoutEffect(() => {
    const element = plot.current;
    if (element === null || !isUpright) return undefined;
    const observer = new ResizeObserver(() => setWide(element.scrollWidth > element.clientWidth + 1));
    observer.observe(element);
    return () => observer.disconnect();
  }, [isUpright, places.length, series.length]);
  return (
    <div class="chart">
      {others.length > 0 && (
        <ul class="legend">
          {series.map((row, at) => (
            <li class={`series-${at}`}>{others.map((group) => [nameGroup(group, row), " "])}</li>
          ))}
        </ul>
      )}
      <div
        class={isUpright ? "plot upright" : "plot"}
        ref={plot}
        role="img"
        tabIndex={0}
        aria-label={`${value.name} by ${along.name}. The table has the figures.`}
      >
        {places.map((place, at) => (
          <div key={placeOf(place)}>
            <span class="line">{nameGroup(along, place)}</span>
            <div class="bars">
              {bars[at]?.map((row, index) => (
                <div>
                  {row && (
                    <div
                      class={`bar series-${index}`}
                      title={toText(row[value.name])}
                      style={{
                        "--from": share(Math.min(0, amountOf(row)) - low),
                        "--size": share(Math.abs(amountOf(row))),
                      }}
                    >
                      <small>{BRIEF.format(amountOf(row))}</small>
                    </div>
                  )}
                </div>
              ))}
            </div>
          </div>
        ))}
      </div>
      {isWide && <small>Scroll sideways to see all {places.length} periods.</small>}
      {isCut && (
        <small>
          The chart has only the {isUpright ? "latest periods and the " : ""}largest groups. The table has
          all.
        </small>
      )}
    </div>
  );
}
