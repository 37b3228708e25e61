import { expect, test } from "vitest";
import { mistakesOf } from "../support/mistakes.js";

const HEAD = `ninefold: 1
resources:
  note: { fields: { link: { type: string }, pin: { type: string, writeOnly: true } } }
  hook: { fields: { url: { type: string, format: webhook-url }, key: { type: string }, size: { type: integer } } }
events:
  types: { made: note.create }
`;
const hooks = (more) => `webhooks: { subscriptions: { resource: hook, url: url, secret: key, ${more} } }`;
const destination = (keys) => `webhooks: { destinations: { main: { ${keys} } } }`;
const email = (keys) => `emails: { hello: { from: a@example.com, subject: Hi, ${keys} } }`;

test.each([
  ["body: =self.pin", '"pin" is secret'],
  ["body: =self.lnk", 'Did you mean "link"?'],
  ["body: =vars.action", '"action"'],
  ["webhooks: { subscriptions: { resource: hook, secret: key } }", 'The key "url" is missing'],
  ["webhooks: { subscriptions: { resource: hook, url: url } }", 'need a "secret"'],
  [hooks("types: size"), "an array of strings"],
  [hooks("version: key.inner"), 'no field of key named "inner"'],
  [hooks("enabled: size"), "cannot have the value false"],
  [hooks("rotate: roll"), 'with "generate"'],
  [hooks("when: =subscription.size"), "a boolean is needed"],
  [destination("url: nowhere, secret: { env: KEY }"), "http or https URL"],
  [destination("url: { env: URL }"), 'needs a "secret"'],
  [destination("url: { env: URL }, secret: {}"), "exactly one of"],
  [destination("url: =self.link, secret: { env: KEY }"), "format: webhook-url"],
  [destination("url: { env: URL }, secret: { apiKey: true }"), "recoverable: true"],
  [email("on: mad, to: b@example.com, text: Hi"), 'Did you mean "made"?'],
  [email("on: made, to: b@example.com"), 'needs "text", "html" or both'],
  [email("on: made, to: nobody, text: Hi"), "one email address"],
])("%s is refused", (line, message) => {
  expect(mistakesOf(`${HEAD}  ${line}`)).toEqual([expect.stringContaining(message)]);
  expect(mistakesOf(`${HEAD}  ${line}`)[0]).toMatch(/^7:/);
});
