// Requests to the server, and the hooks that keep their answers fresh.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Problem } from "../types.js";
import { readPlace, toSearch, type Parameters } from "./place.js";

const TOKEN = "ninefold.token";
export const CHANGED = "ninefold:changed";

/** Where the browser reaches the service, with the prefix that a proxy may take off. */
export const ROOT = location.origin + location.pathname.replace(/\/_console(\/[^/]*)?$/, "");

export class Failure extends Error {
  readonly problem: Problem;

  constructor(problem: Problem) {
    super(problem.detail);
    this.problem = problem;
  }
}

export function toProblem(error: unknown): Problem {
  return error instanceof Failure
    ? error.problem
    : { code: "unreachable", detail: "The server does not answer." };
}

/** Makes every view read its data again. */
export function refresh(): void {
  dispatchEvent(new Event(CHANGED));
}

export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN) !== null;
}

/** It lasts as long as the tab. It is no cookie, so no other site can make the browser send it. */
export function setToken(token: string | undefined): void {
  if (token === undefined) sessionStorage.removeItem(TOKEN);
  else sessionStorage.setItem(TOKEN, token);
  refresh();
}

async function send(url: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const sent = body instanceof FormData ? body : body && JSON.stringify(body);
  const headers = new Headers(typeof sent === "string" ? { "content-type": "application/json" } : {});
  if (hasToken()) headers.set("authorization", `Bearer ${sessionStorage.getItem(TOKEN)}`);
  const response = await fetch(ROOT + url, { headers, signal, ...(body && { method: "POST", body: sent }) });
  if (response.ok) return response;
  const problem = (await response.json()) as Partial<Problem>;
  // A proxy answers in its own way.
  throw typeof problem.code === "string" ? new Failure(problem as Problem) : new Error(response.statusText);
}

export function apiUrl(path: string, parameters: Parameters = {}): string {
  return `/_console/api/${path}${toSearch({ tenant: readPlace().tenant, ...parameters })}`;
}

export function sandboxUrl(below: string): string {
  return `/_sandbox/tenants/${encodeURIComponent(readPlace().tenant)}/${below}`;
}

/** A request that changes nothing. */
export async function ask<T>(url: string, body?: object): Promise<T> {
  return (await (await send(url, body)).json()) as T;
}

export function post<T>(url: string, body: object): Promise<T> {
  const explain = (error: unknown): never => {
    if (error instanceof Failure) throw error;
    throw new Failure({
      code: "unreachable",
      detail: "No answer came. It may have been stored, so look before you try again.",
    });
  };
  return ask<T>(url, body).catch(explain).finally(refresh);
}

export function saveAs(href: string, download = ""): void {
  Object.assign(document.createElement("a"), { href, download }).click();
}

/** It is saved only once it is whole, so one that breaks off leaves no file. */
export async function download(url: string, name: string): Promise<void> {
  const href = URL.createObjectURL(await (await send(url)).blob());
  saveAs(href, name);
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** The least time between two polls, and how many times its own cost an answer lasts. */
const PACES = { sandbox: { least: 1000, times: 10 }, production: { least: 10_000, times: 400 } };
let pace = PACES.production;

export function setPace(sandbox: boolean): void {
  pace = sandbox ? PACES.sandbox : PACES.production;
}

export interface Loaded<T> {
  /** The last answer, which stays while a later request fails or is on its way. */
  readonly data?: T;
  /** `data` is the answer to an earlier URL. */
  readonly isStale?: boolean;
  readonly problem?: Problem;
  /** The milliseconds that the server spent on it. */
  readonly cost?: number;
}

/** `rows` is for a table with buttons, whose rows must not shift while the pointer is on one. */
type Polling = "live" | "rows" | "once";

function isHeld(polling: Polling): boolean {
  return (
    document.hidden || (polling === "rows" && document.querySelector(":is(td, li) button:hover") !== null)
  );
}

/** Reads `url` again after each write, and every so often while the tab is visible, and when `occasion` changes. */
export function useData<T>(url: string | undefined, polling: Polling = "live", occasion?: number): Loaded<T> {
  const [state, setState] = useState<Loaded<T> & { url?: string }>({});
  useEffect(() => {
    if (url === undefined) return undefined;
    let asking: AbortController | undefined;
    let timer: number | undefined;
    const load = async (): Promise<void> => {
      asking?.abort();
      const { signal } = (asking = new AbortController());
      clearTimeout(timer);
      let [next, cost]: [Loaded<T>, number] = [{}, 0];
      try {
        const response = await send(url, undefined, signal);
        cost = Number(/dur=([\d.]+)/.exec(response.headers.get("server-timing") ?? "")?.[1] ?? 0);
        next = { data: (await response.json()) as T, cost };
      } catch (error) {
        next = { problem: toProblem(error) };
      }
      if (signal.aborted) return;
      const code = next.problem?.code ?? "";
      const passing = code === "unreachable" || code === "unavailable";
      setState((last) => ({ url, data: passing && last.url === url ? last.data : undefined, ...next }));
      if (passing || (polling !== "once" && code !== "unauthenticated" && code !== "timeout"))
        timer = setTimeout(poll, Math.max(pace.least, cost * pace.times));
    };
    const reload = (): void => void load();
    const poll = (): void => (isHeld(polling) ? void (timer = setTimeout(poll, 500)) : reload());
    addEventListener(CHANGED, reload);
    reload();
    return () => {
      asking?.abort();
      clearTimeout(timer);
      removeEventListener(CHANGED, reload);
    };
  }, [url, polling, occasion]);
  return url === undefined ? {} : state.url === url ? state : { data: state.data, isStale: true };
}

/** For what ends late: whether the view that began it is still shown. */
export function usePresence(): () => boolean {
  const isShown = useRef(true);
  useLayoutEffect(() => () => void (isShown.current = false), []);
  return () => isShown.current;
}

export interface Action {
  readonly busy: boolean;
  readonly problem?: Problem;
  readonly run: (task: () => Promise<unknown>) => void;
}

/** One write at a time, and why the last one failed. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ busy: false });
  const run = (task: () => Promise<unknown>): void => {
    if (state.busy) return;
    setState({ busy: true });
    task().then(
      () => setState({ busy: false }),
      (error: unknown) => setState({ busy: false, problem: toProblem(error) }),
    );
  };
  return { ...state, run };
}
