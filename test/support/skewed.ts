// A table whose values are far from even, and lists that no one index serves. Tests and the benchmark share them.

export const SKEWED = `
ninefold: 1
service: { name: skewed }
resources:
  firm:
    fields:
      owner: { type: string, required: true }
  project:
    fields:
      firm: { type: ref, to: firm, required: true }
  account: {}
  order:
    fields:
      to: { type: ref, to: account, required: true, filter: true }
      kind: { type: string, enum: [a, b, c], required: true, filter: true }
      amount: { type: integer, required: true, filter: true, sort: true }
      due: { type: integer, filter: true, sort: true }
      code: { type: string, filter: true }
      project: { type: ref, to: project, required: true }
      readers: { type: array, items: { type: string } }
      copies: { type: array, items: { type: ref, to: account }, filter: true }
    children:
      shares: { resource: share }
  share:
    fields:
      order: { type: ref, to: order, required: true }
      user: { type: string, required: true }
endpoints:
  base: /v1
auth:
  schemes:
    key: { type: apiKey, header: Authorization, scheme: Bearer, prefix: sk_ }
  roles: [admin, owner, guest, prefix]
  allow:
    "*": ="admin" in caller.roles
    order.*: >-
      ="admin" in caller.roles ||
      ("owner" in caller.roles && self.project.firm.owner == caller.id) ||
      ("guest" in caller.roles && (caller.id in self.readers || self.shares.exists(s, s.user == caller.id))) ||
      ("prefix" in caller.roles && self.code.startsWith(caller.id))
`;

const START = Date.parse("2020-01-01T00:00:00Z");

/** Statements that give the tenant `count` orders, and 100 others three each. Row `n` is the nth oldest. */
export function fillSkewed(tenant: string, count: number): string[] {
  const insert = (table, rows, cells, owner = `'${tenant}'`) => {
    const all = { created_at: `${START} + n`, updated_at: `${START} + n`, ...cells };
    const names = Object.keys(all).map((name) => `"${name}"`);
    return `WITH RECURSIVE counted (n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM counted WHERE n < ${rows})
      INSERT INTO "${table}" (nf_tenant, nf_revision, ${names.join()}) SELECT ${owner}, 1, ${Object.values(all).join()} FROM counted`;
  };
  const order = {
    id: "'o' || n",
    to: "CASE WHEN n <= 6 THEN 'a0' WHEN n % 2 = 0 THEN 'a1' ELSE 'a' || (2 + n % 997) END",
    kind: "CASE WHEN n IN (7, 8, 9) THEN 'c' WHEN n % 4 < 2 THEN 'a' ELSE 'b' END",
    amount: `CASE WHEN n <= 3 THEN 5000 + n WHEN n > ${count - 3} THEN -n ELSE n * 7919 % 1009 END`,
    due: "CASE WHEN n % 100 = 0 THEN n END",
    code: "CASE WHEN n <= 3 THEN 'rare-' ELSE 'usual-' END || n",
    project: `'p' || CASE WHEN n <= 3 THEN 1 WHEN n <= ${count / 10} THEN 2 + n % 20 ELSE 1001 + n % 1000 END`,
    readers: `CASE WHEN n <= 3 THEN '["few"]' WHEN n <= ${count / 10} THEN '["old"]' END`,
    copies: `CASE WHEN n <= 3 THEN '["a0"]' WHEN n % 10 = 0 THEN '["a1","a2"]' END`,
  };
  const owner = `CASE WHEN n = 1 THEN 'few' WHEN n <= 11 THEN 'old' WHEN n BETWEEN 501 AND 505 THEN 'some'
    WHEN n BETWEEN 506 AND 555 THEN 'tenth' WHEN n > 750 THEN 'many' ELSE 'user' || n END`;
  return [
    insert("order", 300, { ...order, readers: "NULL", copies: "NULL" }, "'small' || n % 100"),
    insert("firm", 1000, { id: "'f' || n", owner }),
    insert("project", 2000, { id: "'p' || n", firm: "'f' || (1 + n / 2 - n / 2000)" }),
    insert("account", 1000, { id: "'a' || (n - 1)" }),
    insert("order", count, order),
    insert("share", count / 10, {
      id: "'s' || n",
      order: "'o' || n",
      user: "CASE WHEN n = 5 THEN 'few' ELSE 'user' || n % 500 END",
    }),
  ];
}

/** A name, the caller's role and id, a query, and how many records its page has. */
export type SkewedList = [string, string, string, string, number];

/** The first is the plain page. */
export const SKEWED_LISTS: SkewedList[] = [
  ["plain", "admin", "root", "", 20],
  ["mixed, 3 match", "admin", "root", "to=a0&kind=a&sort=-amount", 3],
  ["mixed, many match", "admin", "root", "to=a1&kind=a&sort=-amount", 20],
  ["range, nearly all", "admin", "root", "amount[gte]=10", 20],
  ["range, 3 old", "admin", "root", "amount[gte]=5000", 3],
  ["range, 3 new", "admin", "root", "amount[lt]=0", 3],
  ["range, none", "admin", "root", "amount[gte]=9000", 0],
  ["two refs, 3 old", "owner", "few", "", 3],
  ["two refs, 10% old", "owner", "old", "", 20],
  ["two refs, 1%", "owner", "some", "", 20],
  ["two refs, 9%", "owner", "tenth", "", 20],
  ["two refs, 45%", "owner", "many", "", 20],
  ["two refs, none", "owner", "nobody", "", 0],
];

export const MORE_SKEWED_LISTS: SkewedList[] = [
  ["one filter", "admin", "root", "to=a1", 20],
  ["rare value", "admin", "root", "kind=c", 3],
  ["rare and common", "admin", "root", "to=a1&kind=c", 1],
  ["in", "admin", "root", "to[in]=a0&to[in]=a5&to[in]=a6&to[in]=a7", 20],
  ["range in its order", "admin", "root", "amount[gte]=5000&sort=amount", 3],
  ["unset", "admin", "root", "due[set]=false", 20],
  ["unset last", "admin", "root", "to=a0&sort=due", 6],
  ["has, 3 old", "admin", "root", "copies=a0", 3],
  ["has, 10%", "admin", "root", "copies[in]=a1&copies[in]=a2", 20],
  ["has and filter", "admin", "root", "copies=a1&kind=a", 20],
  ["refs and filter", "owner", "old", "kind=a", 20],
  ["array or child, 4", "guest", "few", "", 4],
  ["array or child, 10%", "guest", "old", "", 20],
  ["prefix, 3 old", "prefix", "rare", "", 3],
  ["prefix, nearly all", "prefix", "usual", "", 20],
];
