ninefold: 1

service:
  name: conduit
  summary: The RealWorld blogging API.
  records:
    timestamps: { created: createdAt, updated: updatedAt }

resources:
  user:
    id: { hidden: true }
    timestamps: { created: false, updated: false }
    fields:
      username: { type: string, required: true, unique: true, maxLength: 100, pattern: "^[^./\\s][^/\\s]*$" }
      bio: { type: string, maxLength: 5000, required: true, default: "" }
      image: { type: string, maxLength: 2000, required: true, default: "" }
      following: { type: boolean, computed: "=self.followers.exists(f, f.follower == caller.id)" }
    children:
      followers: { resource: follow, by: author }
    operations: { create: false, list: false, delete: false }
    actions:
      follow:
        require: [{ that: =self.id != caller.id, message: You cannot follow yourself. }]
        effects:
          - { create: follow, key: [author, follower], set: { author: =self.id, follower: =caller.id } }
      unfollow:
        effects:
          - delete: "=self.followers.filter(f, f.follower == caller.id)"

  follow:
    fields:
      author: { type: ref, to: user, required: true }
      follower: { type: ref, to: user, required: true }
    invariants:
      once: { unique: [author, follower] }

  article:
    id: { field: number, kind: counter, hidden: true }
    fields:
      slug: { type: string, required: true, unique: true, readOnly: true }
      title: { type: string, required: true, minLength: 1, maxLength: 200 }
      description: { type: string, required: true, minLength: 1, maxLength: 1000 }
      body: { type: string, required: true, minLength: 1, maxLength: 100000 }
      tagList:
        type: array
        items: { type: string, minLength: 1, maxLength: 100 }
        maxItems: 100
        required: true
        default: []
        immutable: true
        filter: true
      favorited: { type: boolean, computed: "=self.favorites.exists(f, f.user == caller.id)" }
      favoritesCount: { type: integer, computed: =self.favorites.count() }
      author: { type: ref, to: user, required: true, readOnly: true, default: =caller.id, embed: true }
    children:
      favorites: { resource: favorite }
    operations:
      create:
        set:
          # The number keeps articles with one title apart.
          slug: =(self.title.slug().take(100) + ' ' + string(self.number)).slug()
          tagList: =self.tagList.distinct().sort()
        effects:
          - &tags { create: tag, each: =self.tagList, key: name, set: { name: =item }, as: tags }
          - { update: =effects.tags, set: { uses: =item.uses + 1 } }
      update:
        set: { slug: "=(next.title.slug().take(100) + ' ' + string(self.number)).slug()" }
      delete:
        effects:
          - *tags
          - { update: =effects.tags, set: { uses: =item.uses - 1 } }
    actions:
      favorite:
        effects:
          - { create: favorite, key: [article, user], set: { article: =self.number, user: =caller.id } }
      unfavorite:
        effects:
          - delete: "=self.favorites.filter(f, f.user == caller.id)"

  favorite:
    fields:
      article: { type: ref, to: article, required: true, onDelete: cascade }
      user: { type: ref, to: user, required: true }
    invariants:
      once: { unique: [article, user] }

  comment:
    id: { kind: counter }
    fields:
      article: { type: ref, to: article, required: true, hidden: true, onDelete: cascade }
      body: { type: string, required: true, minLength: 1, maxLength: 10000 }
      author: { type: ref, to: user, required: true, readOnly: true, default: =caller.id, embed: true }
    operations: { update: false }

  tag:
    fields:
      name: { type: string, required: true, unique: true }
      uses: { type: integer, required: true, default: 0, minimum: 0, sort: true }

endpoints:
  base: /api
  request: { wrap: =resource, put: merge, unknownFields: ignore, readOnlyFields: ignore }
  expand: false
  list: { by: offset, limit: { default: 20, max: 100, above: clamp }, fieldFilters: false, sort: { name: false } }
  replies:
    record: { body: { =resource: =record } }
    created: { body: { =resource: =record } }
  resources:
    user:
      replies:
        record: { body: { profile: =record } }
    article:
      replies:
        list: { body: { articles: =items, articlesCount: =page.total } }
  routes:
    POST /users:
      operation: $account.signup
      request: { wrap: user }
      body: &opened { user: { ...: =result.profile, token: =result.token } }
    POST /users/login: { operation: $account.login, request: { wrap: user }, status: 200, body: *opened }
    GET /user:
      operation: $account.get
      body: &current { user: { ...: =result.profile, token: "=request.headers.authorization.substring(size('Token')).trim()" } }
    PUT /user: { operation: $account.update, request: { wrap: user }, body: *current }

    GET /profiles/{username}: user.get
    POST /profiles/{username}/follow: user.follow
    DELETE /profiles/{username}/follow: user.unfollow

    GET /articles:
      operation: article.list
      list:
        filters: { tag: tagList, author: author.username, favorited: favorites.user.username }
    GET /articles/feed:
      operation: article.list
      public: false
      where: "=self.author.followers.exists(f, f.follower == caller.id)"
    POST /articles: article.create
    GET /articles/{slug}: article.get
    PUT /articles/{slug}: article.update
    DELETE /articles/{slug}: article.delete
    POST /articles/{slug}/favorite: article.favorite
    DELETE /articles/{slug}/favorite: article.unfavorite

    GET /articles/{slug}/comments:
      operation: comment.list
      params: &under { slug: article.slug }
      list: { limit: { default: 1000, max: 1000 } }
      body: { comments: =items }
    POST /articles/{slug}/comments: { operation: comment.create, params: *under, status: 200 }
    DELETE /articles/{slug}/comments/{id}: { operation: comment.delete, params: *under }

    GET /tags:
      operation: tag.list
      where: =self.uses > 0
      list: { limit: { default: 100 }, sort: { default: -uses } }
      body: { tags: "=items.map(tag, tag.name)" }

auth:
  schemes:
    people:
      type: account
      scheme: [Token]
      tenant: conduit
      members: user
      verify: optional
      # As RealWorld's clients expect. A product of your own should leave both out.
      update: true
      password: { minLength: 8, guessable: true }
  public:
    tenant: conduit
    operations: [user.get, follow.get, article.get, article.list, favorite.get, comment.list, tag.list]
  allow:
    "*": true
    user.update: =self.id == caller.id
    article.update: =self.author == caller.id
    article.delete: =self.author == caller.id
    comment.delete: =self.author == caller.id
  cors: { origins: ["*"] }

errors:
  mediaType: application/json
  body:
    errors: { body: "=size(error.?violations.orValue([])) > 0 ? error.violations.map(v, v.detail) : [error.message]" }
  codes:
    malformed_request: { status: 422 }
    already_exists: { status: 422 }
