# A made-up parcel API. See stand-ins.md.
ninefold: 1
service:
  name: parcels
  records: # for every resource
    timestamps: { created: created, updated: false }
    shape: { object: =resource, ...: =record }

resources:
  depot:
    id: { field: code, kind: client }
  parcel:
    id: { prefix: pcl_, alphabet: hex, length: 16 }
    fields:
      depot: { type: ref, to: depot, required: true, immutable: true, filter: true }
      number: { type: integer, counter: { per: depot } }
      weight_grams: { type: integer, required: true, minimum: 1 }
      metadata: { type: map, values: { type: string }, default: {} }
      shipped_at: { type: timestamp, readOnly: true }
      url: { type: string, computed: =request.origin + '/v2/parcels/' + self.id }
  hook:
    fields:
      target: { type: string, format: webhook-url, required: true }
      topics: { type: array, items: { type: string }, required: true }
      secret: { type: string, generate: { bytes: 16 }, readOnly: true, shownOnce: true }

states:
  parcel:
    status:
      values: [open, shipped, delivered, canceled]
      initial: open
      transitions:
        ship: { from: open, to: shipped, set: { shipped_at: =now } }
        deliver: { from: shipped, to: delivered, after: 2s }
        cancel: { from: open, to: canceled, onUpdate: true }

endpoints:
  base: /v2
  time: { input: rfc3339, output: unix }
  headers: { X-Trace: =request.id }
  request: { wrap: =resource, unknownFields: ignore }
  list:
    limit: { name: page_size, default: 25, max: 200, above: clamp }
    cursor: { name: page_token }
    fieldFilters: false
    filters:
      status: { operator: in, separator: "," }
      min_weight: { field: weight_grams, operator: gte }
  replies:
    record: { headers: {}, body: { =resource: =record } }
    list: { body: { =plural: =items, next_page_token: =page.next_cursor } }
  routes:
    POST /depots: depot.create
    POST /depots/{depot}/parcels: parcel.create
    GET /depots/{depot}/parcels: parcel.list
    GET /depots/{depot}/parcels/{number}: parcel.get
    GET /parcels/{id}: parcel.get
    PATCH /parcels/{id}: parcel.update
    DELETE /parcels/{id}: { operation: parcel.delete, status: 200, body: { id: =self.id, deleted: true } }
    POST /parcels/{id}:ship: { operation: parcel.ship, status: 202 }
    POST /hooks: hook.create
    GET /me: { body: { account: =caller.tenant } }

auth:
  schemes:
    key: { type: apiKey, header: X-Parcel-Key, prefix: pk_ }
  allow: { "*": true }

events:
  types:
    parcel/created: parcel.create
    parcel/moved:
      on: [parcel.ship, parcel.deliver, parcel.cancel]
      records: { depot: =self.depot }
      body: { parcel: =record, depot: =records.depot, was: =previous.status }
  body: { parcel: =record }
  webhooks:
    subscriptions: { resource: hook, url: target, types: topics, secret: secret }
    signature: { text: "=string(int(sent_at)) + ':' + body", encoding: base64 }
    headers:
      X-Parcel-Topic: =event.type
      X-Parcel-Time: =int(sent_at)
      X-Parcel-Signature: =signature

errors:
  mediaType: application/json
  body:
    error: { code: =error.code, message: =error.message, field: =error.field }
  codes:
    validation_failed: { status: 400, code: 1000 }
    invalid_state: { status: 400, code: 1100, message: ='The parcel is ' + error.?state.orValue('elsewhere') + '.' }
  cases:
    - { field: weight_grams, rule: minimum, code: 1001, message: A parcel must weigh something. }

limits:
  rate:
    calls: { requests: 600, per: 1m, by: tenant }
  headers:
    X-Calls: =string(rate.used) + '/' + string(rate.limit)
  idempotency: { header: X-Request-Key }

versions:
  current: "2030-01"
  header: Parcel-Version
  unknown: current
