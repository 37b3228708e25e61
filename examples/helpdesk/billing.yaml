x-shared:
  - &money { type: decimal, scale: 2, required: true }
  - &rate { type: decimal, scale: 4, required: true, minimum: 0, maximum: 1 }

resources:
  plan:
    description: What this organisation pays, in euros. An operator sets it.
    id: { kind: single }
    fields:
      # The provider takes from 0.50 to 999,999.99, and these bounds keep a total within that.
      price: { <<: *money, minimum: 0.5, maximum: 40, default: "1.25", description: For each ticket. }
      quota: { type: integer, required: true, minimum: 0, maximum: 10000, default: 100, description: Tickets a month. }
      tax_rate: { <<: *rate, default: "0.19" }
      used: { type: integer, required: true, readOnly: true, default: 0, description: Tickets this month. }
    actions:
      bill:
        schedule: { every: 1mo, start: "=self.created_at.startOf('month').add('1mo')" }
        require: [{ that: =self.used > 0 }]
        effects:
          - create: invoice
            set:
              month: =now.add('-1mo').format('%Y-%m')
              tickets: =self.used
              price: =self.price
              tax_rate: =self.tax_rate
          - { update: =self, set: { used: 0 } }

  # A ticket counts when it is opened, so deleting it gives nothing back.
  ticket:
    fields:
      plan: { type: ref, to: plan, required: true, readOnly: true, hidden: true, default: current }
    operations:
      create:
        require: [{ that: =self.plan.used < self.plan.quota, else: quota_exceeded }]
        effects: [{ update: =self.plan, set: { used: =self.plan.used + 1 } }]

  invoice:
    description: One month's tickets. It keeps its own figures, whatever becomes of the plan.
    fields:
      number: { type: integer, counter: true }
      month: { type: string, required: true, unique: true }
      tickets: { type: integer, required: true }
      price: *money
      tax_rate: *rate
      net: { <<: *money, readOnly: true, default: =self.price * self.tickets }
      tax: { <<: *money, readOnly: true, default: "=(self.net * self.tax_rate).round(2, 'half_up')" }
      total: { <<: *money, readOnly: true, default: =self.net + self.tax }
    operations: { update: false, delete: false }

errors:
  codes:
    quota_exceeded: { status: 402, message: This month's tickets are used up. }
