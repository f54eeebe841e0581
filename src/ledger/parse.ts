import { z } from "zod";
import { invalidRequest } from "./errors.js";

const MAX_ECHOED_CHARACTERS = 64;

const compiled = new WeakMap<z.ZodType, z.ZodType>();

/** A compiled schema passes good input several times faster, and leaves bad input to the ordinary parser. */
export function compiledFrom<Schema extends z.ZodType>(schema: Schema): Schema {
  if (!compiled.has(schema)) compiled.set(schema, z.compile(schema));
  return compiled.get(schema) as Schema;
}

/** Throws `invalid_request` for the first rule that `input` breaks. `whole` names the input itself. */
export function parse<Schema extends z.ZodType>(schema: Schema, input: unknown, whole: string): z.output<Schema> {
  const result = compiledFrom(schema).safeParse(input);
  if (result.success) return result.data;

  // A misspelt field is also a missing one, and the misspelling is the more useful of the two to hear about.
  for (const issue of result.error.issues) {
    if (issue.code !== "unrecognized_keys") continue;
    const unknown = JSON.stringify(issue.keys[0]?.slice(0, MAX_ECHOED_CHARACTERS)).slice(1, -1);
    throw invalidRequest(fieldName([...issue.path, unknown]), "is not a known field");
  }
  const [issue] = result.error.issues;
  throw invalidRequest(fieldName(issue?.path ?? []) || whole, issue?.message ?? "is not valid");
}

function fieldName(path: readonly PropertyKey[]): string {
  return path
    .map((step, index) => (typeof step === "number" ? `[${step}]` : `${index ? "." : ""}${String(step)}`))
    .join("");
}

/**
 * An input as a call takes it: its lists may be read-only, and its optional fields `undefined`.
 * The inputs' own types stay writable, for programs that build one up.
 */
export type Given<Input> = Input extends unknown ? (keyof Input extends never ? Input : Loosened<Input>) : never;

type Loosened<Input> = {
  readonly [Field in keyof Input]: Given<Input[Field]> | (undefined extends Input[Field] ? undefined : never);
};
