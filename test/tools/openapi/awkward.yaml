# Everything that makes an export hard to get right, in one service.
ninefold: 1
service:
  name: awkward
  records:
    shape: { object: =resource, ...: =record }
resources:
  team:
    id: { field: slug, kind: client }
    fields:
      slug: { type: string, pattern: "^[a-z]{3,8}$" }
      motto: { type: string, shownAs: tagLine }
      token: { type: string, generate: { prefix: t_, bytes: 16, encoding: hex }, readOnly: true, shownOnce: true }
      pin: { type: string, writeOnly: true }
      budget: { type: decimal, scale: 2, read: "='auditor' in caller.roles && caller.id == 'nobody'" }
      size: { type: integer, computed: "=self.members.count()" }
      links: { type: json, computed: { self: "='/teams/' + self.slug" } }
    children:
      members: { resource: member, create: true }
  member:
    id: { kind: counter }
    history: true
    shape: { type: =resource, id: =string(self.id), attributes: =record, team: =record.team }
    fields:
      team: { type: ref, to: team, required: true, embed: true, onDelete: cascade }
      full_name: { type: string, required: true, filter: true, sort: true }
      born: { type: date, filter: true }
      seen_at: { type: timestamp, time: rfc2822, filter: true }
      skills: { type: array, items: { type: string, enum: [go, chess] }, filter: true }
      scores: { type: map, values: { type: number } }
      extra: { type: json }
      home:
        type: object
        fields:
          post_code: { type: string, required: true }
          floor: { type: integer, default: 0 }
          door_code: { type: string, writeOnly: true }
  event:
    fields:
      title: { type: string, required: true }
      owner: { type: ref, to: member }
states:
  event:
    status:
      values: [open, closed]
      initial: open
      transitions:
        close: { from: open, to: closed, onUpdate: true, input: { why: { type: string } } }
endpoints:
  base: /{version}
  time: { input: unix-ms, output: unix }
  unset: omit
  replies:
    record: { body: { =resource: =record, at: =now } }
    list: { body: { =plural: =items, ids: "=items.map(item, item.?id)", total: =page.total, next: =page.next } }
    deleted: { status: 200, body: { deleted: true } }
  resources:
    member:
      params: { team: team }
      request: { formats: [json, form, multipart], wrap: =resource, case: camel, names: { born: /meta/born } }
      list: { by: page, fieldFilters: filter, sort: { direction: { separator: ":" } } }
  routes:
    POST /teams: team.create
    PUT /teams/{slug}: team.update
    GET /teams/{slug}: team.get
    DELETE /teams/{name}: { operation: team.delete, params: { name: slug } }
    GET /teams/{slug}/motto: { operation: team.get, mediaType: text/plain, body: "=self.?motto.orValue('none')" }
    POST /teams/{team}/members: member.create
    GET /teams/{team}/members: member.list
    POST /members/search: member.list
    PATCH /members/{id}: member.update
    PUT /members/{id}: member.update
    POST /members.get: { operation: member.get, params: { who: { field: id, in: body } } }
    POST /events: { operation: event.create, request: { query: true } }
    PATCH /events/{id}: event.update
    POST /events.close: { operation: event.close, params: { id: { field: id, in: query } } }
    GET /log: $event.list
    GET /log/stream: $event.stream
    POST /hooks: $webhook.create
    GET /ping: { public: true, body: { pong: true } }
    POST /echo: { body: { got: =request.body } }
    POST /uploads: { error: not_implemented }
auth:
  schemes:
    key: { type: apiKey, header: X-Key, query: key, basic: { user: key } }
  roles: [auditor]
  allow:
    "*": true
    $event.*: ='auditor' in caller.roles
    $webhook.*: ='auditor' in caller.roles
events:
  body: { kind: =event.type, at: =event.timestamp, data: { object: =record, before: =previous } }
  types:
    made: [team.create, member.create]
    event.closed: event.close
errors:
  mediaType: application/json
  data: { type: invalid_request }
  body: { ok: false, error: { type: =error.data.type, code: =error.code, param: =error.param } }
  codes:
    validation_failed: { status: 400 }
    invalid_state: { data: { type: conflict } }
    not_implemented: { body: null }
  cases:
    - { field: full_name, rule: required, code: 21604, status: 422 }
    - { error: not_found, operation: event.*, status: 200 }
    - { error: not_found, resource: team, code: no_team, headers: { X-Missing: team } }
limits:
  idempotency: { field: request_key, status: 200 }
versions:
  current: v2
  older:
    v1:
      differs:
        - { field: member.full_name, named: name }
        - { field: member.scores, absent: true }
        - { field: event.status, values: { closed: done } }
