import type { ComponentChildren, VNode } from "preact";
import { PAGE, type Listed } from "../../types.js";
import type { Loaded } from "../api.js";
import { linkWith } from "../place.js";
import { useSession } from "../session.js";
import { Await, Empty } from "./basics.js";

export interface Column<T> {
  /** Empty for a column of buttons. */
  readonly name: string;
  readonly cell: (row: T) => ComponentChildren;
  /** In place of the name. */
  readonly head?: VNode;
  readonly sorted?: "ascending" | "descending";
  /** `whole` wraps, and `number` stands at the right. Others are cut short. */
  readonly kind?: "whole" | "number";
}

interface Rows<T> {
  readonly columns: readonly (Column<T> | false | undefined)[];
  readonly keyOf?: (row: T) => string;
}

/** At a phone's width, each row is a block, and each cell shows its `data-name`. The first is its title, unless it is `untitled`. */
export function Table<T>({
  columns,
  rows,
  keyOf,
  look,
}: Rows<T> & { rows: readonly T[]; look?: "terse" | "untitled" }): VNode {
  const shown = columns.flatMap((column) => column || []);
  return (
    <div class="scroll" tabIndex={0}>
      <table class={look}>
        <thead>
          <tr>
            {shown.map(({ name, head, sorted, kind }) => (
              <th key={name} scope="col" class={kind} aria-sort={sorted}>
                {head ?? (name || <span class="unseen">Actions</span>)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <tr key={keyOf?.(row) ?? at}>
              {shown.map(({ name, cell, kind }) => (
                <td key={name} class={name === "" ? "end" : kind} data-name={name}>
                  <div>{cell(row)}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function usePage(): number {
  return Number(useSession().place.query.get("page") ?? 1);
}

/** Both links keep their places, whether or not they lead anywhere. */
function Pager({ shown, hasMore, total }: { shown: number; hasMore: boolean; total?: number }): VNode | null {
  const page = usePage();
  if (page === 1 && !hasMore) return null;
  const [first, last] = [(page - 1) * PAGE + 1, (page - 1) * PAGE + shown].map((at) =>
    at.toLocaleString("en"),
  );
  const step = (name: string, to: number, leads: boolean): VNode => (
    <a class="button" href={linkWith({ page: String(leads ? to : page) })} aria-disabled={!leads}>
      {name}
    </a>
  );
  return (
    <nav class="pager" aria-label="Pages">
      <span class="muted">
        {first}–{last}
        {total !== undefined && ` of ${total.toLocaleString("en")}`}
      </span>
      {step("Previous", page - 1, page > 1)}
      {step("Next", page + 1, hasMore)}
    </nav>
  );
}

interface PagesProps<T> {
  readonly loaded: Loaded<Listed<T>>;
  /** For a list that is empty although nothing narrows it. */
  readonly none: VNode;
  readonly isNarrowed?: boolean;
  readonly total?: number;
  readonly children: (rows: readonly T[]) => VNode;
}

/** The page of a list that the URL names, or why it has nothing. */
export function Pages<T>({ loaded, none, isNarrowed, total, children }: PagesProps<T>): VNode {
  const page = usePage();
  const nothing =
    page > 1 ? (
      <Empty title={`There is no page ${page}`}>
        The list ends before it. <a href={linkWith({})}>Go to the first page.</a>
      </Empty>
    ) : isNarrowed ? (
      <Empty title="Nothing matches">Change the search, or remove a filter.</Empty>
    ) : (
      none
    );
  return (
    <Await loaded={loaded}>
      {({ data, hasMore }) =>
        data.length === 0 ? (
          nothing
        ) : (
          <>
            {children(data)}
            <Pager shown={data.length} hasMore={hasMore} total={total} />
          </>
        )
      }
    </Await>
  );
}
