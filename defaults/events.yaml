# What a spec gets where it says nothing. A `body`, `headers` or `signature` in a spec replaces ours whole.
events:
  body:
    id: =event.id
    type: =event.type
    timestamp: =event.timestamp
    data: =record
  stream: { heartbeat: 15s, stall: 30s }
  keep: { events: 90d, deliveries: 30d }
  webhooks:
    format: json
    retries: [5s, 5m, 30m, 2h, 5h, 10h, 14h, 20h, 24h]
    timeout: 15s
    subscriptions:
      resource: $webhook
      url: url
      types: events
      secret: secret
      version: version
      enabled: { field: enabled, reason: disabled_reason }
      rotate: rotate
      overlap: 24h
      # Longer than the retries take, so that each delivery has had them all by then.
      disableAfter: 4d
    # Standard Webhooks.
    headers:
      webhook-id: =event.id
      webhook-timestamp: =int(sent_at)
      webhook-signature: =signatures.map(each, 'v1,' + each).join(' ')
    signature:
      text: =event.id + '.' + string(int(sent_at)) + '.' + body
      hash: sha256
      key: { strip: whsec_, decode: base64 }
      encoding: base64

# src/compiler/built-in.ts says which services have each of these, and how it differs from a spec's own.
resources:
  $event:
    description: Something that happened to a record.
    id: { prefix: evt_ }
    timestamps: { updated: false }
    fields:
      type: { type: string, required: true, readOnly: true, filter: true }
      resource: { type: string, required: true, readOnly: true }
      operation: { type: string, required: true, readOnly: true }
      actor: { type: string, required: true, readOnly: true }
      request_id: { type: string, readOnly: true }
      data: { type: json, required: true, readOnly: true }
      previous: { type: json, readOnly: true }
      context: { type: json, readOnly: true }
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
      enabled: { type: boolean, default: true, required: true }
      disabled_reason: { type: string, readOnly: true }
    operations:
      update:
        set:
          disabled_reason: "=has(self.disabled_reason) && !next.?enabled.orValue(true) ? self.disabled_reason : null"
  $delivery:
    description: One event on its way to one webhook, email or handler.
    id: { prefix: dlv_ }
    fields:
      event: { type: string, required: true, readOnly: true, filter: true }
      type: { type: string, required: true, readOnly: true }
      kind: { type: string, enum: [webhook, email, handler], required: true, readOnly: true }
      destination: { type: string, required: true, readOnly: true, filter: true }
      attempts:
        type: array
        required: true
        readOnly: true
        items:
          type: object
          fields:
            at: { type: timestamp, required: true }
            milliseconds: { type: integer, required: true }
            status: { type: integer }
            error: { type: string }
      next_attempt_at: { type: timestamp, readOnly: true }
      reason: { type: string, readOnly: true }
      payload: { type: string, readOnly: true, writeOnly: true }
    operations: { create: false, update: false, delete: false }

states:
  $delivery:
    status:
      values: [pending, delivered, failed, canceled]
      initial: pending
      transitions:
        replay:
          description: Sends it again now, with all its retries.
          from: [pending, delivered, failed, canceled]
          to: pending
          set: { next_attempt_at: =now, reason: null }
        cancel:
          description: Gives it up for good.
          from: [pending, failed]
          to: canceled
          set: { next_attempt_at: null, reason: null }
