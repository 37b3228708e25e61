import { serveOpen } from "../../support/service.js";

/** Serves one resource for each expression. `evaluate` gives its value, or else the status of the refusal. */
export async function evaluator(expressions: string[], input = "") {
  const resources = expressions.map(
    (source, index) => `  item${index}:
    fields: { ${input}${input && ","} result: { type: json, readOnly: true } }
    operations: { create: { set: { result: ${JSON.stringify(`=${source}`)} } } }`,
  );
  const { api, faults } = await serveOpen(`resources:\n${resources.join("\n")}`);
  async function evaluate(index: number, body = {}) {
    const reply = await api.post(`/item${index}s`, body);
    return reply.status === 201 ? reply.body.result : { status: reply.status };
  }
  return { evaluate, api, faults };
}

export async function evaluateAll(expressions: string[]) {
  const { evaluate } = await evaluator(expressions);
  const results = await Promise.all(expressions.map((_, index) => evaluate(index)));
  return Object.fromEntries(expressions.map((source, index) => [source, results[index]]));
}
