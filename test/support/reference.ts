// A service, and the simplest thing that behaves like it: one call at a time, on plain objects.
export const SPEC = `
ninefold: 1
auth: none
resources:
  account:
    fields:
      name: { type: string, required: true, unique: true }
      balance: { type: integer, minimum: 0, default: 10, readOnly: true }
  transfer:
    fields:
      from: { type: ref, to: account, required: true }
      to: { type: ref, to: account, required: true }
      amount: { type: integer, required: true }
    operations:
      delete: {}
      create:
        require:
          - { that: =self.from.status == 'open', else: invalid_state }
        effects:
          # The credit comes first, so that a refused debit has something to undo.
          - { update: =self.to, set: { balance: =self.to.balance + self.amount } }
          - { update: =self.from, set: { balance: =self.from.balance - self.amount } }
states:
  account:
    status:
      values: [open, frozen]
      initial: open
      transitions:
        freeze: { from: open, to: frozen }
        thaw: { from: frozen, to: open }
events:
  types: { moved: transfer.create, frozen: account.freeze }
endpoints:
  routes:
    POST /accounts: account.create
    GET /accounts: account.list
    GET /accounts/{id}: account.get
    PATCH /accounts/{id}: account.update
    DELETE /accounts/{id}: account.delete
    POST /accounts/{id}/freeze: account.freeze
    POST /accounts/{id}/thaw: account.thaw
    POST /transfers: transfer.create
    GET /transfers: transfer.list
    DELETE /transfers/{id}: transfer.delete
    GET /events: $event.list
`;

export interface State {
  accounts: Record<string, { name: string; balance: number; status: string }>;
  transfers: Record<string, { from: string; to: string; amount: number }>;
  /** From idempotency key to the request that used it, and the transfer that it made. */
  keys: Record<string, { request: string; id: string }>;
  /** Each is a type and a record's id. */
  events: string[];
}

export const emptyState = (): State => ({ accounts: {}, transfers: {}, keys: {}, events: [] });

export const show = ({ name, balance, status }) => `${name} ${balance} ${status}`;

function transfer(state: State, { from, to, amount, key }, id) {
  const request = `${from} ${to} ${amount}`;
  const used = state.keys[key];
  if (used) return used.request === request ? `replayed ${used.id}` : "idempotency_mismatch";
  const [source, target] = [state.accounts[from], state.accounts[to]];
  if (!source || !target) return "validation_failed";
  if (source.status !== "open") return "invalid_state";
  if (from !== to && source.balance < amount) return "validation_failed";
  source.balance -= amount;
  target.balance += amount;
  state.transfers[id] = { from, to, amount };
  state.events.push(`moved ${id}`);
  if (key) state.keys[key] = { request, id };
  return "done";
}

/** Changes `state` as `call` should, and gives the answer. A new record gets `newId`. */
export function apply(state: State, call, newId): string {
  const { accounts, transfers } = state;
  const holder = Object.keys(accounts).find((id) => accounts[id].name === call.name);
  if (call.kind === "transfer") return transfer(state, call, newId);
  if (call.kind === "forget") return transfers[call.id] ? (delete transfers[call.id], "done") : "not_found";
  if (call.kind === "list") return Object.values(accounts).map(show).toSorted().join();
  if (call.kind === "open")
    return holder
      ? "already_exists"
      : show((accounts[newId] = { name: call.name, balance: 10, status: "open" }));

  const account = accounts[call.id];
  if (!account) return "not_found";
  if (call.kind === "close") {
    const used = Object.values(transfers).some(({ from, to }) => from === call.id || to === call.id);
    return used ? "still_referenced" : (delete accounts[call.id], "done");
  }
  if (call.kind === "rename") {
    if (holder && holder !== call.id) return "already_exists";
    account.name = call.name;
  } else if (call.kind !== "get") {
    const status = call.kind === "freeze" ? "frozen" : "open";
    if (account.status === status) return "invalid_state";
    account.status = status;
    if (status === "frozen") state.events.push(`frozen ${call.id}`);
  }
  return show(account);
}
