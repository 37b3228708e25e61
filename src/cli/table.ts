/** Prints rows in columns, under their keys. */
export function printTable(records: readonly Readonly<Record<string, string>>[]): void {
  const rows = [
    Object.keys(records[0] ?? {}).map((title) => title.toUpperCase()),
    ...records.map((record) => Object.values(record)),
  ];
  const widths = rows.reduce(
    (most, row) => row.map((cell, index) => Math.max(cell.length, most[index] ?? 0)),
    [] as number[],
  );
  for (const row of rows)
    console.log(
      row
        .map((cell, index) => (cell || "-").padEnd(widths[index] ?? 0))
        .join("  ")
        .trimEnd(),
    );
}
