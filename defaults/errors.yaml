# What a spec gets where it says nothing. A `body` or `headers` template in a spec replaces ours whole.
errors:
  # RFC 9457.
  mediaType: application/problem+json
  body:
    type: about:blank
    title: =error.title
    status: =error.status
    detail: =error.message
    code: =error.code
    request_id: =request.id
    errors: >-
      =size(error.violations) == 0 ? optional.none()
      : error.violations.map(v, {'pointer': v.pointer, 'code': v.code, 'detail': v.detail})
  codes:
    malformed_request: { status: 400 }
    unknown_version: { status: 400 }
    idempotency_required: { status: 400 }
    unauthenticated: { status: 401, headers: { WWW-Authenticate: =error.challenge } }
    forbidden: { status: 403 }
    tenant_suspended: { status: 403 }
    not_found: { status: 404 }
    method_not_allowed: { status: 405, headers: { Allow: =error.allow } }
    invalid_state: { status: 409 }
    already_exists: { status: 409 }
    still_referenced: { status: 409 }
    idempotency_in_progress: { status: 409 }
    idempotency_repeated: { status: 409 }
    version_retired: { status: 410 }
    precondition_failed: { status: 412 }
    body_too_large: { status: 413 }
    unsupported_media_type: { status: 415 }
    validation_failed: { status: 422 }
    idempotency_mismatch: { status: 422 }
    rate_limited: { status: 429, headers: { Retry-After: =error.retry_after } }
    internal: { status: 500 }
    not_implemented: { status: 501 }
    unavailable: { status: 503, headers: { Retry-After: =error.retry_after } }
    timeout: { status: 503 }
