callers:
  app: {}
  viewer: { claims: { access: read_only } }

properties:
  counts_add_up:
    that: >-
      =stored.batch.filter(b, b.status in ['finalizing', 'completed', 'expired'])
      .all(b, b.request_counts.completed + b.request_counts.failed == b.request_counts.total)
  only_a_completed_batch_has_output:
    that: =stored.batch.all(b, has(b.output_file_id) == (b.status == 'completed'))

scenarios:
  A file gives its bytes back:
    - run: file.create
      input: { purpose: batch, file: { name: lines.jsonl, type: text/plain, text: one line } }
      expect: { body: { filename: lines.jsonl, bytes: 8 } }
      as: file
    - { request: "GET /v1/files/{id}/content", id: =file.id, expect: { body: one line } }
    - { run: file.delete, caller: viewer, id: =file.id, expect: { error: forbidden } }
    - { run: file.delete, id: =file.id, expect: { body: { deleted: true } } }

  A batch completes by itself in seven minutes:
    - run: batch.create
      input: &batch { input_file_id: file-any, endpoint: /v1/responses, completion_window: 24h }
      as: batch
    - advance: 7m
    - { event: batch.completed, expect: { record: { request_counts: { total: 3, completed: 3, failed: 0 } } } }
    - { run: batch.cancel, id: =batch.id, expect: { error: invalid_state, headers: { x-should-retry: "false" } } }

  Canceling may be repeated:
    - { run: batch.create, input: *batch, as: batch }
    - &cancel { run: batch.cancel, id: =batch.id, expect: { body: { status: cancelling } } }
    - *cancel
    - advance: 1m
    - { event: batch.cancelled, times: 1 }

  Some file ids choose another ending:
    - { run: batch.create, input: { <<: *batch, input_file_id: file-invalid }, as: invalid }
    - { run: batch.create, input: { <<: *batch, input_file_id: file-stalled }, as: stalled }
    - advance: 24h
    - { event: batch.failed, times: 1, expect: { record: { id: =invalid.id } } }
    - { event: batch.expired, times: 1, expect: { record: { id: =stalled.id } } }
    - { event: batch.completed, times: 0 }
