# What a spec gets where it says nothing, written in the spec format itself.
# A spec is merged over this file key by key. A `body` or `headers` template replaces ours whole.
ninefold: 1

# These two exist only in a service that declares events.
resources:
  $event:
    description: Something that happened to a record.
    id: { prefix: evt_ }
    fields:
      type: { type: string, required: true, readOnly: true, filter: true }
      resource: { type: string, required: true, readOnly: true }
      operation: { type: string, required: true, readOnly: true }
      actor: { type: string, required: true, readOnly: true }
      request_id: { type: string, readOnly: true }
      data: { type: json, required: true, readOnly: true }
      previous: { type: json, readOnly: true }
    operations: { create: false, update: false, delete: false }
  $webhook:
    description: An address that events are sent to.
    id: { prefix: wh_ }
    fields:
      url: { type: string, format: webhook-url, maxLength: 2000, required: true }
      events: { type: array, items: { type: string }, minItems: 1, required: true }
      secret:
        type: string
        generate: { prefix: whsec_, bytes: 32, encoding: base64 }
        readOnly: true
        shownOnce: true
      version: { type: string, default: "=version == '' ? null : version", readOnly: true }

endpoints:
  base: ""
  time: { input: rfc3339, output: rfc3339 }
  unset: "null"
  headers:
    Request-Id: =request.id
  expand: expand
  list:
    limit: { name: limit, default: 20, max: 100 }
    cursor: { name: cursor }
    sort: { name: sort }
  replies:
    record:
      status: 200
      mediaType: application/json
      headers: { ETag: =etag }
      body: =record
    # What `created` leaves out comes from `record`.
    created:
      status: 201
      headers: { ETag: =etag, Location: =location }
    list:
      status: 200
      mediaType: application/json
      body:
        data: =items
        has_more: =page.has_more
        next_cursor: =page.next_cursor
    deleted:
      status: 204
      mediaType: application/json

events:
  body:
    id: =event.id
    type: =event.type
    timestamp: =event.timestamp
    data: =record
  webhooks:
    retries: [5s, 5m, 30m, 2h, 5h, 10h, 14h, 20h, 24h]
    timeout: 15s
    subscriptions: { resource: $webhook, url: url, types: events, secret: secret, version: version }
    # Standard Webhooks.
    headers:
      webhook-id: =event.id
      webhook-timestamp: =int(sent_at)
      webhook-signature: ='v1,' + signature
    signature:
      text: =event.id + '.' + string(int(sent_at)) + '.' + body
      hash: sha256
      key: { strip: whsec_, decode: base64 }
      encoding: base64

errors:
  # RFC 9457.
  mediaType: application/problem+json
  body:
    type: about:blank
    title: =error.title
    status: =error.status
    detail: =error.message
    code: =error.code
    request_id: =request.id
    errors: >-
      =size(error.violations) == 0 ? optional.none()
      : error.violations.map(v, {'pointer': v.pointer, 'code': v.code, 'detail': v.detail})
  codes:
    malformed_request: { status: 400 }
    unknown_version: { status: 400 }
    unauthenticated: { status: 401, headers: { WWW-Authenticate: =error.challenge } }
    forbidden: { status: 403 }
    not_found: { status: 404 }
    method_not_allowed: { status: 405, headers: { Allow: =error.allow } }
    invalid_state: { status: 409 }
    already_exists: { status: 409 }
    still_referenced: { status: 409 }
    idempotency_in_progress: { status: 409 }
    version_retired: { status: 410 }
    precondition_failed: { status: 412 }
    body_too_large: { status: 413 }
    unsupported_media_type: { status: 415 }
    validation_failed: { status: 422 }
    idempotency_mismatch: { status: 422 }
    rate_limited: { status: 429, headers: { Retry-After: =error.retry_after } }
    internal: { status: 500 }
    unavailable: { status: 503, headers: { Retry-After: =error.retry_after } }
    timeout: { status: 503 }

limits:
  body: 1mb
  nesting: 64
  timeout: 30s
  # draft-ietf-httpapi-ratelimit-headers-10.
  headers:
    RateLimit-Policy: ='"' + rate.name + '";q=' + string(rate.limit) + ';w=' + string(rate.window)
    RateLimit: ='"' + rate.name + '";r=' + string(rate.remaining) + ';t=' + string(rate.reset)
  idempotency:
    header: Idempotency-Key
    keep: 24h
    headers: { Idempotent-Replayed: "true" }
