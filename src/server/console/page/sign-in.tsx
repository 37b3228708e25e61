import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Problem, Ways } from "../types.js";
import { ask, Failure, hasToken, setToken, useAction, useData } from "./api.js";
import { takeFocus } from "./hands.js";
import { Alert, Form, textOf } from "./parts/basics.js";

const SIGN_IN = "/_console/api/sign-in";

function WithAccount({ codes }: Ways): VNode {
  const { run, busy, problem } = useAction();
  const [isMailed, setMailed] = useState(false);
  const [needsFactor, setNeedsFactor] = useState(false);
  const signIn = async (data: FormData): Promise<void> => {
    const proof = isMailed ? { code: textOf(data, "code") } : { password: data.get("password") };
    try {
      const sent = { email: textOf(data, "email"), otp: textOf(data, "otp") || undefined, ...proof };
      setToken((await ask<{ token: string }>(SIGN_IN, sent)).token);
    } catch (error) {
      if (needsFactor || !(error instanceof Failure) || error.problem.code !== "otp_required") throw error;
      setNeedsFactor(true);
    }
  };
  const mailCode = (form: HTMLFormElement | null): void =>
    run(() =>
      ask(SIGN_IN, { email: textOf(new FormData(form ?? undefined), "email") }).then(() => setMailed(true)),
    );
  return (
    <Form onSubmit={(data) => run(() => signIn(data))}>
      <label class="field">
        Email
        <input name="email" type="email" autocomplete="username" autofocus />
      </label>
      {isMailed ? (
        <label class="field" key="code">
          Code from the mail
          <input name="code" ref={takeFocus} autocomplete="one-time-code" />
        </label>
      ) : (
        <label class="field">
          Password
          <input name="password" type="password" autocomplete="current-password" />
        </label>
      )}
      {needsFactor && (
        <label class="field">
          Second factor
          <input
            name="otp"
            ref={takeFocus}
            autocomplete="one-time-code"
            placeholder="The authenticator's code, or a recovery code"
          />
        </label>
      )}
      <Alert problem={problem} />
      <button class="primary" aria-disabled={busy}>
        Sign in
      </button>
      {codes && (
        <button type="button" onClick={(event) => mailCode(event.currentTarget.form)}>
          Mail me a code
        </button>
      )}
    </Form>
  );
}

function WithToken({ keys, accounts }: Ways): VNode {
  return (
    <Form onSubmit={(data) => setToken(textOf(data, "token").replace(/[^!-~]/g, "?"))}>
      <label class="field">
        Token
        <input name="token" type="password" autocomplete="off" autofocus={!accounts} />
      </label>
      <p class="muted">
        {keys
          ? "The console's token, or your own key as an operator."
          : "The console's token, or under dev the sandbox's."}
      </p>
      <button class={accounts ? undefined : "primary"}>{accounts ? "Use the token" : "Sign in"}</button>
    </Form>
  );
}

export function SignIn({ problem }: { problem: Problem }): VNode {
  const ways = useData<Ways>("/_console/api/ways", "once").data;
  const detail =
    problem.code === "rate_limited"
      ? `${problem.detail} Wait a little.`
      : "Those credentials were not accepted, or have ended.";
  return (
    <main class="gate">
      <div class="card">
        <div class="brand">
          <h1>Console</h1>
        </div>
        {hasToken() && <Alert problem={{ code: problem.code, detail }} />}
        {ways?.accounts && <WithAccount {...ways} />}
        {ways?.accounts && (
          <details>
            <summary>Use a token instead</summary>
            <WithToken {...ways} />
          </details>
        )}
        {ways?.accounts === false && <WithToken {...ways} />}
      </div>
    </main>
  );
}
