# An unofficial slice of OpenAI's API. README.md says what it covers.
ninefold: 1

service:
  name: openai
  summary: Keeps files, takes a long job, reports its progress, and cancels it on request.

resources:
  file:
    id: { prefix: file-, length: 22 }
    timestamps: { updated: false }
    fields:
      file: { type: file, required: true, maxSize: 512mb }
      purpose: { type: string, required: true, enum: [assistants, batch, fine-tune, vision, user_data, evals] }
    shape:
      id: =self.id
      object: file
      bytes: =self.file.size
      created_at: =self.created_at
      filename: =self.file.name
      purpose: =self.purpose
      status: processed
    operations: { update: false }

  batch:
    id: { prefix: batch_, alphabet: hex, length: 32 }
    timestamps: { updated: false }
    fields:
      object: { type: string, computed: batch }
      # No file is read. A few ids choose another outcome than success.
      input_file_id: { type: string, required: true, pattern: "^file-", maxLength: 100 }
      endpoint:
        type: string
        required: true
        enum:
          - /v1/responses
          - /v1/chat/completions
          - /v1/completions
          - /v1/embeddings
          - /v1/moderations
          - /v1/images/generations
          - /v1/images/edits
          - /v1/videos
      completion_window: { type: string, required: true, enum: [24h] }
      metadata:
        type: map
        values: { type: string, maxLength: 512 }
        propertyNames: { maxLength: 64 }
        maxProperties: 16
      request_counts:
        type: object
        required: true
        readOnly: true
        default: { total: 0, completed: 0, failed: 0 }
        fields:
          total: { type: integer, required: true }
          completed: { type: integer, required: true }
          failed: { type: integer, required: true }
      errors: { type: json, readOnly: true }
      file_tail: { type: string, required: true, readOnly: true, hidden: true, generate: { bytes: 10 } }
      output_file_id: { type: string, readOnly: true }
      error_file_id: { type: string, readOnly: true }
      expires_at: { type: timestamp, required: true, readOnly: true, default: =now + duration('24h') }
      in_progress_at: &moment { type: timestamp, readOnly: true }
      finalizing_at: *moment
      completed_at: *moment
      failed_at: *moment
      expired_at: *moment
      cancelling_at: *moment
      cancelled_at: *moment
    operations:
      update: false
      delete: false
      create:
        input:
          output_expires_after:
            type: object
            fields:
              anchor: { type: string, required: true, enum: [created_at] }
              seconds: { type: integer, required: true, minimum: 3600, maximum: 2592000 }

states:
  batch:
    status:
      values: [validating, in_progress, finalizing, completed, failed, expired, cancelling, cancelled]
      initial: validating
      transitions:
        start:
          from: validating
          to: in_progress
          after: 1m
          require: [{ that: =self.input_file_id != 'file-invalid' }]
          set:
            in_progress_at: =now
            request_counts: { total: 3, completed: 0, failed: 0 }
        fail:
          from: validating
          to: failed
          after: 1m
          require: [{ that: =self.input_file_id == 'file-invalid' }]
          set:
            failed_at: =now
            errors:
              object: list
              data: [{ code: invalid_json_line, line: 1, message: This line is not JSON., param: null }]
        finalize:
          from: in_progress
          to: finalizing
          after: 5m
          require: [{ that: =self.input_file_id != 'file-stalled' }]
          set:
            finalizing_at: =now
            request_counts:
              total: =self.request_counts.total
              completed: "=self.request_counts.total - (self.input_file_id == 'file-partial' ? 1 : 0)"
              failed: "=self.input_file_id == 'file-partial' ? 1 : 0"
        complete:
          from: finalizing
          to: completed
          after: 1m
          set:
            completed_at: =now
            output_file_id: ='file-Ou' + self.file_tail
            error_file_id: "=self.request_counts.failed > 0 ? 'file-Er' + self.file_tail : null"
        expire:
          from: in_progress
          to: expired
          at: =self.expires_at
          set:
            expired_at: =now
            error_file_id: ='file-Er' + self.file_tail
            request_counts: { total: =self.request_counts.total, completed: 0, failed: =self.request_counts.total }
        cancel:
          from: [validating, in_progress]
          to: cancelling
          # The SDK retries a POST whose reply was lost, and sends no idempotency key.
          repeat: ignore
          set: { cancelling_at: =now }
        stop: { from: cancelling, to: cancelled, after: 1m, set: { cancelled_at: =now } }

endpoints:
  base: /v1
  time: { input: unix, output: unix }
  headers: { x-request-id: =request.id }
  expand: false
  list:
    by: id
    id: { after: after, before: false }
    limit: { default: 20, max: 100 }
    sort: { name: false }
    fieldFilters: false
  replies:
    record: { headers: {} }
    created: { status: 200, headers: {} }
    list:
      body: { object: list, data: =items, first_id: =page.first_id, last_id: =page.last_id, has_more: =page.has_more }
  routes:
    POST /files: { operation: file.create, request: { formats: multipart } }
    GET /files:
      operation: file.list
      list:
        limit: { default: 10000, max: 10000 }
        sort: { name: false, direction: { name: order } }
        filters: { purpose: { operator: eq } }
    GET /files/{id}: file.get
    GET /files/{id}/content: { operation: file.get, file: file }
    DELETE /files/{id}: { operation: file.delete, status: 200, body: { id: =self.id, object: file, deleted: true } }

    POST /batches: batch.create
    GET /batches: { operation: batch.list, list: { filters: { status: { operator: eq } } } }
    GET /batches/{id}: batch.get
    POST /batches/{id}/cancel: batch.cancel

    # These stand in for the dashboard, where OpenAI's users set up webhooks.
    POST /dashboard/webhooks: { operation: $webhook.create, base: false }
    GET /dashboard/webhooks: { operation: $webhook.list, base: false }
    PATCH /dashboard/webhooks/{id}: { operation: $webhook.update, base: false }
    DELETE /dashboard/webhooks/{id}: { operation: $webhook.delete, base: false }
    POST /dashboard/webhooks/{id}/rotate: { operation: $webhook.rotate, base: false }

auth:
  schemes:
    key: { type: apiKey, prefix: sk-, length: 48 }
  allow:
    file.get: true
    file.list: true
    batch.get: true
    batch.list: true
    batch.*: &writer "=caller.claims.?access.orValue('') != 'read_only'"
    file.*: *writer
    $webhook.*: *writer

# Signatures and retries are the defaults, which follow Standard Webhooks.
events:
  id: { prefix: evt_, alphabet: hex, length: 32 }
  body:
    id: =event.id
    object: event
    type: =event.type
    created_at: =event.timestamp
    data: { id: =self.id }
  types:
    batch.completed: batch.complete
    batch.failed: batch.fail
    batch.expired: batch.expire
    batch.cancelled: batch.stop

errors:
  mediaType: application/json
  data: { type: invalid_request_error }
  body:
    error: { message: =error.message, type: =error.data.type, param: =error.param, code: =error.code }
  codes:
    validation_failed: { status: 400, code: invalid_value }
    malformed_request: { code: invalid_value }
    unauthenticated: { code: invalid_api_key }
    forbidden: { code: insufficient_permissions }
    invalid_state:
      message: "='Cannot cancel a batch with the status ' + error.?state.orValue('') + '.'"
      # Without this, the SDK sends a request that gets 409 three times.
      headers: { x-should-retry: "false" }
    rate_limited: { code: rate_limit_exceeded, data: { type: requests } }
    internal: { data: { type: server_error } }
    unavailable: { data: { type: server_error } }
    timeout: { data: { type: server_error } }
  cases:
    - { rule: required, code: missing_required_parameter }
    - { rule: additionalProperties, code: unknown_parameter }
    - { rule: type, code: invalid_type }
    - { rule: maxLength, code: string_above_max_length }

limits:
  idempotency: false
  rate:
    project: { requests: 10000, per: 1m, by: tenant }
  headers:
    x-ratelimit-limit-requests: =rate.limit
    x-ratelimit-remaining-requests: =rate.remaining
    x-ratelimit-reset-requests: >-
      =(rate.reset >= 60 ? string(rate.reset / 60) + 'm' : '') + string(rate.reset % 60) + 's'
