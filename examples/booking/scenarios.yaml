now: 2030-03-04T08:00:00Z

callers:
  ann: {}
  bob: {}
  manager: { roles: [facilities] }

properties:
  no_room_is_booked_twice:
    that: >-
      =stored.booking.filter(a, a.status in ['held', 'confirmed']).all(a, !stored.booking.exists(b,
      b != a && b.room == a.room && b.status in ['held', 'confirmed']
      && b.starts_at < a.ends_at && a.starts_at < b.ends_at))
  everyone_has_a_seat:
    that: =stored.booking.all(b, !(b.status in ['held', 'confirmed']) || b.people <= b.room.seats)
  no_booking_is_longer_than_a_day:
    that: =stored.booking.all(b, b.ends_at - b.starts_at <= duration('24h'))
  no_hold_outlives_ten_minutes:
    that: =stored.booking.all(b, b.status != 'held' || now < b.created_at + duration('10m'))
  nothing_is_booked_in_the_past:
    that: =stored.booking.all(b, b.ends_at > b.created_at)

setup:
  - run: room.create
    caller: manager
    input: { name: Attic, seats: 4 }
    as: attic
  - run: booking.create
    input:
      room: =attic.id
      starts_at: 2030-03-04T09:00:00Z
      ends_at: 2030-03-04T10:00:00Z
      people: 3
      title: Surprise party
    expect: { body: { status: held, booked_by: ann } }
    as: party

scenarios:
  A booking may start when another ends, but not before:
    - run: booking.create
      input: { room: =attic.id, starts_at: 2030-03-04T10:00:00Z, ends_at: 2030-03-04T10:30:00Z }
    - &overlapping
      run: booking.create
      caller: bob
      input: &within { room: =attic.id, starts_at: 2030-03-04T09:10:00Z, ends_at: 2030-03-04T09:20:00Z }
      expect: { error: room_taken }
    - run: booking.update
      id: =party.id
      input: { ends_at: 2030-03-04T10:01:00Z }
      expect: { error: room_taken }
    - run: booking.update
      id: =party.id
      input: { ends_at: 2030-03-04T09:59:00Z }

  Another room is free at the same time:
    - { run: room.create, caller: manager, input: { name: Cellar, seats: 1 }, as: cellar }
    - run: booking.create
      input: { <<: *within, room: =cellar.id }

  Canceling frees the room, and only its booker may:
    - { run: booking.cancel, caller: bob, id: =party.id, expect: { error: forbidden } }
    - { run: booking.cancel, id: =party.id }
    - { run: booking.create, caller: bob, input: *within }
    - { run: booking.update, id: =party.id, input: { people: 2 }, expect: { error: invalid_state } }

  A hold expires after ten minutes:
    - advance: 9m
    - *overlapping
    - advance: 1m
    - { run: booking.create, caller: bob, input: *within }
    - { run: booking.confirm, id: =party.id, expect: { error: hold_gone } }

  A confirmed booking lasts until its end:
    - { run: booking.confirm, id: =party.id }
    - advance: 30m
    - *overlapping
    - advance: =party.ends_at
    - { run: booking.get, id: =party.id, expect: { body: { status: over } } }

  A booking ends after it starts, in the future, and within a day:
    - run: booking.create
      input: { room: =attic.id, starts_at: 2030-03-05, ends_at: 2030-03-05 }
      expect: { error: validation_failed, body: { errors: [{ pointer: /ends_at }] } }
    - run: booking.create
      input: { room: =attic.id, starts_at: 2030-03-05, ends_at: 2030-03-06T00:01:00Z }
      expect: { body: { detail: A booking may last at most 24 hours. }, status: 422 }
    - run: booking.create
      input: { room: =attic.id, starts_at: 2030-03-04, ends_at: =now }
      expect: &past { body: { detail: A booking must end in the future. }, status: 422 }
    - run: booking.update
      id: =party.id
      input: { starts_at: 2030-03-04, ends_at: =now }
      expect: *past

  A room always has seats for its bookings:
    - { run: booking.update, id: =party.id, input: { people: 5 }, expect: { error: room_too_small } }
    - { run: room.update, caller: manager, id: =attic.id, input: { seats: 2 }, expect: { error: room_too_small } }
    - { run: room.update, id: =attic.id, input: { seats: 9 }, expect: { error: forbidden } }

  Others see when a room is taken, but not by whom or for what:
    - run: room.get
      caller: bob
      id: =attic.id
      query: { expand: bookings }
      expect: { body: { bookings: [{ starts_at: =party.starts_at, title: null, booked_by: null }] } }
    - { run: booking.list, caller: bob, query: { booked_by: ann }, expect: { body: { data: [] } } }
    - { run: booking.list, query: { booked_by: ann }, expect: { body: { data: [{ id: =party.id }] } } }
