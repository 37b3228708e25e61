import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { KeyView, Listed, Presented } from "../../types.js";
import { apiUrl, Failure, post, useAction, useData } from "../api.js";
import {
  Alert,
  Await,
  Badge,
  Buttons,
  Card,
  Dialog,
  Empty,
  Form,
  Page,
  Secret,
  Table,
  textOf,
} from "../parts/basics.js";
import { Time } from "../parts/values.js";
import { useSession } from "../session.js";

function readClaims(text: string): unknown {
  try {
    return text === "" ? undefined : JSON.parse(text);
  } catch {
    throw new Failure({ code: "validation_failed", detail: "The claims are not valid JSON." });
  }
}

/** With `onCreated`, the key is for trying requests: it goes straight there, and lasts an hour unless told otherwise. */
export function NewKey({
  onClose,
  onCreated,
}: {
  onClose: () => void;
  onCreated?: (key: Presented) => void;
}): VNode {
  const { roles, keySchemes } = useSession().spec;
  const [secret, setSecret] = useState<string>();
  const { run, busy, problem } = useAction();
  const create = async (data: FormData): Promise<void> => {
    const [subject, scheme, expires] = ["subject", "scheme", "expires"].map(
      (name) => textOf(data, name) || undefined,
    );
    const request = {
      subject,
      scheme,
      expires,
      roles: data.getAll("role"),
      claims: readClaims(textOf(data, "claims")),
    };
    const key = await post<Presented & { secret: string }>(apiUrl("keys"), request);
    if (onCreated) onCreated(key);
    else setSecret(key.secret);
  };
  return (
    <Dialog title="New key" onClose={onClose}>
      {secret === undefined ? (
        <Form onSubmit={(data) => run(() => create(data))}>
          <label class="field">
            Subject
            <input name="subject" placeholder="caller.id; by default the key's id" />
          </label>
          {roles.length > 0 && (
            <div class="field" role="group" aria-label="Roles">
              Roles
              <div class="row">
                {roles.map((role) => (
                  <label class="check">
                    <input type="checkbox" name="role" value={role} /> {role}
                  </label>
                ))}
              </div>
            </div>
          )}
          {keySchemes.length > 1 && (
            <label class="field">
              Scheme
              <select name="scheme">
                {keySchemes.map((name) => (
                  <option>{name}</option>
                ))}
              </select>
            </label>
          )}
          <label class="field">
            Expires after
            <input name="expires" defaultValue={onCreated && "1h"} placeholder="such as 30d" />
          </label>
          <label class="field">
            Claims
            <input name="claims" class="mono" placeholder='{"name": "value"}' />
          </label>
          <Alert problem={problem} />
          <Buttons label="Create" busy={busy} onCancel={onClose} />
        </Form>
      ) : (
        <Form onSubmit={onClose}>
          <Secret name="secret" value={secret} />
          <footer>
            <button class="primary">Done</button>
          </footer>
        </Form>
      )}
    </Dialog>
  );
}

function Revoke({ target: { id, subject, hint }, onClose }: { target: KeyView; onClose: () => void }): VNode {
  const { run, busy, problem } = useAction();
  return (
    <Dialog title="Revoke this key?" onClose={onClose}>
      <Form onSubmit={() => run(() => post(apiUrl("keys/revoke"), { id }).then(onClose))}>
        <p>
          The key of {subject} that ends in <code>{hint}</code> stops working for good.
        </p>
        <Alert problem={problem} />
        <Buttons label="Revoke" danger busy={busy} onCancel={onClose} />
      </Form>
    </Dialog>
  );
}

export function Keys(): VNode {
  const { spec, status } = useSession();
  const loaded = useData<Listed<KeyView>>(apiUrl("keys"));
  const [open, setOpen] = useState<KeyView | "new">();
  const usable = spec.keySchemes.length > 0 || status.sandbox !== undefined;
  const close = (): void => setOpen(undefined);
  return (
    <Page
      title="Keys"
      lead="This tenant's API keys. A secret is shown once, when its key is made."
      actions={
        usable && (
          <button class="primary" onClick={() => setOpen("new")}>
            New key
          </button>
        )
      }
    >
      <Card>
        <Await loaded={loaded}>
          {({ data }) =>
            data.length === 0 ? (
              <Empty title="No keys">
                {usable ? (
                  "Make one, and a client can call the API as this tenant."
                ) : (
                  <>
                    The spec has no scheme of the type <code>apiKey</code>.
                  </>
                )}
              </Empty>
            ) : (
              <Table head={["Subject", "Secret", "Roles", "Status", "Created", "Ends", ""]}>
                {data.map((key) => (
                  <tr key={key.id}>
                    <td class="clip" title={key.id}>
                      {key.subject}
                    </td>
                    <td class="mono">…{key.hint}</td>
                    <td class="clip">{key.roles.join(", ")}</td>
                    <td>
                      <Badge tone={key.status === "active" ? "good" : "plain"}>{key.status}</Badge>
                    </td>
                    <td>
                      <Time at={key.createdAt} />
                    </td>
                    <td>
                      {key.endsAt === undefined ? <span class="faint">never</span> : <Time at={key.endsAt} />}
                    </td>
                    <td class="end">
                      {key.status === "active" && (
                        <button class="small" onClick={() => setOpen(key)}>
                          Revoke
                        </button>
                      )}
                    </td>
                  </tr>
                ))}
              </Table>
            )
          }
        </Await>
      </Card>
      {open === "new" ? <NewKey onClose={close} /> : open && <Revoke target={open} onClose={close} />}
    </Page>
  );
}
