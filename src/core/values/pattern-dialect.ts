// JSON Schema reads patterns as JavaScript does. A few things that both it and RE2 can write differ in meaning.

// These end with a range, so that a hyphen which follows in a class stays a hyphen.
const SPACE = String.raw`\s\v\x{A0}\x{1680}\x{202F}\x{205F}\x{3000}\x{FEFF}\x{2028}\x{2029}\x{2000}-\x{200A}`;
const NOT_SPACE =
  String.raw`\x00-\x08\x0E-\x1F!-\x9F\xA1-\x{167F}\x{1681}-\x{1FFF}\x{200B}-\x{2027}\x{202A}-\x{202E}` +
  String.raw`\x{2030}-\x{205E}\x{2060}-\x{2FFF}\x{3001}-\x{FEFE}\x{FF00}-\x{10FFFF}`;

const IN_CLASS: Readonly<Record<string, string>> = { "\\s": SPACE, "\\S": NOT_SPACE, "\\b": "\\x08" };
const OUTSIDE: Readonly<Record<string, string>> = { "\\s": `[${SPACE}]`, "\\S": `[${NOT_SPACE}]` };
const DOT = String.raw`[^\n\r\x{2028}\x{2029}]`;

const TOKEN = /\\Q.*?(?:\\E|$)|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\.|\[:\^?[a-z]+:\]|\(\?[imU]*s|./gs;

export function fromJsonSchema(pattern: string): string {
  let inClass = false;
  // RE2's flag `s`, which JSON Schema lacks, leaves the dot to RE2.
  let flagged = false;
  return pattern.replace(TOKEN, (token) => {
    if (token.startsWith("\\u") && token.length > 2)
      return String.fromCharCode(parseInt(token.slice(2, 6), 16), parseInt(token.slice(8), 16));
    if (token === "[" || token === "]") inClass = token === "[";
    if (inClass) return IN_CLASS[token] ?? token;
    flagged ||= token.startsWith("(?");
    return token === "." && !flagged ? DOT : (OUTSIDE[token] ?? token);
  });
}
