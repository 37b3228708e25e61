import { listRunAfter } from "../../core/model/operations.js";
import {
  statesOf,
  type Resource,
  type State,
  type StateMachine,
  type Transition,
} from "../../core/model/resource.js";
import { lensOf } from "../../core/versions/lens.js";
import { routesOf } from "../../core/versions/view.js";
import { blocks, code, codes, fence, label, sentence, sentences, table, type Block } from "./markdown.js";
import { listResources } from "./resources.js";
import { duration, errorName, noun, rule, type Subject } from "./words.js";

function describeCauses(
  { model, version }: Subject,
  resource: Resource,
  { name, timer }: Transition,
): string {
  const id = `${resource.name}.${name}`;
  const routes = routesOf(model, version).filter(({ operation }) => operation.id === id);
  const others = [...model.operations.values()].filter((operation) => listRunAfter(operation).includes(id));
  const causes = [
    ...routes.map(({ method, path }) => code(`${method} ${path}`)),
    ...(timer === undefined
      ? []
      : [
          timer.kind === "after"
            ? `a timer, after ${duration(timer.milliseconds)}`
            : `a timer, at ${rule(timer.time)}`,
        ]),
    ...others.map((operation) => code(operation.id)),
  ];
  return causes.join("; ") || "the service or its operator";
}

function drawMachine({ values, initial, transitions }: StateMachine, show: (state: State) => string): string {
  const names = [...new Set(values.map(show))];
  const node = (state: State): string => `s${names.indexOf(show(state))}`;
  const left = new Set(transitions.flatMap(({ from }) => from.map(node)));
  const lines = [
    ...names.map((name, at) => `state "${label(name)}" as s${at}`),
    ...statesOf(initial).map((state) => `[*] --> ${node(state)}`),
    ...transitions.flatMap(({ name, from, to, timer }) => {
      const words = label(timer?.kind === "after" ? `${name}, after ${duration(timer.milliseconds)}` : name);
      return from.flatMap((start) => statesOf(to).map((end) => `${node(start)} --> ${node(end)}: ${words}`));
    }),
    ...values
      .map(node)
      .filter((state) => !left.has(state))
      .map((state) => `${state} --> [*]`),
  ];
  return fence("mermaid", ["stateDiagram-v2", ...new Set(lines)].join("\n  "));
}

function describeMachine(subject: Subject, resource: Resource, machine: StateMachine): Block {
  const lens = lensOf(subject.model, subject.version, resource.name);
  const show = (state: State): string => String(lens.shownValue(machine.field, state) as State);
  const target = (to: Transition["to"]): string =>
    codes(statesOf(to).map(show), "or") + (typeof to === "object" ? `, by ${rule(to.expression)}` : "");
  const rows = machine.transitions.map((transition) => [
    code(transition.name),
    codes(transition.from.map(show), "or"),
    target(transition.to),
    describeCauses(subject, resource, transition),
    sentences(
      sentence(resource.operations.get(transition.name)?.description),
      transition.repeat === "ignore" && "A repeat changes nothing and succeeds.",
      transition.wrongState && `From another state: ${errorName(subject, transition.wrongState.error)}.`,
    ),
  ]);
  const field = lens.nameOf(machine.field);
  return blocks(
    `### ${code(field ?? machine.field)} of ${noun(resource.name)}`,
    sentences(
      `A new record starts as ${target(machine.initial)}.`,
      field === undefined && "This version does not show the field.",
    ),
    drawMachine(machine, show),
    table(["Transition", "From", "To", "Run by", "Notes"], rows),
  );
}

export function describeStates(subject: Subject): Block[] {
  const machines = listResources(subject).flatMap((resource) =>
    resource.states.map((machine) => describeMachine(subject, resource, machine)),
  );
  const refused = `A transition from a state that it does not list answers ${errorName(subject, "invalid_state")}, unless its notes say otherwise.`;
  return machines.length === 0 ? ["No resource has states."] : [refused, ...machines];
}
