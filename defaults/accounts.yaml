# Accounts, tenants, memberships and keys. src/compiler/built-in.ts says which services have each, and
# src/compiler/service/declarations.ts explains the keys that only built-in operations have.
x-fields:
  - &email { type: string, format: email, maxLength: 254, required: true }
  - &password { type: string, maxLength: 1024, required: true }
  - &token { type: string, maxLength: 200, required: true, description: From the mailed link. }
  - &otp
    type: string
    maxLength: 100
    description: The authenticator's code or a recovery code, if the account has a second factor.
  - &current
    type: string
    maxLength: 1024
    description: The present password. An account without one needs a login from the last 10 minutes.
  - &roles { type: array, items: { type: string }, uniqueItems: true, required: true, default: [] }
  - &owned { type: string, required: true, hidden: true }
  - &digest { type: string, maxLength: 64, unique: true, readOnly: true, writeOnly: true }
  - &lapse { type: timestamp, required: true, sort: true }
  - &profile { type: json, writeOnly: true }
  - &none { create: false, get: false, list: false, update: false, delete: false }
  - &session
    type: object
    fields:
      token: { type: string, required: true, description: The credential. It is shown only here. }
      expires_at: { type: timestamp, required: true }
  - &membership
    type: object
    fields:
      id: { type: string, required: true }
      name: { type: string, required: true }
      roles: { type: array, items: { type: string }, required: true }

resources:
  $account:
    description: A person who can log in.
    id: { prefix: acc_ }
    fields:
      email: { type: string, required: true, personal: true }
      verified_at: { type: timestamp }
      address: { type: string, maxLength: 254, required: true, unique: true, writeOnly: true }
      password: { type: string, writeOnly: true }
      profile: *profile
      # It counts up when the owner of the address takes the account from whoever registered it.
      era: { type: integer, required: true, default: 0, hidden: true }
      # Set until the account is first used.
      expires_at: { type: timestamp, sort: true, hidden: true }
    operations: *none
    flows:
      signup:
        description: Registers an address, and mails it a link.
        at: POST /auth/signup
        realm: open
        takesProfile: needed
        route: { status: 202 }
        input: { email: *email, password: *password }
      verify:
        description: Proves the address. The password that is sent here becomes the account's.
        at: POST /auth/verify
        realm: open
        needs: mail
        input: { token: *token, password: { type: string, maxLength: 1024 } }
      resend:
        description: Mails the link that proves the address again.
        at: POST /auth/resend
        realm: session
        needs: resend
        route: { status: 202 }
      login:
        description: Opens a session.
        at: POST /auth/login
        realm: open
        errors: [unauthenticated, otp_required, rate_limited]
        route: { status: 201 }
        input: { email: *email, password: *password, otp: *otp }
        returns: *session
      send_link:
        description: Mails a link and a code that log in, if the address has an account.
        at: POST /auth/link
        realm: open
        needs: link
        route: { status: 202 }
        input: { email: *email }
      redeem:
        description: Opens a session with a link's token, or with an address and its code.
        at: POST /auth/redeem
        realm: open
        needs: redeem
        errors: [unauthenticated, otp_required, rate_limited]
        route: { status: 201 }
        input:
          token: { type: string, maxLength: 200 }
          email: { type: string, format: email, maxLength: 254 }
          code: { type: string, maxLength: 100 }
          otp: *otp
        returns: *session
      authorize:
        description: Sends a browser to a provider, to log in there.
        at: GET /auth/providers/{provider}
        realm: open
        needs: providers
        route: &redirect
          status: 303
          headers: { Location: =result.url }
          body: null
          request: { query: true, unknownFields: ignore, unknownParameters: ignore }
        input:
          provider: &provider { type: string, required: true }
          return_to: { type: string, maxLength: 2000, description: "Handed to your login page, once checked." }
        returns: &onward { type: object, fields: { url: { type: string, required: true } } }
      callback:
        description: Takes the browser back from a provider, and sends it to your login page with a token.
        at: GET /auth/providers/{provider}/callback
        realm: open
        needs: providers
        route: *redirect
        input: { provider: *provider }
        returns: *onward
      logout:
        description: Ends this session.
        at: POST /auth/logout
        realm: session
      recover:
        description: Mails a link that resets the password, if the address has an account.
        at: POST /auth/recover
        realm: open
        needs: mail
        route: { status: 202 }
        input: { email: *email }
      reset:
        description: Sets a new password. Every session and every pending link ends.
        at: POST /auth/reset
        realm: open
        needs: mail
        input: { token: *token, password: *password }
      get:
        description: Reads the caller's account, with its tenants.
        at: GET /auth/me
        kind: lookup
        realm: session
        returns: &own
          type: object
          fields:
            id: { type: string, required: true }
            email: { type: string, required: true }
            tenants: { type: array, items: *membership, required: true }
      update:
        description: Changes the caller's address, password and profile. What is left out stays.
        at: PATCH /auth/me
        realm: session
        needs: update
        takesProfile: optional
        errors: [already_exists, forbidden, rate_limited]
        input:
          email: { type: string, format: email, maxLength: 254 }
          password: { type: string, maxLength: 1024, description: A new one. }
        returns: *own
      disclose:
        description: Gives all that is held on the caller, here and in each tenant.
        at: GET /auth/disclose
        kind: lookup
        realm: session
        returns: { type: json }
      set_profile:
        description: Changes the profile that the caller gets in tenants that they join from now on.
        at: POST /auth/profile
        realm: session
        needs: members
        takesProfile: optional
      change_password:
        description: Sets a new password. Other sessions and every pending link end.
        at: POST /auth/password
        realm: session
        errors: [otp_required, rate_limited]
        input: { password: *current, new_password: *password, otp: *otp }
      change_email:
        description: Mails a link to a new address. The old one stays until that is used.
        at: POST /auth/email
        realm: session
        needs: mail
        errors: [otp_required, rate_limited]
        route: { status: 202 }
        input: { email: *email, password: *current, otp: *otp }
      confirm:
        description: Moves the account to its new address.
        at: POST /auth/confirm
        realm: session
        needs: mail
        errors: [already_exists]
        input: { token: *token }
      start_totp:
        description: Draws the secret of a second factor. It counts once it is confirmed.
        at: POST /auth/totp
        realm: session
        needs: totp
        errors: [already_exists, rate_limited]
        route: { status: 201 }
        input: { password: *current }
        returns:
          type: object
          fields:
            secret: { type: string, required: true, description: In base 32. }
            uri: { type: string, required: true, description: For a QR code. }
      confirm_totp:
        description: Turns the second factor on, and gives recovery codes. Other sessions end.
        at: POST /auth/totp/confirm
        realm: session
        needs: totp
        errors: [invalid_state]
        input: { otp: { type: string, maxLength: 100, required: true } }
        returns:
          type: object
          fields:
            recovery_codes: { type: array, items: { type: string }, required: true }
      remove_totp:
        description: Turns the second factor off.
        at: POST /auth/totp/remove
        realm: session
        needs: totp
        errors: [otp_required, rate_limited]
        input: { password: *current, otp: *otp }
      accept:
        description: Joins the tenant of an invitation. Without a session, it makes the account too.
        at: POST /auth/invitations/accept
        realm: open
        needs: mail
        takesProfile: optional
        errors: [unauthenticated, forbidden]
        input:
          token: *token
          password: { type: string, maxLength: 1024, description: For someone who has no account yet. }
        returns: *membership
      leave:
        description: Gives up the caller's membership of a tenant.
        at: POST /auth/leave
        realm: session
        errors: [not_found, last_owner]
        input: { tenant: { type: string, maxLength: 255, required: true } }
      delete:
        description: Leaves every tenant, erases the profiles, and deletes the account.
        at: POST /auth/delete
        realm: session
        errors: [last_owner, invalid_state, otp_required, rate_limited]
        input: { password: *current, otp: *otp }
      add:
        description: Makes an account whose address counts as verified. It sends no mail.
        realm: operator
        takesProfile: needed
        errors: [already_exists]
        input: { email: *email, password: { type: string, maxLength: 1024 } }
        returns: { type: object, fields: { id: { type: string, required: true } } }
      override:
        description: Replaces or removes an account's password. Every session and every pending link ends.
        realm: operator
        errors: [not_found]
        input:
          email: *email
          password: { type: string, maxLength: 1024 }
          remove_totp: { type: boolean, default: false }
  $session:
    description: One login of the caller's.
    id: { prefix: login_ }
    timestamps: { updated: false }
    fields:
      account: *owned
      digest: *digest
      era: { type: integer, required: true, hidden: true }
      current: { type: boolean, computed: "=caller.claims.?session.orValue('') == self.id" }
      address: { type: string, personal: true, description: The IP address that logged in. }
      agent: { type: string, personal: true, description: Its User-Agent. }
      second_factor: { type: boolean, required: true }
      last_used_at: { type: timestamp, required: true, description: To the minute. }
      expires_at: *lapse
    operations:
      create: false
      update: false
      get: { realm: session, only: self.account == caller.id && self.expires_at > now }
      list: { realm: session, at: GET /auth/sessions }
      delete: { realm: session, at: "DELETE /auth/sessions/{id}" }
  $token:
    description: What a mailed link or code is good for.
    fields:
      account: { type: string, required: true, filter: true }
      purpose: { type: string, required: true }
      email: { type: string, required: true }
      digest: *digest
      code: { type: string, writeOnly: true }
      profile: *profile
      expires_at: *lapse
    operations: *none
  $factor:
    description: An account's second factor, under the account's id.
    id: { kind: client }
    fields:
      secret: { type: string, required: true, writeOnly: true }
      # The period of the last code that was used. Unset until it is confirmed.
      step: { type: integer }
      recovery: { type: array, items: { type: string }, writeOnly: true }
    operations: *none
  $identity:
    description: Who the caller is at a provider.
    id: { prefix: idn_ }
    timestamps: { updated: false }
    fields:
      account: *owned
      # Of the issuer and the subject.
      digest: *digest
      provider: { type: string, required: true }
      email: { type: string, required: true, personal: true }
    operations:
      create: false
      update: false
      get: { realm: session, only: self.account == caller.id }
      list: { realm: session, at: GET /auth/identities }
      delete: { realm: session, at: "DELETE /auth/identities/{id}" }
  $throttle:
    description: A count of wrong guesses or of mails.
    id: { kind: client }
    fields:
      count: { type: integer, required: true }
      expires_at: *lapse
    operations: *none
  $tenant:
    description: An organisation, with records of its own.
    id: { prefix: ten_ }
    fields:
      name: { type: string, minLength: 1, maxLength: 200, required: true }
    operations:
      get: false
      list: false
      update: false
      delete: false
      create:
        description: Makes a tenant, with the caller as its owner.
        at: POST /auth/tenants
        realm: session
        needs: tenants
        flow: true
  $member:
    description: A person in this tenant. The id is their account's.
    id: { kind: client }
    fields:
      id: { type: string, readOnly: true }
      email: { <<: *email, immutable: true, filter: true, personal: true }
      roles: { <<: *roles, filter: true }
    operations:
      create:
        description: Someone joins. Only the system can run it, for the account with this address.
        flow: true
      get: { at: "GET /auth/members/{id}" }
      list: { at: GET /auth/members }
      update: { at: "PATCH /auth/members/{id}", errors: [forbidden, last_owner] }
      delete: { at: "DELETE /auth/members/{id}", errors: [forbidden, last_owner] }
  $invitation:
    description: An offer to join this tenant, sent by mail.
    id: { prefix: invite_ }
    timestamps: { updated: false }
    fields:
      email: { <<: *email, personal: true }
      roles: *roles
      invited_by: { type: string, required: true, readOnly: true, default: =caller.id }
      sender_roles: { <<: *roles, readOnly: true, hidden: true, default: =caller.roles }
      expires_at: { type: timestamp, required: true, readOnly: true, default: "=now + duration('168h')" }
      digest: *digest
    operations:
      create: { at: POST /auth/invitations, errors: [forbidden] }
      get: { at: "GET /auth/invitations/{id}" }
      list: { at: GET /auth/invitations }
      update: false
      delete: { at: "DELETE /auth/invitations/{id}" }
  $key:
    description: An API key that acts as its maker.
    id: { prefix: key_ }
    fields:
      name: { type: string, maxLength: 200 }
      roles:
        { <<: *roles, default: =caller.roles, description: "Some of its maker's. Default: all of them." }
      operations:
        type: array
        items: { type: string, maxLength: 120 }
        minItems: 1
        maxItems: 1000
        description: "The only ones that it may run, each as thing.get or thing.*. Default: any."
      expires_at: { type: timestamp }
      # It is never stored.
      secret: { type: string, readOnly: true, shownOnce: true }
      hint: { type: string, readOnly: true, description: The secret's last characters. }
      subject: { type: string, readOnly: true, filter: true, description: Its maker. }
      last_used_at: { type: timestamp, readOnly: true, description: To the minute. }
      digest: *digest
      previous_digest: *digest
      previous_until: { type: timestamp, readOnly: true, hidden: true }
      parent: { type: ref, to: $key, onDelete: cascade, readOnly: true, hidden: true }
      origin: { type: json, readOnly: true, writeOnly: true }
    operations:
      create: { at: POST /auth/keys, flow: true, errors: [forbidden] }
      get: { at: "GET /auth/keys/{id}", only: self.?subject.orValue('') == caller.id }
      list: { at: GET /auth/keys }
      update: false
      delete: { at: "DELETE /auth/keys/{id}" }
    actions:
      rotate:
        description: Draws a new secret.
        at: POST /auth/keys/{id}/rotate
        flow: true
        errors: [forbidden, invalid_state]
        input:
          overlap:
            type: integer
            minimum: 0
            maximum: 2592000
            default: 0
            description: For how many seconds the old one still works.
        set:
          previous_digest: =self.digest
          previous_until: =now + duration(string(input.overlap) + 's')

# For a service with accounts.
accounts:
  errors:
    otp_required: { status: 401, headers: { WWW-Authenticate: Bearer } }
    last_owner: { status: 409 }
  mail:
    verify:
      subject: [Confirm your address for, " ", =service]
      text:
        - "Open this link within 24 hours to confirm your address:\n\n"
        - =link
        - "\n\nIf you did not sign up, ignore this mail.\n"
    taken:
      subject: [You have an account with, " ", =service]
      text:
        - "Someone asked to register this address, which has an account already. Nothing has changed.\n\n"
        - "If that was you, log in or reset your password here:\n\n"
        - =link
        - "\n"
    reset:
      subject: [Reset your password for, " ", =service]
      text:
        - "Open this link within an hour to choose a new password:\n\n"
        - =link
        - "\n\nIf you did not ask for it, ignore this mail.\n"
    login:
      subject: [Log in to, " ", =service]
      text:
        - "Open this link within 10 minutes to log in:\n\n"
        - =link
        - "\n\nOr enter the code "
        - =code
        - ". Give it to nobody.\n"
    confirm:
      subject: [Confirm your new address for, " ", =service]
      text:
        - "Open this link within an hour to move your account to this address:\n\n"
        - =link
        - "\n\nIf you did not ask for it, ignore this mail.\n"
    accept:
      subject: [You are invited to, " ", =tenant]
      text:
        - "You are invited to join "
        - =tenant
        - ". Open this link within 7 days to accept:\n\n"
        - =link
        - "\n"
    changed:
      subject: [Your account with, " ", =service, " has changed"]
      text: ["The ", =change, " of your account was changed. If that was not you, tell us at once.\n"]
