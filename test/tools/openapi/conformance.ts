// Holds a running service to its own export.
import { Ajv2020 } from "ajv/dist/2020.js";
import { fullFormats } from "ajv-formats/dist/formats.js";
import { presentKey } from "../../../src/runtime/auth/credentials.js";
import { receiver } from "../../support/receiver.js";
import { compile, serve } from "../../support/service.js";
import { createGenerator, listOperations, resolve } from "./generate.js";
import { createPeople } from "./people.js";

/** Headers of HTTP itself. */
const FRAMING =
  /^(content-(type|length)|connection|keep-alive|date|transfer-encoding|vary|cache-control|x-accel-.*)$/;
/** The violations that a schema could have foreseen. */
const OF_SHAPE = new Set(["type", "required", "additionalProperties", "readOnly", "enum"]);

/** With `closed`, a member that the document does not name counts as undescribed. */
function createValidator(document, closed) {
  const adapt = (node) =>
    JSON.parse(JSON.stringify(node), (key, value) => {
      if (key === "$ref") return value.replace("#/components/schemas/", "all#/$defs/");
      return closed && value?.type && value.properties ? { additionalProperties: false, ...value } : value;
    });
  const formats = { ...fullFormats, decimal: true as const };
  const ajv = new Ajv2020({
    strict: false,
    formats,
    inlineRefs: false,
    validateSchema: false,
    code: { optimize: false },
  });
  ajv.addSchema({ $id: "all", $defs: adapt(document.components.schemas ?? {}) });
  const compiled = new Map();
  return (schema, value) => {
    const key = JSON.stringify(schema);
    if (!compiled.has(key)) compiled.set(key, ajv.compile(adapt(schema)));
    const validate = compiled.get(key);
    return validate(value) ? undefined : JSON.stringify(validate.errors.slice(0, 4));
  };
}

/** What the document does not say of a reply, if anything. */
export function createJudge(document) {
  const validate = createValidator(document, true);
  return (operation, { status, headers, text }): string | undefined => {
    const response = resolve(document, operation.responses[status]);
    if (response === undefined) return "the status is not described";
    const stray = [...headers.keys()].find(
      (name) => !FRAMING.test(name) && !(name in (response.headers ?? {})),
    );
    if (stray !== undefined) return `the header ${stray} is not described`;
    if (text === "" && (response.content === undefined || response["x-ninefold-may-be-empty"]))
      return undefined;
    const type = headers.get("content-type");
    const media = [type, type?.replace(/\/.*/, "/*"), "*/*"]
      .map((one) => response.content?.[one])
      .find(Boolean);
    if (media === undefined) return `the media type ${type} is not described`;
    return validate(
      media.schema,
      /json/.test(type) && !media.schema.contentMediaType ? JSON.parse(text) : text,
    );
  };
}

/** Sends `rounds` requests to each operation of one version, and gives what went against its document. */
export async function fuzz(spec, { file, version, rounds, seed }: any) {
  const hook = await receiver();
  const model = compile(spec, file);
  const needed = [...(model.settings?.declared.values() ?? [])].filter(({ required }) => required);
  const names = [
    ...Array.from(spec.matchAll(/env: (\w+)/g), ([, name]) => name),
    ...needed.map(({ env }) => env),
  ];
  const secrets = names.map((name) => [name, /URL/.test(name) ? new URL(hook.url).origin : "s".repeat(44)]);
  let refusal;
  const watch = (_, next) => next().catch((error) => Promise.reject((refusal = error)));
  const people = createPeople(model);
  const options = {
    ...people?.options,
    file,
    sandbox: true,
    durable: false,
    env: Object.fromEntries(secrets),
    interceptors: [watch],
  };
  const { url, service, anonymous, clock, observed } = await serve(spec, options);
  const { roles } = model.auth;
  const keys = await Promise.all(
    [roles, [], ...roles.map((role) => [role])].map(async (held) =>
      presentKey(model.auth, await service.keys.create({ tenant: "acme", subject: "acme", roles: held })),
    ),
  );
  const callers = people === undefined ? keys : [await people.arrive({ service, anonymous }), ...keys];
  // Each operation tries one caller after another, until it is let in.
  const turns = new Map<string, number>();
  const { body: document } = await anonymous.get(`/_openapi.json?version=${version}`);

  const generator = createGenerator(document, seed, { url: hook.url, guesses: ["acme"] });
  const judge = createJudge(document);
  const checkRequest = createValidator(document, false);
  const operations = listOperations(document);
  const coerces = model.endpoints.routes.some(({ request }) => request.coerce);
  const problems = new Map<string, string>();
  const succeeded = new Set<string>();
  const reasons = new Map<string, string>();
  const counts = { requests: 0, refused: 0, webhooks: 0, operations: operations.length };

  async function send(operation, valid) {
    const told = await people?.prepare(operation["x-ninefold-operation"], valid);
    const { json, ...request } = generator.request(operation, valid, told);
    const turn = turns.get(operation.operationId) ?? 0;
    const credentials = told?.credentials ?? callers[turn % callers.length];
    const signed = valid || generator.below(12) > 0;
    const query =
      signed && credentials.query ? (request.url.includes("?") ? "&" : "?") + credentials.query : "";
    const headers = { ...request.headers, ...told?.headers, ...(signed && credentials.headers) };
    refusal = undefined;
    const answer = await fetch(url + request.url + query, { ...request, headers, redirect: "manual" });
    const streams = answer.headers.get("content-type") === "text/event-stream";
    const text = streams ? await answer.body!.cancel().then(() => "open") : await answer.text();
    const { status } = answer;
    const report = (problem) =>
      problems.set(
        `${operation.operationId} ${status}`,
        `${request.method} ${request.url} ${JSON.stringify(request.body)} gave ${status} ${text}`.slice(
          0,
          1200,
        ) + `: ${problem}`,
      );
    counts.requests++;
    if (status === 403) turns.set(operation.operationId, turn + 1);
    const undescribed = judge(operation, { status, headers: answer.headers, text });
    if (status === 500 || undescribed !== undefined) report(undescribed ?? "a fault");
    const schema = json && operation.requestBody.content["application/json"].schema;
    const unfit = json && checkRequest(schema, json.value);
    const violations = refusal?.facts?.violations ?? [];
    // What a patch must hold, and the states and files that it may name, depend on what is stored, and a form cannot write an empty wrapper.
    const patches = operation["x-ninefold-operation"]?.endsWith(".update");
    const excused = ({ code, path, detail }) =>
      patches &&
      (code === "enum" ||
        detail.endsWith("has already") ||
        (code === "required" && (path.length > 1 || json === undefined)));
    if (valid && !unfit && violations.some((one) => OF_SHAPE.has(one.code) && !excused(one)))
      report("the document allows this request");
    if (valid) reasons.set(operation.operationId, text.slice(0, 250));
    if (refusal !== undefined || status >= 400) {
      counts.refused++;
      return;
    }
    // An older version passes over whatever is sent for a field that has been removed.
    const strict =
      !coerces &&
      version === model.versions.current.name &&
      resolve(document, schema)?.additionalProperties === false;
    if (unfit && strict) report(`the document forbids it: ${unfit}`);
    succeeded.add(operation.operationId);
    people?.succeeded(operation["x-ninefold-operation"]);
    const media = resolve(document, operation.responses[status])?.content?.["application/json"];
    if (media !== undefined && !media.schema.contentMediaType && text !== "" && !streams)
      generator.learn(media.schema, JSON.parse(text));
  }

  for (let round = 0; round < rounds; round++) {
    for (const operation of operations)
      if (operation.method !== "DELETE" || round % 4 >= 2) await send(operation, round % 2 === 0);
    // Rate windows end, and short timers run out.
    clock.advance(61_000);
  }

  const checkEvent = createValidator(document, true);
  const events = Object.values<any>(document.webhooks ?? {}).flatMap(
    ({ post }) => post.requestBody.content["application/json"]?.schema ?? [],
  );
  for (const { body: text } of events.length === 0 ? [] : hook.requests) {
    counts.webhooks++;
    if (checkEvent({ anyOf: events }, JSON.parse(text)) !== undefined)
      problems.set("webhook", `undescribed: ${text}`);
  }
  const faults = observed.flatMap((one) =>
    one.kind === "fault" && one.during === "request" ? String(one.error) : [],
  );
  const unreached = [...reasons].filter(([id]) => !succeeded.has(id)).map((reason) => reason.join(": "));
  return {
    problems: [...problems.values(), ...new Set(faults)],
    unreached,
    ...counts,
    succeeded: succeeded.size,
  };
}
