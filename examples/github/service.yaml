# An unofficial stand-in for GitHub's issues API. README.md says what it covers.
ninefold: 1

service:
  name: github
  summary: Opens, discusses, closes and locks issues in repositories.
  records:
    id: { kind: counter, start: 1001 }

# A user is a key: its subject is the login, and its `id` claim the number. Records keep both.
x-shared:
  login: &login { type: string, required: true, readOnly: true, hidden: true, default: =caller.id }
  user_id: &user_id { type: integer, required: true, readOnly: true, hidden: true, default: "=int(caller.claims.?id.orValue(0))" }
  user: &user
    type: json
    computed:
      login: =self.login
      id: =self.user_id
      node_id: ='U_' + string(self.user_id)
      url: =request.origin + '/users/' + self.login
      html_url: =request.origin + '/' + self.login
      type: User
      site_admin: false
  # Requests give labels as names or as objects. The names are stored, and new ones become labels.
  label_input: &label_input
    labels:
      type: array
      maxItems: 100
      items:
        type: json
        oneOf: [{ type: string }, { type: object, fields: { name: { type: string, required: true } } }]
  label_effects: &label_effects
    - create: label
      each: =self.label_names
      when: =!self.repo.labels.exists(l, l.name == item)
      set: { repo: =self.repo, name: =item }

resources:
  repo:
    fields:
      login: *login
      user_id: *user_id
      name: { type: string, required: true, immutable: true, pattern: "^[A-Za-z0-9_.-]{1,100}$" }
      description: { type: string }
      collaborators: { type: array, items: { type: string }, required: true, default: [], readOnly: true, hidden: true }
      node_id: { type: string, computed: ='R_' + string(self.id) }
      full_name: { type: string, computed: =self.login + '/' + self.name }
      owner: *user
      private: { type: boolean, computed: false }
      url: { type: string, computed: =request.origin + '/repos/' + self.full_name }
      html_url: { type: string, computed: =request.origin + '/' + self.full_name }
    children:
      labels: { resource: label }
    invariants:
      one_name: { unique: [login, name] }
    operations:
      update:
        input: { username: { type: string, required: true } }
        set:
          collaborators: =self.collaborators.filter(c, c != input.username) + [input.username]

  label:
    timestamps: { created: false, updated: false }
    fields:
      repo: { type: ref, to: repo, required: true, hidden: true }
      name: { type: string, required: true }
      color: { type: string, required: true, default: ededed }
    invariants:
      one_name: { unique: [repo, name] }

  issue:
    timestamps:
      updated: { field: updated_at, filter: true, sort: true }
    fields:
      repo: { type: ref, to: repo, required: true, immutable: true, hidden: true, filter: true }
      login: *login
      user_id: *user_id
      number: { type: integer, counter: { per: repo } }
      title: { type: string, required: true, minLength: 1, maxLength: 256 }
      body: { type: string, maxLength: 65536 }
      label_names:
        type: array
        items: { type: string, minLength: 1, maxLength: 50 }
        required: true
        default: []
        readOnly: true
        hidden: true
      comments: { type: integer, required: true, default: 0, readOnly: true, sort: true }
      state_reason: { type: string, enum: [completed, not_planned, duplicate, reopened], readOnly: true }
      closed_at: { type: timestamp, readOnly: true }
      active_lock_reason: { type: string, readOnly: true }
      node_id: { type: string, computed: ='I_' + string(self.id) }
      user: *user
      label_objects:
        type: json
        shownAs: labels
        computed: >-
          =self.repo.labels.filter(l, l.name in self.label_names).map(l, {
          'id': l.id, 'node_id': 'LA_' + string(l.id), 'name': l.name, 'color': l.color,
          'default': false, 'description': null})
      assignee: { type: json, computed: null }
      assignees: { type: json, computed: [] }
      milestone: { type: json, computed: null }
      repository_url: { type: string, computed: =self.repo.url }
      url: { type: string, computed: =self.repo.url + '/issues/' + string(self.number) }
      html_url: { type: string, computed: =self.repo.html_url + '/issues/' + string(self.number) }
      comments_url: { type: string, computed: =self.url + '/comments' }
      events_url: { type: string, computed: =self.url + '/events' }
      labels_url: { type: string, computed: "=self.url + '/labels{/name}'" }
    operations:
      delete: false
      create:
        input: *label_input
        set: &label_set
          label_names: >-
            =has(input.labels) ? input.labels.map(l, type(l) == string ? string(l) : string(l.name)) : self.label_names
        effects: *label_effects
      update:
        input: *label_input
        set: *label_set
        effects: *label_effects

  comment:
    fields:
      issue: { type: ref, to: issue, required: true, immutable: true, hidden: true, filter: true }
      login: *login
      user_id: *user_id
      body: { type: string, required: true, minLength: 1, maxLength: 65536 }
      node_id: { type: string, computed: ='IC_' + string(self.id) }
      user: *user
      url: { type: string, computed: =self.issue.repo.url + '/issues/comments/' + string(self.id) }
      html_url: { type: string, computed: "=self.issue.html_url + '#issuecomment-' + string(self.id)" }
      issue_url: { type: string, computed: =self.issue.url }
    operations:
      create:
        require:
          - that: =!self.issue.locked || caller.id == self.issue.repo.login || caller.id in self.issue.repo.collaborators
            else: issue_locked
        effects:
          - { update: =self.issue, set: { comments: =self.issue.comments + 1 } }
      delete:
        effects:
          - { update: =self.issue, set: { comments: =self.issue.comments - 1 } }

  hook:
    fields:
      repo: { type: ref, to: repo, required: true, immutable: true, hidden: true, filter: true }
      name: { type: string, const: web, default: web }
      active: { type: boolean, required: true, default: true }
      events: { type: array, items: { type: string }, required: true, default: [push] }
      config:
        type: object
        required: true
        fields:
          url: { type: string, format: webhook-url, required: true }
          content_type: { type: string, const: json, default: json }
          secret: { type: string, writeOnly: true }
      type: { type: string, computed: Repository }
      url: { type: string, computed: =self.repo.url + '/hooks/' + string(self.id) }

states:
  issue:
    state:
      values: [open, closed]
      initial: open
      transitions:
        close:
          from: open
          to: closed
          onUpdate: true
          input:
            state_reason: { type: string, enum: [completed, not_planned, duplicate, reopened] }
          require:
            - { that: "=input.?state_reason.orValue('') != 'reopened'", field: state_reason }
          set: { closed_at: =now, state_reason: "=input.?state_reason.orValue('completed')" }
        reopen:
          from: closed
          to: open
          onUpdate: true
          set: { closed_at: null, state_reason: reopened }
    locked:
      values: [false, true]
      initial: false
      transitions:
        lock:
          from: false
          to: true
          repeat: ignore
          input:
            lock_reason: { type: string, enum: [off-topic, too heated, resolved, spam] }
          set: { active_lock_reason: =input.lock_reason }
        unlock:
          from: true
          to: false
          repeat: ignore
          set: { active_lock_reason: null }

endpoints:
  time: { input: rfc3339, output: rfc3339-seconds }
  headers: { X-GitHub-Request-Id: =request.id }
  expand: false
  request: { coerce: true, unknownFields: ignore, unknownParameters: ignore, readOnlyFields: ignore }
  list:
    by: page
    limit: { name: per_page, default: 30, max: 100, above: clamp }
    links: { absolute: true, relations: [prev, next, last, first] }
    sort: { name: false, default: created_at }
    fieldFilters: false
  replies:
    created:
      headers: { ETag: =etag, Location: =request.origin + location }
    list:
      headers: { Link: =page.link }
      body: =items
  resources:
    repo:
      params: { owner: login, repo: name }
    issue:
      params: { owner: repo.login, repo: repo.name }
      list:
        sort:
          name: sort
          default: -created_at
          values: { created: created_at, updated: updated_at, comments: comments }
          direction: { name: direction, default: descending }
        filters:
          state: { operator: eq, default: open, all: all }
          labels: { field: label_names, operator: all, separator: "," }
          creator: { field: login, operator: eq }
          since: { field: updated_at, operator: gte }
    comment:
      params: { owner: issue.repo.login, repo: issue.repo.name, number: issue.number }
      list:
        filters:
          since: { field: updated_at, operator: gte }
    hook:
      params: { owner: repo.login, repo: repo.name }
  routes:
    POST /user/repos: repo.create
    GET /repos/{owner}/{repo}: repo.get
    PUT /repos/{owner}/{repo}/collaborators/{username}: { operation: repo.update, request: { only: [] }, status: 204, body: null }

    GET /repos/{owner}/{repo}/issues: issue.list
    POST /repos/{owner}/{repo}/issues: issue.create
    GET /repos/{owner}/{repo}/issues/{number}: issue.get
    PATCH /repos/{owner}/{repo}/issues/{number}: issue.update
    PUT /repos/{owner}/{repo}/issues/{number}/lock: { operation: issue.lock, status: 204, body: null }
    DELETE /repos/{owner}/{repo}/issues/{number}/lock: { operation: issue.unlock, status: 204, body: null }

    GET /repos/{owner}/{repo}/issues/{number}/comments: comment.list
    POST /repos/{owner}/{repo}/issues/{number}/comments: comment.create
    GET /repos/{owner}/{repo}/issues/comments: comment.list
    GET /repos/{owner}/{repo}/issues/comments/{id}: comment.get
    PATCH /repos/{owner}/{repo}/issues/comments/{id}: comment.update
    DELETE /repos/{owner}/{repo}/issues/comments/{id}: comment.delete

    GET /repos/{owner}/{repo}/hooks: hook.list
    POST /repos/{owner}/{repo}/hooks: hook.create
    GET /repos/{owner}/{repo}/hooks/{id}: hook.get
    PATCH /repos/{owner}/{repo}/hooks/{id}: hook.update
    DELETE /repos/{owner}/{repo}/hooks/{id}: hook.delete

auth:
  schemes:
    token: { type: apiKey, scheme: [token, Bearer], prefix: ghp_, length: 36 }
  allow:
    "*": true
    repo.update: =caller.id == self.login
    issue.update: &author_or_collaborator =caller.id in [self.login, self.repo.login] || caller.id in self.repo.collaborators
    issue.close: *author_or_collaborator
    issue.reopen: *author_or_collaborator
    issue.lock: &collaborator =caller.id == self.repo.login || caller.id in self.repo.collaborators
    issue.unlock: *collaborator
    comment.update: &commenter =caller.id in [self.login, self.issue.repo.login] || caller.id in self.issue.repo.collaborators
    comment.delete: *commenter
    hook.*: =caller.id == self.repo.login

events:
  id: { kind: uuid, prefix: "" }
  # The event's name is the part of the type before the dot, and its action the part after.
  body:
    action: =event.type.split('.')[1]
    issue: =record
    repository: =records.repo
    sender: &sender
      login: =caller.id
      id: =int(caller.claims.?id.orValue(0))
      type: User
  types:
    issues.opened:
      on: issue.create
      vars: &issue_vars { repo: =self.repo.id }
      records: &of_issue { repo: =self.repo }
    issues.closed: { on: issue.close, vars: *issue_vars, records: *of_issue }
    issues.reopened: { on: issue.reopen, vars: *issue_vars, records: *of_issue }
    issues.locked: { on: issue.lock, vars: *issue_vars, records: *of_issue }
    issues.unlocked: { on: issue.unlock, vars: *issue_vars, records: *of_issue }
    issues.edited:
      on: issue.update
      when: ='title' in changed || 'body' in changed
      vars: *issue_vars
      records: *of_issue
      body:
        action: edited
        changes:
          title: "='title' in previous ? {'from': previous.title} : optional.none()"
          body: "='body' in previous ? {'from': previous.body} : optional.none()"
        issue: =record
        repository: =records.repo
        sender: *sender
    issue_comment.created:
      on: comment.create
      vars: &comment_vars { repo: =self.issue.repo.id }
      records: &of_comment { issue: =self.issue, repo: =self.issue.repo }
      body: &comment_body
        action: =event.type.split('.')[1]
        changes: "='body' in previous ? {'body': {'from': previous.body}} : optional.none()"
        comment: =record
        issue: =records.issue
        repository: =records.repo
        sender: *sender
    issue_comment.edited: { on: comment.update, vars: *comment_vars, records: *of_comment, body: *comment_body }
    issue_comment.deleted: { on: comment.delete, vars: *comment_vars, records: *of_comment, body: *comment_body }
  webhooks:
    # GitHub never sends a failed delivery again by itself.
    retries: []
    timeout: 10s
    subscriptions:
      resource: hook
      url: config.url
      secret: config.secret
      when: >-
        =subscription.active && subscription.repo.id == vars.repo
        && subscription.events.exists(name, name in ['*', event.type.split('.')[0]])
      overlap: 0s
    signature: { text: =body }
    headers:
      X-GitHub-Event: =event.type.split('.')[0]
      X-GitHub-Delivery: =event.id
      X-GitHub-Hook-ID: =delivery.destination
      X-Hub-Signature-256: ='sha256=' + signature

errors:
  mediaType: application/json
  body:
    message: =error.message
    errors: >-
      =size(error.violations) == 0 ? optional.none()
      : error.violations.map(v, {'resource': error.data.resource, 'field': v.field, 'code': v.code})
    documentation_url: https://docs.github.com/rest
    status: =string(error.status)
  data:
    resource: >-
      ={'repo': 'Repository', 'issue': 'Issue', 'comment': 'IssueComment', 'hook': 'Hook'}[?error.?resource.orValue('')].orValue('')
  codes:
    unauthenticated: { message: Bad credentials }
    not_found: { message: Not Found }
    method_not_allowed: { status: 404, message: Not Found }
    validation_failed: { message: Validation Failed }
    already_exists: { status: 422, message: Validation Failed }
    issue_locked: { status: 403, message: Unable to create comment because issue is locked. }
    rate_limited: { status: 403, message: API rate limit exceeded. }
    # The throttling plugin looks for the words "secondary rate".
    too_fast:
      status: 403
      message: You have exceeded a secondary rate limit.
      headers: { Retry-After: =error.retry_after }
  violations:
    - { rule: required, code: missing_field }
    - { code: invalid }

limits:
  idempotency: false
  rate:
    core: { requests: 5000, per: 1h }
    content: { requests: 80, per: 1m, operations: [issue.create, comment.create], else: too_fast, headers: {} }
  headers:
    X-RateLimit-Limit: =rate.limit
    X-RateLimit-Remaining: =rate.remaining
    X-RateLimit-Used: =rate.used
    X-RateLimit-Reset: =int(rate.reset_at)
    X-RateLimit-Resource: =rate.name

versions:
  current: "2022-11-28"
  header: X-GitHub-Api-Version
