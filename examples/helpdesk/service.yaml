# A helpdesk that is sold to many organisations, each of which is a tenant.
ninefold: 1
include: [people.yaml, tickets.yaml, billing.yaml, payments.yaml, access.yaml]

service:
  name: helpdesk
  summary: Takes an organisation's support tickets, and bills it for them each month.
  settings:
    app_url: { type: string, format: url, default: "http://localhost:3000" }
    mail_from: { type: string, default: help@example.com }

endpoints:
  conventional: true
  list: { export: true }
