# Schemes that admit four vendors' webhooks. See "Signed requests" in auth.md.
ninefold: 1
resources:
  note: {}
auth:
  schemes:
    key: { type: apiKey }
    stripe:
      type: signature
      secret: { env: STRIPE_WEBHOOK_SECRET }
      signature: { text: "=string(int(sent_at)) + '.' + body" }
      signatures: "=request.headers['stripe-signature'].split(',').filter(p, p.startsWith('v1=')).map(p, p.substring(3))"
      sentAt: "=request.headers['stripe-signature'].split(',').filter(p, p.startsWith('t='))[0].substring(2)"
      id: =request.body.id
    github:
      type: signature
      secret: { env: GITHUB_WEBHOOK_SECRET }
      signature: { text: =body }
      signatures: "=request.headers['x-hub-signature-256'].split('sha256=')[1]"
      id: "=request.headers['x-github-delivery']"
    openai: { type: signature, secret: { env: OPENAI_WEBHOOK_SECRET } }
    twilio:
      type: signature
      secret: { env: TWILIO_AUTH_TOKEN }
      signature: { text: "=url + form.map(pair, pair.name + pair.value).join('')", hash: sha1, encoding: base64 }
      signatures: "=request.headers['x-twilio-signature']"
  allow: { "*": true }
endpoints:
  request: { only: [], unknownFields: ignore, formats: [json, form] }
  routes:
    GET /notes: note.list
    GET /notes/{id}: note.get
    POST /notes: note.create
    POST /hooks/stripe: { schemes: [stripe], operation: note.create }
    POST /hooks/github: { schemes: [github], operation: note.create }
    POST /hooks/openai: { schemes: [openai], operation: note.create }
    POST /hooks/twilio: { schemes: [twilio], operation: note.create }
