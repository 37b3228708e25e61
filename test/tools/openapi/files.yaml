# Files in each place that they can have.
ninefold: 1
service: { name: albums }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true } }
resources:
  album:
    fields:
      title: { type: string, required: true }
      cover: { type: file, maxSize: 1mb, accept: [image/*] }
      pages: { type: array, items: { type: file }, maxItems: 5, embed: true }
      about: { type: map, values: { type: integer } }
    children:
      scans: { resource: scan, create: true }
    actions:
      sign: { input: { page: { type: file, required: true } }, set: { pages: "=[input.page]" } }
  scan:
    fields:
      album: { type: ref, to: album, onDelete: cascade }
      label: { type: string, required: true }
      sheet: { type: file, required: true, accept: [application/pdf, application/json] }
endpoints:
  list: { export: true, fields: true }
  routes:
    POST /albums: album.create
    GET /albums: album.list
    PUT /albums/{id}/cover: { operation: album.update, file: cover }
    GET /albums/{id}/cover: { operation: album.get, file: cover }
    POST /albums/{id}/pages: { operation: album.update, file: pages }
    GET /albums/{id}/pages/{index}: { operation: album.get, file: pages }
    GET /albums/{id}: album.get
    PATCH /albums/{id}: album.update
    PUT /albums/{id}: { operation: album.update, request: { readOnlyFields: ignore } }
    POST /albums/{id}/sign: album.sign
    POST /albums/{id}/signature: { operation: album.sign, file: page }
    POST /scans: scan.create
    POST /sheets: { operation: scan.create, file: sheet, request: { query: true } }
    GET /scans/{id}/sheet: { operation: scan.get, file: sheet, headers: { X-Label: sheet } }
errors:
  cases: [{ error: body_too_large, field: cover, code: file_too_large }]
versions:
  current: "2"
  older:
    "1":
      differs:
        - { field: album.cover, named: front }
        - { field: album.about, absent: true }
        - { route: "GET /albums/{id}/cover", named: "GET /albums/{id}/front" }
        - { route: "PUT /albums/{id}/cover", named: "PUT /albums/{id}/front" }
