import type { Value } from "../../model/value.js";

/** A field type in a table. */
export interface ColumnForm<V extends Value = Value> {
  readonly type: "text" | "integer" | "real";
  /** The most bytes that it takes in an index. Absent for text of any length. */
  readonly longest?: number;
  /** By default, a value is its cell. */
  encode?(this: void, value: V): string | number | null;
  decode?(this: void, cell: string | number | null): V;
  /** Where cells do not sort as their values do: text that does, for a second column. */
  orderKey?(this: void, value: V): string;
  /** What a cell of the right column type must be, if the service could not read it back. */
  findProblem?(cell: string | number): string | undefined;
}

/** A column of JSON text. `shape` follows "must be". */
export function jsonColumn<V extends Value>(shape: string, fits: (value: unknown) => boolean): ColumnForm<V> {
  const decode = (cell: string | number | null): V => JSON.parse(cell as string) as V;
  return {
    type: "text",
    encode: (value) => JSON.stringify(value),
    decode,
    findProblem(cell) {
      try {
        return fits(decode(cell)) ? undefined : shape;
      } catch {
        return shape;
      }
    },
  };
}
