x-shared:
  - &agents "='agent' in caller.roles || 'admin' in caller.roles"
  - &text { type: string, required: true, minLength: 1, maxLength: 20000, search: true, personal: true }
  - &attachments { type: array, items: { type: file, maxSize: 10mb }, maxItems: 10, personal: true }
  - &stop_clock { transition: =self, name: meet, when: =self.sla == 'running' }

resources:
  ticket:
    trash: 30d
    history: true
    fields:
      number: { type: integer, counter: true, filter: true }
      subject: { <<: *text, maxLength: 200 }
      body: { <<: *text, immutable: true }
      attachments: *attachments
      requester:
        { type: ref, to: member, required: true, readOnly: true, default: =caller.id, filter: true, onErase: cascade }
      priority: { type: string, enum: [normal, urgent], required: true, default: normal, filter: true, write: *agents }
      assignee:
        type: ref
        to: member
        filter: true
        read: *agents
        write: "=('agent' in caller.roles || 'admin' in caller.roles) && (!has(next.assignee) || next.assignee.staff)"
      tags:
        type: array
        items: { type: string, pattern: "^[a-z0-9-]{1,30}$" }
        uniqueItems: true
        maxItems: 20
        filter: true
        read: *agents
        write: *agents
      watchers:
        { type: array, items: { type: ref, to: member }, required: true, readOnly: true, default: [], filter: true, read: *agents }
      reply_by:
        type: timestamp
        computed: "=self.created_at + duration(self.priority == 'urgent' ? '1h' : '8h')"
    children:
      comments: { resource: comment }
    # Where `create` has effects, as in billing.yaml, these two get routes only if they are named.
    operations: { update: {}, delete: {} }
    actions:
      watch: { set: { watchers: =self.watchers.with(caller.id) } }
      unwatch:
        input: { member: { type: string, description: Someone other than the caller. } }
        set: { watchers: =self.watchers.without(input.?member.orValue(caller.id)) }
    reports:
      dashboard:
        group: { status: status, sla: sla }
        values: { tickets: count, oldest: { min: created_at } }

  comment:
    trash: 30d
    fields:
      ticket: { type: ref, to: ticket, required: true, filter: true, onDelete: cascade }
      author: { type: ref, to: member, required: true, readOnly: true, default: =caller.id }
      internal: { type: boolean, required: true, default: false, write: *agents, description: A note among agents. }
      body: *text
      attachments: *attachments
    operations:
      update: false
      delete: {}
      create:
        require: [{ that: =self.ticket.status != 'closed', else: invalid_state, message: The ticket is closed. }]
        effects:
          - transition: =self.ticket
            name: meet
            when: =self.ticket.sla == 'running' && !self.internal && self.author != self.ticket.requester
          - transition: =self.ticket
            name: reopen
            when: =self.ticket.status == 'solved' && !self.internal && self.author == self.ticket.requester

states:
  ticket:
    status:
      values: [open, solved, closed]
      initial: open
      transitions:
        solve: { from: open, to: solved, effects: [*stop_clock] }
        reopen: { from: solved, to: open }
        close: { from: [open, solved], to: closed, repeat: ignore, effects: [*stop_clock] }
        expire: { from: solved, to: closed, after: 7d }
    sla:
      description: Whether the ticket was answered, solved or closed by `reply_by`.
      values: [running, met, breached]
      initial: running
      transitions:
        meet: { from: running, to: met }
        breach: { from: running, to: breached, at: =self.reply_by }

events:
  types:
    comment.created: comment.create
    ticket.breached: ticket.breach
  emails:
    answer:
      on: comment.created
      when: "=!self.internal && self.author != self.ticket.requester && size(self.ticket.requester.roles) > 0"
      from: =settings.mail_from
      to: =self.ticket.requester.email
      subject: ["Your ticket ", =string(self.ticket.number), " has an answer"]
      text: [=settings.app_url, /tickets/, =self.ticket.id]
    activity:
      on: comment.created
      from: =settings.mail_from
      to: >-
        =(has(self.ticket.assignee) ? self.ticket.watchers.with(self.ticket.assignee) : self.ticket.watchers)
        .filter(m, m != self.author && m.staff && has(m.email)).map(m, m.email)
      subject: ["Ticket ", =string(self.ticket.number), " has a new comment"]
      text: [=settings.app_url, /tickets/, =self.ticket.id]
    breach:
      on: ticket.breached
      from: =settings.mail_from
      to: "=(has(self.assignee) ? self.watchers.with(self.assignee) : self.watchers).filter(m, m.staff && has(m.email)).map(m, m.email)"
      subject: ["Ticket ", =string(self.number), " is overdue"]
      text: [=settings.app_url, /tickets/, =self.id]
