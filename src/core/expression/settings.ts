// Settings are constants to an expression: it carries their values, so they are there wherever it runs.
import { SpecFault } from "../model/errors.js";
import type { Setting } from "../model/settings.js";
import type { Expression, Values } from "../model/value.js";
import type { Problem } from "./inspect.js";
import { childrenOf, selectionOf, treeOf, type Node } from "./syntax.js";

export const SETTINGS = "settings";

/** The values of the settings that an expression reads. */
export function settingsOf({ settings, place }: Expression): Values {
  if (settings?.lacking === undefined) return settings?.values ?? {};
  throw new SpecFault(place, `the environment variable ${settings.lacking} is not set`);
}

/** False where its settings have no values, or the code of its functions was not run. */
export function canEvaluate({ settings, functions = [] }: Expression): boolean {
  return settings?.lacking === undefined && functions.every(({ absent }) => absent !== true);
}

/** How a part's value is used: in any way, only compared, or joined into text that is only compared. */
type Use = "free" | "compared" | "joined";

function useOfChild(node: Node, index: number, use: Use): Use {
  if (["==", "!=", "in"].includes(node.op) || (node.op === "call" && node.args[0] === "has"))
    return "compared";
  if (node.op === "+" && use !== "free") return "joined";
  const selects = [".", ".?", "[]", "[?]"].includes(node.op) && index === 0;
  return selects || (node.op === "rcall" && node.args[0] === "orValue") ? use : "free";
}

/**
 * Finds each use by which a secret could get out. Even a condition could spell one out, or quote it as it
 * fails, so all that passes is a test of the whole value. With `kept`, the result itself stays secret.
 */
export function findLeaks(
  expression: Expression,
  declared: ReadonlyMap<string, Setting>,
  kept: boolean,
): Problem[] {
  const isRoot = (node: Node | undefined): boolean => node?.op === "id" && node.args === SETTINGS;
  const visit = (node: Node, use: Use): Problem[] => {
    const { start, end } = node;
    if (isRoot(node))
      return [
        { code: "unsupported_expression", message: "Name one setting, as in settings.NAME.", start, end },
      ];
    const selection = selectionOf(node);
    if (!isRoot(selection?.owner))
      return childrenOf(node).flatMap((child, index) => visit(child, useOfChild(node, index, use)));
    const { name, secret, type } = declared.get(selection?.name ?? "") ?? {};
    if (secret !== true || use === "compared" || (use === "joined" && type?.kind === "string")) return [];
    const message = `settings.${name} is secret, and this could carry it into a record, reply, event or log.`;
    const hint = "An expression may only compare it, with ==, != or in. Your code can read it.";
    return [{ code: "exposes_data", message, hint, start, end }];
  };
  return visit(treeOf(expression), kept ? "compared" : "free");
}
