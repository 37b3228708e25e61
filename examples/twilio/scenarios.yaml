properties:
  what_is_sent_has_a_sender_and_a_price:
    that: >-
      =stored.message.filter(m, m.status in ['sent', 'delivered', 'undelivered', 'read'])
      .all(m, has(m.from) && m.?price.orValue(decimal('0')) < 0)
  failures_have_a_code:
    that: =stored.message.all(m, has(m.error_code) == (m.status in ['failed', 'undelivered']))

scenarios:
  A message is delivered step by step, and each step is reported:
    - run: message.create
      input: &hello { to: "+15551230001", from: "+15005550006", body: Hello, status_callback: =inbox }
      expect: { status: 201, body: { status: queued, num_segments: "1" } }
      as: message
    - { run: message.delete, id: =message.sid, expect: { error: in_progress } }
    - advance: 3s
    - { webhook: message.status, expect: { body: { MessageStatus: sending } } }
    - { webhook: message.status, expect: { body: { MessageStatus: sent } } }
    - { webhook: message.status, expect: { body: { MessageSid: =message.sid, MessageStatus: delivered } } }
    - { run: message.read, id: "=stored.message[0].key" }
    - { run: message.update, id: =message.sid, input: { body: Bye }, expect: { error: not_a_redaction } }
    - { run: message.update, id: =message.sid, input: { body: "" }, expect: { body: { body: "", price: -0.0079 } } }
    - { run: message.delete, id: =message.sid, expect: { status: 204 } }

  The end of the number decides what becomes of a message:
    - { run: message.create, input: { <<: *hello, to: "+15551230008" }, as: failing }
    - { run: message.create, input: { <<: *hello, to: "+15551230003" }, as: lost }
    - advance: 3s
    - { run: message.get, id: =failing.sid, expect: { body: { status: failed, error_code: 30008 } } }
    - { run: message.get, id: =lost.sid, expect: { body: { status: undelivered, error_code: 30003 } } }

  A scheduled message goes at its time, unless it is canceled:
    - run: message.create
      input: &pooled { to: "+15551230001", body: Hi, messaging_service_sid: MG0123456789abcdef0123456789abcdef }
      as: at_once
    - run: message.create
      input: &later { <<: *pooled, schedule_type: fixed, send_at: =now + duration('1h') }
      as: kept
    - { run: message.create, input: *later, as: dropped }
    - { run: message.update, id: =dropped.sid, input: { status: canceled } }
    - advance: 1h
    - { run: message.get, id: =kept.sid, expect: { body: { status: queued } } }
    - { run: message.get, id: =dropped.sid, expect: { body: { status: canceled } } }
    - { run: message.get, id: =at_once.sid, expect: { body: { status: delivered } } }

  Each mistake has its own code:
    - { run: message.create, input: { to: "+15551230001", body: Hi }, expect: { error: sender_required } }
    - { run: message.create, input: { <<: *hello, body: "" }, expect: { error: body_required } }
    - { run: message.create, input: { <<: *pooled, schedule_type: fixed }, expect: { error: schedule_incomplete } }
    - { run: message.create, input: { <<: *later, send_at: 2020-01-01 }, expect: { error: schedule_past } }
    - { run: message.create, input: { <<: *hello, to: nobody }, expect: { status: 400, body: { code: 21211 } } }
