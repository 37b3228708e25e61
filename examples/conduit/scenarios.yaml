callers:
  ann: { profile: { username: ann } }
  bob: { profile: { username: bob } }

properties:
  tags_count_their_articles:
    that: "=stored.tag.all(t, t.uses == stored.article.count(a, t.name in a.tagList))"
  nobody_follows_themselves:
    that: "=stored.follow.all(f, f.author != f.follower)"

setup:
  - request: POST /api/articles
    body:
      article: { title: Bread at home, description: A first loaf, body: Knead it., tagList: [yeast, baking, yeast] }
    expect:
      status: 201
      body: { article: { slug: bread-at-home-1, tagList: [baking, yeast], author: { username: ann } } }

scenarios:
  Someone signs up, changes everything, and logs in:
    - request: POST /api/users
      caller: $anonymous
      body: { user: { email: cy@example.com, password: password, username: cy } }
      expect: { status: 201, body: { user: { email: cy@example.com, username: cy, bio: "" } } }
      as: cy
    - request: PUT /api/user
      caller: $anonymous
      headers: &cy { Authorization: ='Token ' + cy.user.token }
      body: { user: { email: cyrus@example.com, password: another one, username: cyrus, bio: I bake. } }
      expect: &cyrus { body: { user: { email: cyrus@example.com, username: cyrus, bio: I bake. } } }
    - request: GET /api/user
      caller: $anonymous
      headers: *cy
      expect: { body: { user: { username: cyrus, token: =cy.user.token } } }
    - request: POST /api/users/login
      caller: $anonymous
      body: { user: { email: cy@example.com, password: password } }
      expect: { status: 401 }
    - request: POST /api/users/login
      caller: $anonymous
      body: { user: { email: cyrus@example.com, password: another one } }
      expect: *cyrus

  A name or an address is taken once:
    - request: POST /api/users
      caller: $anonymous
      body: { user: { email: cy@example.com, password: password, username: ann } }
      expect: { status: 422, that: "=got.body.errors.body[0].contains('username')" }
    - request: PUT /api/user
      body: { user: { email: bob@example.com, bio: Lost. } }
      expect: { status: 422, body: { errors: { body: [email is taken.] } } }
    - { request: GET /api/user, expect: { body: { user: { email: ann@example.com, bio: "" } } } }

  The feed has the authors that one follows:
    - { request: GET /api/articles/feed, caller: bob, expect: { body: { articlesCount: 0 } } }
    - &follow
      request: POST /api/profiles/ann/follow
      caller: bob
      expect: { body: { profile: { username: ann, following: true } } }
    - *follow
    - request: GET /api/articles/feed
      caller: bob
      expect: { body: { articlesCount: 1, articles: [{ author: { following: true } }] } }
    - { request: GET /api/articles/feed, expect: { body: { articlesCount: 0 } } }
    - { request: GET /api/articles/feed, caller: $anonymous, expect: { status: 401 } }
    - request: GET /api/profiles/ann
      caller: $anonymous
      expect: { body: { profile: { following: false, email: null, id: null } } }
    - request: DELETE /api/profiles/ann/follow
      caller: bob
      expect: { body: { profile: { following: false } } }
    - { request: POST /api/profiles/ann/follow, expect: { status: 422 } }

  A favorite counts once, and anyone sees the count:
    - &favorite
      request: POST /api/articles/bread-at-home-1/favorite
      caller: bob
      expect: { body: { article: { favorited: true, favoritesCount: 1 } } }
    - *favorite
    - request: GET /api/articles?favorited=bob&author=ann&tag=yeast
      caller: $anonymous
      expect: { body: { articlesCount: 1, articles: [{ favorited: false, favoritesCount: 1 }] } }
    - { request: GET /api/articles?favorited=ann, expect: { body: { articlesCount: 0 } } }
    - { request: GET /api/articles?author=nobody, expect: { body: { articlesCount: 0 } } }
    - request: DELETE /api/articles/bread-at-home-1/favorite
      caller: bob
      expect: { body: { article: { favorited: false, favoritesCount: 0 } } }

  Only its author changes an article or a comment:
    - request: POST /api/articles/bread-at-home-1/comments
      caller: bob
      body: { comment: { body: Thanks. } }
      expect: { status: 200, body: { comment: { id: 1, author: { username: bob } } } }
    - { request: DELETE /api/articles/bread-at-home-1/comments/1, expect: { status: 403 } }
    - request: PUT /api/articles/bread-at-home-1
      caller: bob
      body: &rye { article: { title: Rye at home } }
      expect: { status: 403 }
    - request: PUT /api/articles/bread-at-home-1
      body: *rye
      expect: { body: { article: { slug: rye-at-home-1, body: Knead it. } } }
    - request: GET /api/articles/rye-at-home-1/comments
      caller: $anonymous
      expect: { body: { comments: [{ body: Thanks. }] } }
    - { request: DELETE /api/articles/rye-at-home-1/comments/1, caller: bob, expect: { status: 204 } }
    - { request: DELETE /api/articles/rye-at-home-1, caller: bob, expect: { status: 403 } }

  Tags go with their last article:
    - request: POST /api/articles
      body: { article: { title: Bread at home, description: Again, body: Wait., tagList: [baking] } }
      expect: { body: { article: { slug: bread-at-home-2 } } }
    - { request: GET /api/tags, caller: $anonymous, expect: { body: { tags: [baking, yeast] } } }
    - request: GET /api/articles?limit=1&offset=1
      expect: { body: { articlesCount: 2, articles: [{ slug: bread-at-home-1 }] } }
    - { request: DELETE /api/articles/bread-at-home-1, expect: { status: 204 } }
    - { request: GET /api/tags, expect: { body: { tags: [baking] } } }
