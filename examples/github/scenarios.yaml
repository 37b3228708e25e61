callers:
  mona: { claims: { id: 1 } }
  hubot: { claims: { id: 2 } }

properties:
  comments_are_counted:
    that: =stored.issue.all(i, i.comments == stored.comment.count(c, c.issue == i))
  closed_issues_say_when:
    that: =stored.issue.all(i, has(i.closed_at) == (i.state == 'closed'))
  only_a_lock_has_a_reason:
    that: =stored.issue.all(i, i.locked || !has(i.active_lock_reason))
  every_label_exists:
    that: =stored.issue.all(i, i.label_names.all(name, i.repo.labels.exists(l, l.name == name)))

setup:
  - { run: repo.create, input: { name: hello } }
  - run: issue.create
    params: &repo { owner: mona, repo: hello }
    input: { title: It is broken, labels: [bug] }
    expect: { body: { number: 1, state: open, user: { login: mona, id: 1 }, labels: [{ name: bug }] } }

scenarios:
  An issue is closed and reopened by an update:
    - { run: issue.update, caller: hubot, params: *repo, id: 1, input: { state: closed }, expect: { error: forbidden } }
    - run: issue.update
      params: *repo
      id: 1
      input: { state: closed, state_reason: reopened }
      expect: { error: validation_failed }
    - request: PATCH /repos/mona/hello/issues/1
      body: { state: closed }
      expect: { body: { state: closed, state_reason: completed } }
    - request: PATCH /repos/mona/hello/issues/1
      body: { state: open }
      expect: { body: { state: open, state_reason: reopened, closed_at: null } }

  A lock keeps out all but collaborators:
    - { run: issue.lock, caller: hubot, params: *repo, id: 1, expect: { error: forbidden } }
    - { run: issue.lock, params: *repo, id: 1, input: { lock_reason: spam } }
    - run: comment.create
      caller: hubot
      params: &issue { <<: *repo, number: 1 }
      input: { body: Me too }
      expect: { error: issue_locked }
    - { request: PUT /repos/mona/hello/collaborators/hubot, caller: hubot, expect: { error: forbidden } }
    - request: PUT /repos/mona/hello/collaborators/hubot
    - { run: comment.create, caller: hubot, params: *issue, input: { body: Me too } }
    - { run: issue.unlock, params: *repo, id: 1 }
    - { run: issue.get, params: *repo, id: 1, expect: { body: { comments: 1, locked: false } } }

  A comment is its author's:
    - { run: comment.create, params: *issue, input: { body: Soon }, as: comment }
    - { run: comment.delete, caller: hubot, params: *repo, id: =comment.id, expect: { error: forbidden } }

  A hook hears of the events that it names:
    - run: hook.create
      params: *repo
      input: { events: [issue_comment], config: { url: =inbox, secret: s3cret } }
    - { run: issue.create, params: *repo, input: { title: Another } }
    - { run: comment.create, params: *issue, input: { body: Soon } }
    - { webhook: issues.opened, times: 0 }
    - webhook: issue_comment.created
      expect:
        headers: { X-GitHub-Event: issue_comment }
        body: { action: created, comment: { body: Soon }, sender: { login: mona } }
