resources:
  member:
    description: A person in one organisation, whether they work there or are its customer.
    fields:
      name: { type: string, maxLength: 100, personal: true, search: true }
      email: { type: string, readOnly: true, search: true }
    operations: { create: false, delete: false }

auth:
  schemes:
    people:
      type: account
      owner: admin
      members: member
      mail: { from: =settings.mail_from, pages: =settings.app_url + '/auth' }
    key: { type: apiKey }
  roles: [admin, agent, customer, operator]
  operator: { role: operator, tenant: platform }
