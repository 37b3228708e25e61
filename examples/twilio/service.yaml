# An unofficial stand-in for Twilio's messages API. README.md says what it covers.
ninefold: 1

service:
  name: twilio
  summary: Takes messages, pretends to deliver them, and reports each step.

resources:
  message:
    # The prefix of a sid depends on the request, so it is a field of its own and the real id is hidden.
    id: { field: key, hidden: true, alphabet: hex, length: 32 }
    timestamps: { created: date_created, updated: date_updated }
    fields:
      sid: { type: string, required: true, readOnly: true, unique: true }
      account_sid: { type: string, required: true, readOnly: true, default: =caller.tenant }
      to: { type: string, required: true, immutable: true, filter: true, pattern: '^\+[1-9]\d{6,14}$' }
      from: { type: string, immutable: true, filter: true, pattern: '^(\+[1-9]\d{6,14}|[A-Za-z0-9 ]{1,11})$' }
      messaging_service_sid: { type: string, immutable: true, pattern: "^MG[0-9a-fA-F]{32}$" }
      body: { type: string, required: true, default: "", maxLength: 1600 }
      media_urls:
        type: array
        items: { type: string, format: url }
        maxItems: 10
        required: true
        default: []
        immutable: true
        hidden: true
      status_callback: { type: string, format: webhook-url, immutable: true, hidden: true }
      schedule_type: { type: string, const: fixed, immutable: true, hidden: true }
      send_at: { type: timestamp, immutable: true, hidden: true }
      num_segments: { type: string, readOnly: true }
      date_sent: { type: timestamp, readOnly: true, filter: true }
      price: { type: decimal, scale: 5, readOnly: true }
      error_code: { type: integer, readOnly: true }
      error_message: { type: string, readOnly: true }
      num_media: { type: string, computed: =string(size(self.media_urls)) }
      price_unit: { type: string, computed: USD }
      direction: { type: string, computed: outbound-api }
      api_version: { type: string, computed: "2010-04-01" }
      path: { type: string, hidden: true, computed: ='/2010-04-01/Accounts/' + self.account_sid + '/Messages/' + self.sid }
      uri: { type: string, computed: =self.path + '.json' }
      subresource_uris:
        type: json
        computed: { media: =self.path + '/Media.json', feedback: =self.path + '/Feedback.json' }
    operations:
      create:
        require:
          - { that: =has(self.from) || has(self.messaging_service_sid), else: sender_required }
          - { that: "=self.body != '' || size(self.media_urls) > 0", else: body_required }
          - that: =has(self.send_at) == has(self.schedule_type) && (!has(self.send_at) || has(self.messaging_service_sid))
            else: schedule_incomplete
          - { that: =!has(self.send_at) || self.send_at > now, else: schedule_past }
        set:
          sid: "=(size(self.media_urls) > 0 ? 'MM' : 'SM') + self.key"
          num_segments: "=string(size(self.body) <= 160 ? 1 : (size(self.body) + 152) / 153)"
      update:
        require:
          - { that: "=next.body == self.body || next.body == ''", else: not_a_redaction }
      delete:
        require:
          - that: =!(self.status in ['accepted', 'scheduled', 'queued', 'sending'])
            else: in_progress

states:
  message:
    status:
      values: [accepted, scheduled, queued, sending, sent, delivered, undelivered, failed, canceled, read]
      initial: "=has(self.send_at) ? 'scheduled' : has(self.messaging_service_sid) ? 'accepted' : 'queued'"
      transitions:
        enqueue:
          from: accepted
          to: queued
          after: 1s
          set: &pick_sender { from: "=self.?from.orValue('+15005550006')" }
        release: { from: scheduled, to: queued, at: =self.send_at, set: *pick_sender }
        cancel: { from: scheduled, to: canceled, onUpdate: true, repeat: error }
        dispatch: { from: queued, to: sending, after: 1s }
        # No carrier is involved: the end of the number decides what happens.
        send:
          from: sending
          to: "=self.to.endsWith('0008') ? 'failed' : 'sent'"
          after: 1s
          set:
            date_sent: =now
            price: "=next.status == 'sent' ? decimal('-0.0079') * int(self.?num_segments.orValue('1')) : null"
            error_code: "=next.status == 'failed' ? 30008 : null"
            error_message: "=next.status == 'failed' ? 'Unknown error' : null"
        settle:
          from: sent
          to: "=self.to.endsWith('0003') ? 'undelivered' : 'delivered'"
          after: 1s
          set:
            error_code: "=next.status == 'undelivered' ? 30003 : null"
            error_message: "=next.status == 'undelivered' ? 'Unreachable destination handset' : null"
        # It has no route: use `ninefold run`.
        read: { from: delivered, to: read }

endpoints:
  base: /2010-04-01/Accounts/{AccountSid}
  params: { AccountSid: =caller.tenant }
  time: { input: rfc3339, output: rfc2822 }
  headers: { Twilio-Request-Id: =request.id }
  expand: false
  request:
    formats: form
    case: pascal
    unknownFields: ignore
    unknownParameters: ignore
    readOnlyFields: ignore
  list:
    by: [cursor, page]
    cursor: { name: PageToken }
    page: { name: Page, first: 0 }
    limit: { name: PageSize, default: 50, max: 1000 }
    sort: { name: false }
    fieldFilters: false
    filters:
      To: { field: to, operator: eq }
      From: { field: from, operator: eq }
      DateSent: { field: date_sent, operator: eq }
      DateSent<: { field: date_sent, operator: lte }
      DateSent>: { field: date_sent, operator: gte }
  replies:
    list:
      body:
        messages: =items
        page: =page.number
        page_size: =page.limit
        start: =page.offset
        end: "=page.offset + (page.count > 0 ? page.count - 1 : 0)"
        uri: =page.self
        first_page_uri: =page.first
        previous_page_uri: =page.previous
        next_page_uri: =page.next
  resources:
    message:
      request:
        names: { media_urls: MediaUrl }
  routes:
    POST /Messages.json: message.create
    GET /Messages.json: message.list
    GET /Messages/{Sid}.json: message.get
    POST /Messages/{Sid}.json: message.update
    DELETE /Messages/{Sid}.json: message.delete

# An account is a tenant, and its auth token is a key. The token also signs callbacks, so it is kept.
auth:
  schemes:
    token: { type: apiKey, basic: { user: tenant }, prefix: "", alphabet: hex, length: 32, recoverable: true }
  allow: { "*": true }

events:
  types:
    message.status: [message.enqueue, message.release, message.cancel, message.dispatch, message.send, message.settle, message.read]
  body:
    MessageSid: =self.sid
    MessageStatus: =self.status
    SmsSid: =self.sid
    SmsStatus: =self.status
    AccountSid: =self.account_sid
    MessagingServiceSid: =self.messaging_service_sid
    From: =self.from
    To: =self.to
    ErrorCode: =self.error_code
    ApiVersion: "2010-04-01"
  webhooks:
    format: form
    subscriptions: false
    destinations:
      status_callback: { url: =self.status_callback, secret: { apiKey: true } }
    signature:
      text: =url + form.map(pair, pair.name + pair.value).join('')
      hash: sha1
      encoding: base64
    headers: { X-Twilio-Signature: =signature }

errors:
  mediaType: application/json
  body:
    code: =error.code
    message: =error.message
    more_info: ='https://www.twilio.com/docs/errors/' + string(error.code)
    status: =error.status
  codes:
    unauthenticated: { code: 20003, message: Authenticate }
    not_found: { code: 20404, message: ='The requested resource ' + request.path + ' was not found' }
    method_not_allowed: { code: 20004 }
    rate_limited: { code: 20429, message: Too Many Requests }
    validation_failed: { status: 400, code: 20001 }
    malformed_request: { code: 20001 }
    invalid_state: { status: 400, code: 30409, message: Message is not in a cancelable state. }
    sender_required: { status: 400, code: 21603, message: A 'From' or 'MessagingServiceSid' parameter is required. }
    body_required: { status: 400, code: 21602, message: Message body is required. }
    schedule_incomplete: { status: 400, code: 35111, message: "Scheduling needs SendAt, ScheduleType and MessagingServiceSid." }
    schedule_past: { status: 400, code: 35114, message: SendAt must be in the future. }
    not_a_redaction: { status: 400, code: 20001, message: Body can only be set to the empty string. }
    in_progress: { status: 409, code: 20009, message: A message cannot be deleted before it is complete. }
  cases:
    - { field: to, rule: required, code: 21604, message: A 'To' phone number is required. }
    - { field: to, rule: pattern, code: 21211, message: The 'To' number is not a valid phone number. }
    - { field: from, rule: pattern, code: 21212, message: The 'From' number is not a valid phone number. }
    - { field: body, rule: maxLength, code: 21617, message: The message body exceeds the 1600 character limit. }
    - { field: status_callback, code: 21609 }
    # Every code is a number, also for the errors that are not named above.
    - { when: =type(error.code) == string, code: =20000 + error.status }

limits:
  idempotency: false
  rate:
    account: { requests: 100, per: 1s, by: tenant }
  headers: {}
