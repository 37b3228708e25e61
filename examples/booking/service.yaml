ninefold: 1

service:
  name: booking
  summary: Holds a room for ten minutes, and books it once the hold is confirmed.

resources:
  room:
    id: { prefix: room_ }
    fields:
      name: { type: string, required: true, unique: true, maxLength: 100, sort: true }
      seats: { type: integer, minimum: 1, required: true, filter: true }
    children:
      bookings: { resource: booking }
    operations:
      update:
        description: Taking seats away is refused while a booking needs them.

  booking:
    id: { prefix: bkg_ }
    fields:
      room: { type: ref, to: room, required: true, filter: true }
      starts_at: { type: timestamp, required: true, filter: true, sort: true }
      ends_at: { type: timestamp, required: true, filter: true }
      people: { type: integer, minimum: 1, default: 1, required: true }
      # Everyone sees when a room is taken, but not by whom or for what.
      booked_by:
        type: string
        required: true
        readOnly: true
        default: =caller.id
        filter: true
        read: &own =self.booked_by == caller.id || 'facilities' in caller.roles
      title: { type: string, maxLength: 200, read: *own }
    invariants:
      no_overlap:
        exclusive: { from: starts_at, to: ends_at, per: room }
        when: &live =self.status in ['held', 'confirmed']
        else: room_taken
      fits:
        that: =self.people <= self.room.seats
        when: *live
        else: room_too_small
        field: people
      at_most_a_day:
        that: =self.ends_at - self.starts_at <= duration('24h')
        field: ends_at
        message: A booking may last at most 24 hours.
    operations:
      create:
        require:
          - { that: =self.ends_at > now, field: ends_at, message: A booking must end in the future. }
      update:
        require:
          - { that: *live, else: invalid_state }
          - { that: =next.ends_at > now, field: ends_at, message: A booking must end in the future. }
      delete: false

states:
  booking:
    status:
      values: [held, confirmed, expired, canceled, over]
      initial: held
      transitions:
        confirm: { from: held, to: confirmed, repeat: ignore, wrongState: hold_gone }
        expire: { from: held, to: expired, after: 10m }
        cancel: { from: [held, confirmed], to: canceled, repeat: ignore }
        end: { from: confirmed, to: over, at: =self.ends_at }

auth:
  schemes:
    key: { type: apiKey }
  roles: [facilities]
  allow:
    room.*: ='facilities' in caller.roles
    room.get: true
    room.list: true
    booking.*: *own
    booking.get: true
    booking.list: true

errors:
  codes:
    room_taken: { status: 409, message: The room is taken for some of that time. }
    room_too_small: { status: 422, message: The room has too few seats. }
    hold_gone: { status: 409, message: This hold has expired or was canceled. }
