ninefold: 1

service:
  name: expenses
  summary: Takes expense claims, has a manager approve them, and escalates those that nobody touches.

resources:
  employee:
    # The id is the subject of the employee's tokens.
    id: { kind: client }
    fields:
      name: { type: string, required: true, maxLength: 200 }
      email: { type: string, format: email, required: true }
      manager: { type: ref, to: employee, filter: true, onDelete: unset }
      bank_account: { type: string, maxLength: 34, read: "=self.id == caller.id || 'finance' in caller.roles" }

  claim:
    id: { prefix: clm_ }
    history: true
    fields:
      number: { type: integer, counter: true }
      submitter: { type: ref, to: employee, required: true, readOnly: true, default: =caller.id, filter: true }
      purpose: { type: string, required: true, maxLength: 200 }
      total: { type: decimal, scale: 2, computed: "=self.lines.sum(line, line.amount)" }
      decided_by: { type: string, readOnly: true }
      reason: { type: string, readOnly: true }
      audit_note: { type: string, readOnly: true, read: "='finance' in caller.roles" }
    children:
      lines: { resource: line, create: true, embed: true, limit: 50 }
    invariants:
      has_lines: { when: "=self.status != 'draft'", that: =self.lines.count() > 0, else: empty_claim }
      within_limit:
        that: =self.total <= 10000 && self.lines.count() <= 50
        else: over_limit
    operations:
      update: &only_drafts
        require: [{ that: "=self.status == 'draft'", else: not_a_draft }]
      delete: *only_drafts

  line:
    id: { prefix: lin_ }
    fields:
      claim: { type: ref, to: claim, required: true, immutable: true, filter: true, onDelete: cascade }
      what: { type: string, required: true, maxLength: 200 }
      amount: { type: decimal, scale: 2, exclusiveMinimum: 0, required: true }
    operations:
      create: &only_of_drafts
        require: [{ that: "=self.claim.status == 'draft'", else: not_a_draft }]
      update: *only_of_drafts
      delete: *only_of_drafts

states:
  claim:
    status:
      values: [draft, submitted, escalated, approved, rejected, paid]
      initial: draft
      transitions:
        submit: { from: draft, to: submitted }
        escalate: { from: submitted, to: escalated, after: 3d }
        approve:
          from: [submitted, escalated]
          to: approved
          set: { decided_by: =caller.id }
        reject:
          from: [submitted, escalated]
          to: rejected
          input: { reason: { type: string, required: true, maxLength: 500 } }
          set: { decided_by: =caller.id, reason: =input.reason }
        pay:
          from: approved
          to: paid
          input: { audit_note: { type: string, maxLength: 500 } }
          set: { audit_note: =input.audit_note }

auth:
  schemes:
    people:
      type: jwt
      secret: { env: EXPENSES_JWT_SECRET }
      issuer: https://login.example.com
      audience: expenses
  roles: [admin, finance]
  allow:
    employee.*: ='admin' in caller.roles
    employee.get: true
    employee.list: true

    claim.*: =self.submitter == caller.id
    claim.get: >-
      =self.submitter == caller.id || 'finance' in caller.roles
      || (self.status != 'draft' && has(self.submitter.manager) && self.submitter.manager == caller.id)
    claim.list: true
    claim.approve: &decides >-
      =self.submitter != caller.id && (
        (has(self.submitter.manager) && self.submitter.manager == caller.id)
        || (self.status == 'escalated' && 'finance' in caller.roles))
    claim.reject: *decides
    claim.pay: ="finance" in caller.roles && self.submitter != caller.id

    line.*: =self.claim.submitter == caller.id
    line.get: >-
      =self.claim.submitter == caller.id || 'finance' in caller.roles
      || (self.claim.status != 'draft' && has(self.claim.submitter.manager) && self.claim.submitter.manager == caller.id)
    line.list: true

    $event.*: ='finance' in caller.roles
    $event.stream: true

events:
  types:
    claim.submitted: claim.submit
    claim.escalated: claim.escalate
    claim.decided: [claim.approve, claim.reject]
    claim.paid: claim.pay
  emails:
    escalation:
      on: claim.escalated
      from: Expenses <expenses@example.com>
      to: finance@example.com
      cc: =self.submitter.manager.email
      subject: ["Claim ", =self.number, " has waited three days"]
      text: [=self.submitter.name, " claims ", =self.total, " for: ", =self.purpose]

errors:
  codes:
    not_a_draft: { status: 409, message: Only a draft can be changed. }
    empty_claim: { status: 422, message: A claim needs at least one line. }
    over_limit: { status: 422, message: "A claim may have 50 lines, and a total of 10000." }
