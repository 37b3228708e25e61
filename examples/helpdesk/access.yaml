# Who may do what. What is not named here is refused. tickets.yaml keeps some fields to agents.
x-callers:
  - &admins "='admin' in caller.roles"
  - &agents "='agent' in caller.roles || 'admin' in caller.roles"
  - &members "=caller.roles.exists(role, role in ['admin', 'agent', 'customer'])"
  # An admin can give any role in their organisation, so these two go by the caller's id.
  - &operators "=caller.id.startsWith('$operator:')"
  - &provider "=caller.id == 'provider'"
  - &billing "='admin' in caller.roles || caller.id.startsWith('$operator:')"

auth:
  allow:
    $tenant.create: true
    $tenant.rename: true
    $invitation.*: *admins
    invite_customer: *agents
    $member.*: *admins
    $key.*: *members
    $batch.run: *agents
    $delivery.*: *operators

    member.get: "='agent' in caller.roles || 'admin' in caller.roles || self.id == caller.id"
    member.list: *agents
    member.update: =self.id == caller.id
    member.erase: *admins
    member.disclose: *admins

    ticket.get: "='agent' in caller.roles || 'admin' in caller.roles || self.requester == caller.id"
    ticket.list: *members
    ticket.create: *members
    ticket.update: *agents
    ticket.solve: *members
    ticket.reopen: *members
    ticket.close: *agents
    ticket.meet: false # Only an answer, `solve` or `close` stops the clock.
    ticket.watch: *agents
    ticket.unwatch: *agents
    ticket.dashboard: *agents
    ticket.delete: *admins
    ticket_history.list: *agents

    comment.get: >-
      ='agent' in caller.roles || 'admin' in caller.roles
      || (self.ticket.requester == caller.id && !self.internal)
    comment.list: *members
    comment.create: *members
    comment.delete: *admins

    plan.get: *billing
    plan.update: *operators
    invoice.get: "='admin' in caller.roles || caller.id.startsWith('$operator:') || caller.id == 'provider'"
    invoice.list: *billing
    invoice.create: false # Only `plan.bill` issues one.
    invoice.pay: *admins
    invoice.settle: *provider
    invoice.decline: *provider
