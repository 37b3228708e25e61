// What each test of a condition tells an index. A clue may admit more rows than its test does, but never fewer.
import { mustGet } from "../../core/model/model.js";
import { allOf, anyOf, toKey, type Condition } from "../../core/model/query.js";
import { LONGEST_ID } from "../../core/model/resource.js";
import type { Value } from "../../core/model/value.js";
import { itemOf } from "../../core/model/walk.js";
import type { Cell, Dialect } from "../database.js";
import { headLengthOf } from "../indexes.js";
import { wordsOf, type Column, type ItemIndex, type Table } from "../layout.js";

export type Test = Exclude<Condition, boolean>;
export type Related = Extract<Test, { op: "related" }>;

export interface Limit {
  readonly operator: ">" | ">=" | "<" | "<=";
  readonly cell: Cell;
}

export type Clue = {
  readonly test: Test;
  readonly column: Column;
  /** Whether it admits only the rows that pass the test. */
  readonly exact: boolean;
} & (
  | { readonly kind: "values"; readonly cells: readonly Cell[] }
  | { readonly kind: "unset" }
  | { readonly kind: "range"; readonly limits: readonly Limit[] }
  | { readonly kind: "items"; readonly cells: readonly Cell[]; readonly index: ItemIndex }
  /** With `index`, the column is an array of refs. */
  | { readonly kind: "related"; readonly related: Related; readonly index?: ItemIndex }
  | { readonly kind: "words"; readonly terms: readonly string[] }
);

const LIMITS = { gt: ">", gte: ">=", lt: "<", lte: "<=" } as const;
const LAST_CODE_POINT = 0x10_ffff;

/** The rules for `get` and for `list` are often the same. */
function dropRepeats(tests: readonly Test[]): Test[] {
  const alike = tests.filter((test) => tests.some((other) => other !== test && other.op === test.op));
  const firsts = new Set(new Map(alike.toReversed().map((test) => [toKey(test), test])).values());
  return [...new Set(tests)].filter((test) => firsts.has(test) || !alike.includes(test));
}

/** Tests of one and the same related record become one. */
function joinRelated(tests: readonly Test[]): Test[] {
  const joined: Test[] = [];
  for (const test of tests) {
    const isSame = (other: Test): other is Related =>
      test.op === "related" &&
      other.op === "related" &&
      test.several !== true &&
      test.other === test.resource.id.field &&
      other.other === test.other &&
      other.own === test.own &&
      other.resource === test.resource;
    const earlier = joined.find(isSame);
    if (earlier === undefined || test.op !== "related") joined.push(test);
    else joined[joined.indexOf(earlier)] = { ...earlier, where: allOf([earlier.where, test.where]) };
  }
  return joined;
}

/** The tests that must all hold, or nothing if they plainly cannot. */
export function listTests(where: Condition): Test[] | undefined {
  const tests: Test[] = [];
  const add = (condition: Condition): boolean => {
    if (typeof condition === "boolean") return condition;
    if (condition.op === "and") return condition.of.every(add);
    if (condition.op === "or" && condition.of.length < 2) return add(condition.of[0] ?? false);
    tests.push(condition);
    return condition.op === "in"
      ? condition.values.length > 0
      : condition.op !== "refers" || condition.ids.length > 0;
  };
  if (!add(where)) return undefined;
  return tests.length < 2 ? tests : joinRelated(dropRepeats(tests));
}

function listAlternatives(condition: Condition): Condition[] {
  if (typeof condition === "boolean") return condition ? [true] : [];
  return condition.op === "or" ? condition.of.flatMap(listAlternatives) : [condition];
}

/** Alternatives of one family are found by one index. */
function familyOf(condition: Condition): string | undefined {
  if (typeof condition === "boolean") return undefined;
  if (condition.op === "eq" || condition.op === "in") return `is ${condition.field}`;
  if (condition.op === "has") return `has ${condition.field}`;
  return condition.op === "related"
    ? `via ${condition.own} ${condition.resource.name} ${condition.other}`
    : undefined;
}

function unite(family: readonly Condition[]): Condition {
  const tests = family.filter((condition) => typeof condition !== "boolean");
  const [first] = tests;
  if (first?.op === "related")
    return { ...first, where: anyOf(tests.flatMap((test) => (test.op === "related" ? test.where : []))) };
  if (first?.op !== "eq" && first?.op !== "in") return anyOf(family);
  const values = tests.flatMap((test) =>
    test.op === "in" ? test.values : test.op === "eq" ? [test.value] : [],
  );
  return { op: "in", field: first.field, values };
}

/** Conditions of which one holds exactly when the test does. */
export function listBranches(test: Test): Condition[] {
  if (test.op === "ne")
    return [
      { ...test, op: "lt" },
      { ...test, op: "gt" },
      { op: "unset", field: test.field },
    ];
  const families = new Map<string | number, Condition[]>();
  for (const [place, branch] of listAlternatives(test).entries()) {
    const name = familyOf(branch) ?? place;
    if (families.get(name)?.push(branch) === undefined) families.set(name, [branch]);
  }
  return [...families.values()].map(unite);
}

/** As an index that holds only so many characters has them. */
function cut(cells: readonly Cell[], length: number): { cells: Cell[]; exact: boolean } {
  const exact = cells.every((cell) => typeof cell !== "string" || cell.length < length);
  const heads = exact ? cells : cells.map((cell) => Array.from(String(cell)).slice(0, length).join(""));
  return { cells: [...new Set(heads)], exact };
}

/** The least text above all that start with this one, if there is such. */
function findSuccessor(text: string): string | undefined {
  const points = Array.from(text, (character) => character.codePointAt(0) ?? 0);
  const last = points.findLastIndex((point) => point < LAST_CODE_POINT);
  const point = points[last];
  if (point === undefined) return undefined;
  return (
    Array.from(text).slice(0, last).join("") + String.fromCodePoint(point === 0xd7_ff ? 0xe0_00 : point + 1)
  );
}

function toRange(dialect: Dialect, test: Test, column: Column, wanted: readonly Limit[]): Clue {
  const heads = wanted.map(({ operator, cell }) => ({
    operator,
    ...cut([cell], headLengthOf(dialect, column)),
  }));
  const limits = heads.map(({ operator, cells: [cell = null], exact }): Limit => ({
    operator: exact ? operator : operator.startsWith(">") ? ">=" : "<=",
    cell,
  }));
  return { kind: "range", test, column, limits, exact: heads.every(({ exact }) => exact) };
}

function toItems(
  table: Table,
  test: Test,
  field: string,
  to: string | undefined,
  values: readonly Value[],
): Clue | undefined {
  const index = table.itemIndexes.find((one) => one.column.field.name === field && one.to === to);
  if (
    index === undefined ||
    !values.every((value) => typeof value === "string" || Number.isSafeInteger(value))
  )
    return undefined;
  return { kind: "items", test, column: index.column, index, ...cut(values.map(String), LONGEST_ID) };
}

/** For a test of an array's item, or for alternatives that all are. */
function readHas(table: Table, test: Test): Clue | undefined {
  const tests = listAlternatives(test).flatMap((one) =>
    typeof one === "object" && one.op === "has" ? one : [],
  );
  const field = tests[0]?.field ?? "";
  const item = itemOf(mustGet(table.compared, field).field.type);
  return toItems(
    table,
    test,
    field,
    item.kind === "ref" ? item.to : undefined,
    tests.map(({ value }) => value),
  );
}

export function readClue(dialect: Dialect, table: Table, test: Test): Clue | undefined {
  if (test.op === "has") return readHas(table, test);
  if (test.op === "refers") return toItems(table, test, test.field, test.to, test.ids);
  if (test.op === "or") {
    const [only, second] = listBranches(test);
    if (typeof only !== "object" || second !== undefined) return undefined;
    const clue = only.op === "or" ? readHas(table, only) : readClue(dialect, table, only);
    return clue && { ...clue, test };
  }
  if (test.op === "related") {
    const column = mustGet(table.compared, test.own);
    if (test.several === true) {
      const index = table.itemIndexes.find((one) => one.column === column);
      return index && { kind: "related", test, column, related: test, index, exact: true };
    }
    return {
      kind: "related",
      test,
      column,
      related: test,
      exact: headLengthOf(dialect, column) === Infinity,
    };
  }
  if (test.op === "search") {
    const column = wordsOf(table, test.among[0]?.field ?? "");
    return { kind: "words", test, column, terms: test.terms, exact: false };
  }
  if (!("field" in test)) return undefined;
  const column = mustGet(table.compared, test.field);
  if (test.op === "unset") return { kind: "unset", test, column, exact: true };
  if (test.op === "set") return { kind: "range", test, column, limits: [], exact: true };
  if (test.op === "eq" || test.op === "in") {
    const cells = (test.op === "in" ? test.values : [test.value]).map(column.encode);
    return { kind: "values", test, column, ...cut(cells, headLengthOf(dialect, column)) };
  }
  if (test.op === "gt" || test.op === "gte" || test.op === "lt" || test.op === "lte")
    return toRange(dialect, test, column, [{ operator: LIMITS[test.op], cell: column.encode(test.value) }]);
  if (test.op !== "startsWith" || column.type !== "text" || column.holds !== "value") return undefined;
  const end = findSuccessor(test.text);
  const below: Limit[] = end === undefined ? [] : [{ operator: "<", cell: end }];
  return toRange(dialect, test, column, [{ operator: ">=", cell: test.text }, ...below]);
}
