callers:
  librarian: { roles: [librarian] }
  reader: {}

properties:
  every_book_has_an_author:
    that: =stored.book.all(b, size(b.authors) > 0)
  no_price_is_negative:
    that: =stored.book.all(b, !has(b.price) || b.price >= 0)
  one_book_for_an_isbn:
    that: =stored.book.all(b, stored.book.count(other, other.isbn == b.isbn) == 1)

setup:
  - run: author.create
    input: { name: Anon, born: 1900-02-28 }
    as: author
  - run: book.create
    input: { isbn: "9780000000002", title: Tales, authors: [=author.id], price: 9.5 }
    expect: { body: { price: "9.50", in_print: true } }
    as: book

scenarios:
  A reader finds a book by its author, and cannot change it:
    - request: GET /books
      caller: reader
      query: { authors: =author.id, expand: authors }
      expect: { body: { data: [{ title: Tales, authors: [=author] }] } }
    - run: book.delete
      caller: reader
      id: =book.id
      expect: { error: forbidden }

  An author goes only after their books:
    - run: author.delete
      id: =author.id
      expect: { error: still_referenced }
    - { run: book.delete, id: =book.id, expect: { status: 204 } }
    - { run: author.delete, id: =author.id, expect: { status: 204 } }

  A spec without events has no log:
    - { request: GET /events, expect: { error: not_found } }
