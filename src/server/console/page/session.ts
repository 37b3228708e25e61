import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Counts, ResourceView, SpecView, Status } from "../types.js";
import type { Place } from "./place.js";

/** What every page has at hand. */
export interface Session {
  readonly spec: SpecView;
  readonly status: Status;
  readonly counts?: Counts;
  readonly place: Place;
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
