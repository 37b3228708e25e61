/** A name without its case and signs, for telling that `petId` is `pet_id`. */
export const flat = (name: string): string => name.replace(/[^\p{L}\p{N}]/gu, "").toLowerCase();

export function snake(name: string): string {
  return name
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/([a-z\d])([A-Z])/g, "$1_$2")
    .replace(/[^A-Za-z\d]+/g, "_")
    .replace(/^[_\d]+|_$/g, "")
    .toLowerCase();
}

export function singular(word: string): string {
  if (/(ss|us|sis|series|news)$/.test(word)) return word;
  if (/(movies|cookies|caches)$/.test(word)) return word.slice(0, -1);
  return word
    .replace(/people$/, "person")
    .replace(/children$/, "child")
    .replace(/ies$/, "y")
    .replace(/(ss|x|ch|sh|status|alias)es$|s$/, "$1");
}

/** The first of `name`, `name_2`, … that is not taken. */
export function freeName(name: string, isTaken: (name: string) => boolean): string {
  let free = name;
  for (let number = 2; isTaken(free); number++) free = `${name}_${number}`;
  return free;
}

/** Whether a spec can have a field of this name. */
export function isFieldName(name: string): boolean {
  return /^[\p{L}\p{N}_$@#:+-]{1,50}$/u.test(name) && !name.startsWith("x-") && !(name in Object.prototype);
}

/** The CEL that reads a member, whatever its name. An optional read leaves out what is unset. */
export function member(object: string, name: string, optional = false): string {
  const mark = optional ? "?" : "";
  return /^[A-Za-z_]\w*$/.test(name) &&
    !/^(in|true|false|null|as|if|for|let|var|else|loop|void|const|break|while|import|return|package|continue|function|namespace)$/.test(
      name,
    )
    ? `${object}.${mark}${name}`
    : `${object}[${mark}${JSON.stringify(name)}]`;
}
