# `ninefold test` runs these, each in an empty service with a clock of its own.
callers:
  ada: {}

# These must hold after every step, also in the steps that `ninefold verify` makes up.
properties:
  done_tasks_say_when:
    that: =stored.task.all(task, has(task.finished_at) == (task.status == 'done'))

setup:
  - run: task.create
    input: { title: Read on }
    expect: { body: { status: open, priority: 3 } }
    as: task

scenarios:
  A finished task cannot be changed:
    - run: task.finish
      id: =task.id
    - event: task.finished
    - run: task.update
      id: =task.id
      input: { title: Read again }
      expect: { error: task_closed }

  A task goes stale after 30 days:
    - advance: 30d
    - run: task.get
      id: =task.id
      expect: { body: { status: stale } }
