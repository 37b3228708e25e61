// Holds the values of a row to their fields' rules.
import { messageOf, type Violation } from "../../core/model/errors.js";
import { isList, isObject, isSame, type Path } from "../../core/model/json.js";
import { storedTypeOf, type Resource } from "../../core/model/resource.js";
import type { Field, Value, Values, ValueType } from "../../core/model/value.js";
import { partOf, visitValue } from "../../core/model/walk.js";
import { isAlwaysSet } from "../../core/model/personal.js";
import { briefsOf, entryOf, formOf } from "../../core/values/types/table.js";
import type { CatalogueTable } from "../../store/catalogue.js";
import type { Row } from "../../store/database.js";
import { decoderOf } from "../../store/layout.js";
import { isSealed, type Vault } from "../../store/vault.js";
import { checkConstraints } from "../../core/values/constraints.js";
import { missing } from "../../core/values/violations.js";
import { describeType, readHeld, unknownField } from "../../core/values/read.js";
import { BadLine } from "./lines.js";
import type { Verdict } from "./verdict.js";

/** The characters that `\s` and `.` took differently in release 0.1.0. */
const REREAD = /[^\S \t\n\f]/;

/** Gives a function from the cells of a table's row to its record. */
export function createDecoder(table: CatalogueTable, resource: Resource, vault: Vault): (row: Row) => Values {
  const readers = table.columns.flatMap(({ name }, index) => {
    const field = resource.fields.get(name);
    return field ? [{ name, index, sealed: isSealed(field), decode: decoderOf(field.type) }] : [];
  });
  return (row) => {
    const values: Record<string, Value> = {};
    for (const { name, index, sealed, decode } of readers) {
      const cell = row[index] ?? null;
      if (cell === null) continue;
      try {
        values[name] = sealed ? vault.open(cell as string) : decode === undefined ? cell : decode(cell);
      } catch (error) {
        throw new Error(`${table.name}.${name} cannot be read. ${messageOf(error)}`, { cause: error });
      }
    }
    return values;
  };
}

/** Whether one part of a value is of its type, and in the form in which that is stored. */
function checkForm(type: ValueType, part: Value, path: Path, violations: Violation[]): void {
  if (type.kind === "array" || type.kind === "map" || type.kind === "object") {
    if (!(type.kind === "array" ? isList(part) : isObject(part)))
      violations.push({ path, code: "type", detail: `must be ${describeType(type, "unix-ms")}` });
    else if (type.kind === "object")
      for (const key of Object.keys(part as Values))
        if (partOf(type, key) === undefined)
          violations.push(unknownField([...path, key], type.fields.keys()));
    return;
  }
  // Its constraints are checked afterwards.
  const noted: Violation[] = [];
  const read = readHeld(type, part, path, noted);
  if (read === undefined) violations.push(...noted);
  // Sums add up the digits as they are stored.
  else if (entryOf(type).parsed === true && !isSame(read, part)) {
    const form = briefsOf(
      type,
      formOf(type).map(([name]) => name),
    );
    violations.push({ path, code: "format", detail: ["must be in its plain form", ...form].join(", with ") });
  }
}

function listViolations(field: Field, value: Value): Violation[] {
  const [name, type] = [field.name, storedTypeOf(field)];
  const violations: Violation[] = [];
  visitValue(type, value, [name], (partType, part, path) => checkForm(partType, part, path, violations));
  if (violations.length === 0) checkConstraints(type, value, [name], violations);
  return violations;
}

function holdsReread(value: Value | undefined): boolean {
  if (typeof value === "string") return REREAD.test(value);
  return typeof value === "object" && value !== null && Object.entries(value).flat().some(holdsReread);
}

/** The runtime does not hold the text that it generates, or the numbers that it counts, to constraints. */
function isExcused({ role, type, generate, counter }: Field, value: Value, { code }: Violation): boolean {
  if (generate !== undefined || counter !== undefined) return true;
  // Release 0.1.0 took an id of any length from a seed.
  if (role === "id" && code === "maxLength") return !("maxLength" in type);
  return (code === "pattern" || code === "propertyNames") && holdsReread(value);
}

export function createValueCheck(
  table: CatalogueTable,
  resource: Resource,
  vault: Vault,
  verdict: Verdict,
): (row: Row, line: number) => void {
  const decode = createDecoder(table, resource, vault);
  const { unconstrained = false } = resource;
  return (row, line) => {
    let values: Values;
    try {
      values = decode(row);
    } catch (error) {
      throw new BadLine(line, messageOf(error));
    }
    for (const field of resource.fields.values()) {
      const value = values[field.name];
      if (value === undefined ? !isAlwaysSet(field) : unconstrained) continue;
      for (const violation of value === undefined ? [missing([field.name])] : listViolations(field, value))
        verdict.note(line, {
          rule: `${table.name}.${field.name} ${violation.code}`,
          message: `${[table.name, ...violation.path].join(".")} ${violation.detail}`,
          excused: value !== undefined && isExcused(field, value, violation),
        });
    }
  };
}
