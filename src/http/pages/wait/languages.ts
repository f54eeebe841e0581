import { de } from "./words/de.js";
import { en } from "./words/en.js";
import { es } from "./words/es.js";
import { fr } from "./words/fr.js";
import { ja } from "./words/ja.js";
import type { Words } from "./words/words.js";
import { zh } from "./words/zh.js";

export const LANGUAGES = new Map<string, Words>(Object.entries({ en, zh, es, de, fr, ja }));

/** Only a tag's language and region are kept, so the result is always one that `Intl` takes. */
const TAG = /^\s*([a-z]{2,3})(?:-[a-z]{4})?(-[a-z]{2}|-\d{3})?(?![a-z\d])/i;

/** The first that the page speaks, of the queue's locale and the browser's, which lists its favourite first. */
export function chooseLanguage(ofQueue: string | null, acceptLanguage = ""): { locale: string; words: Words } {
  for (const tag of [ofQueue ?? "", ...acceptLanguage.split(",")]) {
    const [, language = "", region = ""] = TAG.exec(tag) ?? [];
    const words = LANGUAGES.get(language.toLowerCase());
    if (words) return { locale: language.toLowerCase() + region, words };
  }
  return { locale: "en", words: en };
}
