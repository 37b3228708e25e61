/** A path as forms and queries write it: `a[b][0]`. */
export function toBrackets([first = "", ...rest]: readonly (string | number)[]): string {
  return `${first}${rest.map((step) => `[${step}]`).join("")}`;
}
