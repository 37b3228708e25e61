# A service with something for each page of the console.
ninefold: 1
service:
  name: outfitter
  summary: Sells outdoor gear, and looks after those who buy it.
  actions:
    quote:
      description: What shipping would cost.
      input: { kilograms: { type: integer, minimum: 1, required: true } }
      returns: { type: decimal, scale: 2, computed: =input.kilograms * 2 }
    close_day: { schedule: { cron: "0 3 * * *", zone: Europe/Berlin } }
resources:
  customer:
    id: { prefix: cus_ }
    trash: 30d
    history: true
    fields:
      name: { type: string, maxLength: 100, required: true, personal: true }
      email: { type: string, format: email, unique: true, personal: true }
      country: { type: string, enum: [DE, FR, NO, PT] }
      born: { type: date }
      photo: { type: file, accept: [image/*] }
      papers: { type: array, items: { type: file } }
  order:
    id: { prefix: ord_ }
    description: What one customer has bought at one time.
    history: true
    fields:
      customer: { type: ref, to: customer, required: true, onDelete: cascade }
      total: { type: decimal, scale: 2, required: true }
      channel: { type: string, enum: [web, shop], default: web }
      placed_at: { type: timestamp, required: true, default: =now }
      tracking: { type: string, readOnly: true }
      note: { type: string }
      tags: { type: array, items: { type: string } }
      is_large: { type: boolean, computed: =self.total > 200 }
    reports:
      by_month:
        description: Sales in each month, on the web and in the shop.
        group: { month: { field: placed_at, every: 1mo }, channel: channel }
        values: { revenue: { sum: total }, orders: count }
      by_customer: { group: { customer: customer }, values: { revenue: { sum: total } } }
      totals: { values: { orders: count, revenue: { sum: total }, average: { average: total } } }
states:
  order:
    status:
      values: [pending, paid, shipped, canceled]
      initial: pending
      transitions:
        pay: { from: pending, to: paid }
        ship:
          from: paid
          to: shipped
          input: { tracking: { type: string, required: true } }
          set: { tracking: =input.tracking }
        cancel: { from: [pending, paid], to: canceled }
        lapse: { from: pending, to: canceled, after: 14d }
auth:
  schemes:
    people:
      type: account
      owner: admin
      totp: true
      link: true
      mail: { from: hello@example.com, pages: "https://app.example.com/auth" }
    key: { type: apiKey }
  roles: [admin, staff, auditor]
  operator: { role: staff, viewer: auditor, tenant: platform }
  allow:
    "*": true
    customer.delete: ="admin" in caller.roles
    $member.*: true
    $invitation.*: true
    $key.*: true
    $webhook.*: ="admin" in caller.roles
events:
  types: { order.placed: order.create, order.paid: order.pay, order.shipped: order.ship }
  webhooks: { retries: [] }
  emails:
    receipt:
      on: order.paid
      from: Outfitter <shop@example.com>
      to: =self.customer.email
      cc: books@example.com
      subject: Thank you for your order
      text: ["We have received ", =string(self.total), ". Your order is on its way."]
