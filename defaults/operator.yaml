# What becomes of whole tenants. It adds to the declarations in accounts.yaml.
resources:
  $tenant:
    fields:
      name: { filter: true }
    operations:
      get: { realm: operator, unlessNamed: allowed }
      list: { realm: operator, unlessNamed: allowed, description: "Lists every tenant, however it began." }
      update: { realm: operator, unlessNamed: allowed }
      delete:
        description: Deletes a tenant with all that it owns.
        realm: operator
        unlessNamed: allowed
        flow: true
        errors: [invalid_state]
    flows:
      rename:
        description: Gives the caller's tenant a new name. It is for an owner.
        at: POST /auth/tenant/rename
        needs: tenants
        input:
          name: { type: string, minLength: 1, maxLength: 200, required: true }
        returns:
          type: object
          fields:
            id: { type: string, required: true }
            name: { type: string, required: true }
      close:
        description: Deletes the caller's tenant with all that it owns. It is for an owner.
        at: POST /auth/tenant/close
        needs: tenants
        errors: [invalid_state]
        input:
          confirm: { type: string, maxLength: 255, required: true, description: The tenant's id. }
  $account:
    flows:
      # With either, an operator could log in as someone else.
      add: { unlessNamed: refused }
      override: { unlessNamed: refused }

states:
  $tenant:
    status:
      values: [active, suspended]
      initial: active
      transitions:
        suspend:
          description: Refuses the tenant's credentials, and keeps its data.
          from: active
          to: suspended
          repeat: ignore
          realm: operator
          unlessNamed: allowed
          flow: true
        resume:
          description: Takes the tenant's credentials again.
          from: suspended
          to: active
          repeat: ignore
          realm: operator
          unlessNamed: allowed
          flow: true

# For a service with operators. In any other, only the system runs these.
operator:
  resources:
    $tenant:
      operations:
        get: { at: "GET /auth/tenants/{id}" }
        list: { at: GET /auth/tenants }
        update: { at: "PATCH /auth/tenants/{id}" }
        delete: { at: "DELETE /auth/tenants/{id}" }
    $account:
      flows:
        add: { at: POST /auth/accounts, route: { status: 201 } }
        override: { at: POST /auth/accounts/override }
  states:
    $tenant:
      status:
        transitions:
          suspend: { servedAt: "POST /auth/tenants/{id}/suspend" }
          resume: { servedAt: "POST /auth/tenants/{id}/resume" }
