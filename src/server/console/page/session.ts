import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { getOwn } from "../../../core/model/json.js";
import { NOT_ALLOWED, type Counts, type ResourceView, type SpecView, type Status } from "../types.js";
import type { Place } from "./place.js";

/** What every page has at hand. */
export interface Session {
  readonly spec: SpecView;
  readonly status: Status;
  readonly counts?: Counts;
  readonly place: Place;
  /** Whether the server answered when it was last asked. */
  readonly isLive: boolean;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (session === undefined) throw new Error("A page was drawn outside the shell.");
  return session;
}

export function findResource(spec: SpecView, name: string | undefined): ResourceView | undefined {
  return spec.resources.find((resource) => resource.name === name);
}

export function listOwnResources(spec: SpecView): ResourceView[] {
  return spec.resources.filter(({ builtIn }) => !builtIn);
}

/** A resource's or an operation's name, for reading. */
export function toWords(name: string): string {
  return name.replace("$", "").replaceAll("_", " ");
}

export function toTitle(name: string): string {
  return toWords(name).replace(/^./, (letter) => letter.toUpperCase());
}

/** A spec may have a `member` of its own, and every service has keys of another kind. */
const TITLES: Readonly<Record<string, string>> = { $member: "Memberships", $key: "Own keys" };

/** What its list is called. */
export function titleOf({ name, plural, builtIn }: ResourceView): string {
  return (builtIn && TITLES[name]) ?? toTitle(plural);
}

/** As in "Orders by month" and "Order totals". */
export function titleOfReport({ name, plural }: ResourceView, report: string): string {
  return `${toTitle(/^(by|per)_/.test(report) ? plural : name)} ${toWords(report)}`;
}

/** Why the visitor cannot run an operation, if they cannot. */
export function findRefusal({ visitor, refused }: Status, operation: string): string | undefined {
  return visitor.readOnly ? NOT_ALLOWED : getOwn(refused, operation);
}

export function sayCount(count: number, one: string, many = `${one}s`): string {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}
