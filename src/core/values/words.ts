// Text as it is compared without case, and as it is searched. Databases store the results, so they must not change.
import type { Field, Value } from "../model/value.js";

const LONGEST_WORD = 64;
export const MOST_TERMS = 32;

const ACCENTS =
  /(?<=[\p{sc=Latin}\p{sc=Greek}\p{sc=Arabic}\p{sc=Hebrew}])\p{M}+|(?<=е)\u0308|\u0640|(?!\u200b)\p{Default_Ignorable_Code_Point}/gu;
/** Letters that Unicode does not take apart. */
const STROKED: Readonly<Record<string, string>> = { ł: "l", ø: "o", đ: "d", ħ: "h", æ: "ae", œ: "oe" };

/** The scripts that are written without spaces, and Korean, whose words take particles. */
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}ー]`;
const RUNS = new RegExp(
  String.raw`([[\p{L}\p{N}\p{M}]&&${UNSPACED}]+)|[[\p{L}\p{N}]--${UNSPACED}][[\p{L}\p{N}\p{M}]--${UNSPACED}]*`,
  "gv",
);

/** By way of capitals, so that `ß` meets `ss`. */
function lower(text: string): string {
  return text.toLowerCase().toUpperCase().toLowerCase().replaceAll("ς", "σ");
}

/** The same for texts that differ only in letter case, or in how their accents are encoded. */
export function foldCase(text: string): string {
  // The dotless i is a letter of its own, although it shares a capital with `i`.
  return text.normalize("NFD").split("ı").map(lower).join("ı").normalize("NFC");
}

/** What `lower()` gives in both databases, whose text is collated by its bytes. */
export function lowerAscii(text: string): string {
  return text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** The same for values that a key takes to be the same. */
export function toCompared({ compare }: Field, value: Value | undefined): Value | undefined {
  return compare !== undefined && typeof value === "string" ? foldCase(value) : value;
}

/** Unspaced text gives each pair of neighbours. With `tails`, its last character too, so that each starts a word. */
function listWords(text: string, tails: boolean): string[] {
  const folded = lower(text.normalize("NFKD"))
    .replace(ACCENTS, "")
    .replace(/[łøđħæœ]/g, (letter) => STROKED[letter] ?? letter)
    .normalize("NFC");
  const words: string[] = [];
  for (const [run, unspaced] of folded.matchAll(RUNS)) {
    if (unspaced === undefined) {
      words.push(run.length > LONGEST_WORD ? Array.from(run).slice(0, LONGEST_WORD).join("") : run);
      continue;
    }
    const signs = Array.from(run);
    const count = tails || signs.length === 1 ? signs.length : signs.length - 1;
    for (let at = 0; at < count; at++) words.push((signs[at] ?? "") + (signs[at + 1] ?? ""));
  }
  return words;
}

/** What stands before and after each word of `toWords`. */
export const [WORD_START, WORD_END] = [" ", "."];

/** Text that holds `WORD_START` and a term wherever a word starts with that term. */
export function toWords(text: string): string {
  const words = listWords(text, true);
  return words.length === 0 ? "" : WORD_START + words.join(WORD_END + WORD_START) + WORD_END;
}

/** What a search for this text looks for. Terms hold only letters, digits and marks. */
export function toTerms(text: string): string[] {
  return [...new Set(listWords(text, false))].slice(0, MOST_TERMS);
}
