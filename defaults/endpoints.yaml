# What a spec gets where it says nothing. A `body` or `headers` template in a spec replaces ours whole.
endpoints:
  base: ""
  time: { input: rfc3339, output: rfc3339 }
  unset: "null"
  headers:
    Request-Id: =request.id
  expand: expand
  list:
    limit: { name: limit, default: 20, max: 100 }
    cursor: { name: cursor }
    sort: { name: sort }
  replies:
    record:
      status: 200
      mediaType: application/json
      headers: { ETag: =etag }
      body: =record
    # What `created` leaves out comes from `record`.
    created:
      status: 201
      headers: { ETag: =etag, Location: =location }
    list:
      status: 200
      mediaType: application/json
      body:
        data: =items
        has_more: =page.has_more
        next_cursor: =page.next_cursor
    deleted:
      status: 204
      mediaType: application/json
