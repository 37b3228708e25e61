import { collect } from "./options.js";

/** The keys for stored secrets, newest first. They have no flag, because other users can see a command line. */
export function encryptionKeys(): string[] {
  return collect(process.env.NINEFOLD_ENCRYPTION_KEY ?? "");
}
