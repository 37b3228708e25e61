/**
 * A result that is usually at hand, and is awaited like any other. On the request path, an async function that
 * has nothing to wait for costs more than its work does.
 */
export type Eventual<T> = T | Promise<T>;
