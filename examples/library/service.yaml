# The least that can be served: resources and auth. The other seven parts are open.
ninefold: 1

resources:
  author:
    fields:
      name: { type: string, required: true, sort: true }
      born: { type: date, filter: true }

  book:
    fields:
      isbn: { type: string, pattern: "^97[89][0-9]{10}$", required: true, unique: true, immutable: true, filter: true }
      title: { type: string, required: true, filter: true, sort: true }
      authors: { type: array, items: { type: ref, to: author }, minItems: 1, required: true, filter: true }
      price: { type: decimal, scale: 2, minimum: 0, filter: true, sort: true }
      in_print: { type: boolean, default: true, filter: true }

auth:
  schemes:
    key: { type: apiKey, header: X-Api-Key }
  roles: [librarian]
  allow:
    "*": ='librarian' in caller.roles
    author.get: true
    author.list: true
    book.get: true
    book.list: true
