# What a spec gets where it says nothing. A `body` or `headers` template in a spec replaces ours whole.
endpoints:
  base: ""
  time: { input: rfc3339, output: rfc3339 }
  unset: "null"
  headers:
    Request-Id: =request.id
  expand: expand
  request:
    formats: [json]
    query: false
    empty: text
    coerce: false
    put: replace
    unknownFields: refuse
    unknownParameters: refuse
    readOnlyFields: refuse
  list:
    limit: { name: limit, default: 20, max: 100, above: refuse }
    by: cursor
    cursor: { name: cursor, carriesQuery: false }
    id: { after: after, before: before }
    offset: { name: offset }
    page: { name: page, first: 1 }
    sort:
      name: sort
      relevance: relevance
      direction: { ascending: asc, descending: desc, default: ascending }
    fieldFilters: true
    search: true
    trashed: true
    links: { absolute: false, relations: [next, prev] }
  replies:
    record:
      status: 200
      mediaType: application/json
      headers: { ETag: =etag }
      body: =record
    # What `created` and `updated` leave out comes from `record`.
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
    report:
      status: 200
      mediaType: application/json
      body: { data: =items }
    result:
      status: 200
      mediaType: application/json
      body: =result
    deleted:
      status: 204
      mediaType: application/json
