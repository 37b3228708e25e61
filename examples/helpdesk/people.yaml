service:
  actions:
    invite_customer:
      description: Agents cannot give roles themselves, and an effect can.
      input: { email: { type: string, format: email, required: true } }
      effects: [{ create: $invitation, set: { email: =input.email, roles: [customer] } }]

resources:
  member:
    description: A person in one organisation, whether they work there or are its customer.
    fields:
      name: { type: string, maxLength: 100, personal: true, search: true }
      email: { type: string, readOnly: true, search: true }
      roles: { type: array, items: { type: string }, required: true, readOnly: true, default: [], filter: true }
      staff: { type: boolean, computed: "='agent' in self.roles || 'admin' in self.roles" }
    operations: { create: false, delete: false }

auth:
  schemes:
    people:
      type: account
      owner: admin
      members: member
      copyRolesTo: roles
      mail: { from: =settings.mail_from, pages: =settings.app_url + '/auth' }
    key: { type: apiKey }
  roles: [admin, agent, customer, operator]
  operator: { role: operator, tenant: platform, brings: [] }
