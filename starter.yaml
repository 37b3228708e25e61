# A service in nine parts. Only `resources` is needed: delete any other part to get its default.
# `ninefold dev` runs this file and reloads it when you save. `ninefold check` finds its mistakes.
ninefold: 1

# 1. What the service does.
service:
  name: tasks
  summary: Keeps a list of things to do.

# 2. Resources and their fields. id, created_at and updated_at are implied.
resources:
  task:
    id: { prefix: task_ }
    fields:
      title: { type: string, required: true, maxLength: 200 }
      priority: { type: integer, minimum: 1, maximum: 5, default: 3, filter: true, sort: true }
      finished_at: { type: timestamp, readOnly: true }
    operations:
      update:
        # Text that starts with = is an expression.
        require:
          - that: =self.status == 'open'
            else: task_closed

# 3. States and transitions. Each transition is an operation; one with `after` runs by itself.
states:
  task:
    status:
      values: [open, done, stale]
      initial: open
      transitions:
        finish:
          from: [open, stale]
          to: done
          set:
            finished_at: =now
        go_stale: { from: open, to: stale, after: 30d }

# 4. Endpoints. Without `routes` you get conventional ones, which `ninefold check` lists.
endpoints:
  base: /v1

# 5. Authentication. An operation that `allow` does not cover is refused.
auth:
  schemes:
    key: { type: apiKey, header: Authorization, scheme: Bearer, prefix: sk_ }
  allow:
    "*": true
    $event.*: true
    $webhook.*: true

# 6. Events, which are logged and sent as signed webhooks.
events:
  types:
    task.created: task.create
    task.finished: task.finish

# 7. Errors of your own, beside the built-in ones.
errors:
  codes:
    task_closed: { status: 409, message: Only an open task can be changed. }

# 8. Limits.
limits:
  rate:
    overall: { requests: 600, per: 1m, by: caller }

# 9. Versions. Add `older` ones when you change the shape, to keep their clients working.
versions:
  header: Api-Version
  current: "1"
