# Sample data, for local use only.
tenant: acme
people:
  - { email: ada@example.com, password: &password a horse that staples, roles: [admin], profile: { name: Ada } }
  - { email: ben@example.com, password: *password, roles: [agent], profile: { name: Ben } }
  - { email: cleo@example.com, password: *password, roles: [customer], profile: { name: Cleo } }
records:
  plan:
    - { id: current, used: 2 }
  ticket:
    - id: printer
      subject: The printer is on fire
      body: It began with page 3.
      requester: cleo@example.com
      priority: urgent
      assignee: ben@example.com
      watchers: [ben@example.com]
      tags: [hardware]
    - { id: login, subject: I cannot log in, body: Since Monday., requester: cleo@example.com, status: solved, sla: met }
  comment:
    - { id: note, ticket: printer, author: ben@example.com, internal: true, body: The third one this year. }
    - { id: answer, ticket: login, author: ben@example.com, body: Caps lock was on. }
  invoice:
    - { id: first, month: 2025-12, tickets: 42, price: "1.25", tax_rate: "0.19" }
