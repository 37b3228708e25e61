import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { KeyView, Listed, Presented, SpecView, Status } from "../../types.js";
import { apiUrl, Failure, post, useData } from "../api.js";
import { Alert, Badge, Card, Empty, Form, Page, Secret, textOf } from "../parts/basics.js";
import { askFirst, Buttons, Dialog, Ending, notify, useSending } from "../parts/dialog.js";
import { Pages, Table } from "../parts/table.js";
import { Time } from "../parts/values.js";
import { useSession } from "../session.js";

/** An operator may not, as a key would outlast their role. */
export function mayMakeKeys({ keySchemes }: SpecView, { sandbox, visitor }: Status): boolean {
  return visitor.operator === undefined && (keySchemes.length > 0 || sandbox !== undefined);
}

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
  const sending = useSending("New key");
  const { run, problem, isShown } = sending;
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
    if (!isShown()) notify(<Secret name="key" value={key.secret} />, "lasting");
    else if (onCreated) onCreated(key);
    else setSecret(key.secret);
  };
  return (
    <Dialog title="New key" sending={sending} onClose={onClose}>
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
          <Buttons label="Create" sending={sending} onCancel={onClose}>
            <Alert problem={problem} />
          </Buttons>
        </Form>
      ) : (
        <Ending onClose={onClose}>
          <Secret name="secret" value={secret} />
        </Ending>
      )}
    </Dialog>
  );
}

function revoke({ id, subject, hint }: KeyView): void {
  askFirst({
    title: "Revoke this key?",
    text: `The key of ${subject} that ends in ${hint} stops working for good.`,
    label: "Revoke",
    danger: true,
    onYes: () => post(apiUrl("keys/revoke"), { id }).then(() => notify("The key was revoked.")),
  });
}

export function Keys(): VNode {
  const { spec, status, place } = useSession();
  const loaded = useData<Listed<KeyView>>(
    apiUrl("keys", { page: place.query.get("page") ?? undefined }),
    "rows",
  );
  const [isOpen, setOpen] = useState(false);
  const none = (
    <Empty title="No keys">
      {spec.keySchemes.length === 0 && "The spec has no scheme of the type apiKey."}
    </Empty>
  );
  return (
    <Page
      title="Keys"
      lead="This tenant's API keys. A secret is shown once, when its key is made."
      actions={
        mayMakeKeys(spec, status) && (
          <button class="primary" onClick={() => setOpen(true)}>
            New key
          </button>
        )
      }
    >
      <Card>
        <Pages loaded={loaded} none={none}>
          {(rows) => (
            <Table
              rows={rows}
              keyOf={({ id }) => id}
              columns={[
                { name: "Subject", cell: ({ id, subject }) => <span title={id}>{subject}</span> },
                { name: "Secret", cell: ({ hint }) => <code>…{hint}</code> },
                { name: "Roles", cell: ({ roles }) => roles.join(", ") },
                {
                  name: "Status",
                  cell: (key) => (
                    <Badge tone={key.status === "active" ? "good" : "plain"}>{key.status}</Badge>
                  ),
                },
                { name: "Created", cell: ({ createdAt }) => <Time at={createdAt} /> },
                {
                  name: "Ends",
                  cell: ({ endsAt }) =>
                    endsAt === undefined ? <span class="faint">never</span> : <Time at={endsAt} />,
                },
                !status.visitor.readOnly && {
                  name: "",
                  cell: (key) =>
                    key.status === "active" && (
                      <button class="small" onClick={() => revoke(key)}>
                        Revoke
                      </button>
                    ),
                },
              ]}
            />
          )}
        </Pages>
      </Card>
      {isOpen && <NewKey onClose={() => setOpen(false)} />}
    </Page>
  );
}
