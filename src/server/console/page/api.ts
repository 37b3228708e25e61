// Requests to the server, and the hooks that keep their answers fresh.
import { useEffect, useState } from "preact/hooks";
import type { Problem } from "../types.js";
import { readPlace, toSearch, type Parameters } from "./place.js";

const TOKEN = "ninefold.token";
const CHANGED = "ninefold:changed";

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

async function request<T>(url: string, body?: object): Promise<T> {
  const sent = body instanceof FormData ? body : body && JSON.stringify(body);
  const headers = new Headers(typeof sent === "string" ? { "content-type": "application/json" } : {});
  if (hasToken()) headers.set("authorization", `Bearer ${sessionStorage.getItem(TOKEN)}`);
  const response = await fetch(ROOT + url, {
    headers,
    ...(body && { method: "POST", body: sent }),
  });
  const answer: unknown = await response.json();
  if (!response.ok) throw new Failure(answer as Problem);
  return answer as T;
}

export function apiUrl(path: string, parameters: Parameters = {}): string {
  return `/_console/api/${path}${toSearch({ tenant: readPlace().tenant, ...parameters })}`;
}

export function sandboxUrl(below: string): string {
  return `/_sandbox/tenants/${encodeURIComponent(readPlace().tenant)}/${below}`;
}

export function post<T>(url: string, body: object): Promise<T> {
  const explain = (error: unknown): never => {
    if (error instanceof Failure) throw error;
    throw new Failure({
      code: "unreachable",
      detail: "No answer came. It may have been stored, so look before you try again.",
    });
  };
  return request<T>(url, body).catch(explain).finally(refresh);
}

let pollMs = 10_000;

/** Counting is cheap in a sandbox, and may not be in production. */
export function setPace(sandbox: boolean): void {
  pollMs = sandbox ? 1000 : 10_000;
}

export interface Loaded<T> {
  /** The last answer, which stays while a later request fails. */
  readonly data?: T;
  readonly problem?: Problem;
}

/** Reads `url` again after each write; and every so often while the tab is visible, unless `live` is false. */
export function useData<T>(url: string | undefined, live = true): Loaded<T> {
  const [state, setState] = useState<Loaded<T> & { url?: string }>({});
  useEffect(() => {
    if (url === undefined) return undefined;
    let turn = 0;
    let timer: number | undefined;
    const load = async (): Promise<void> => {
      const own = ++turn;
      clearTimeout(timer);
      const next = await request<T>(url).then(
        (data): Loaded<T> => ({ data }),
        (error: unknown): Loaded<T> => ({ problem: toProblem(error) }),
      );
      if (own !== turn) return;
      const passing = next.problem?.code === "unreachable" || next.problem?.code === "unavailable";
      setState((last) => ({ url, data: passing && last.url === url ? last.data : undefined, ...next }));
      if (passing || (live && next.problem?.code !== "unauthenticated")) timer = setTimeout(poll, pollMs);
    };
    const reload = (): void => void load();
    const poll = (): void => (document.hidden ? void (timer = setTimeout(poll, 500)) : reload());
    addEventListener(CHANGED, reload);
    reload();
    return () => {
      turn++;
      clearTimeout(timer);
      removeEventListener(CHANGED, reload);
    };
  }, [url, live]);
  return state.url === url ? state : {};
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
