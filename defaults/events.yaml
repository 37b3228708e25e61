# What a spec gets where it says nothing. A `body` or `headers` template in a spec replaces ours whole.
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

# These exist only in a service that declares events.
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
