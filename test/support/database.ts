import { join } from "node:path";
import { scratch } from "./files.js";

/** The `--db` of an empty database that is removed when the test ends. */
export async function freshDatabase() {
  return join(scratch(), "data.db");
}
