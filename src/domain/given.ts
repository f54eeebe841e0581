/**
 * An input as a call takes it: its lists may be read-only, and its optional fields `undefined`.
 * The inputs' own types stay writable, for programs that build one up.
 */
export type Given<Input> = Input extends unknown ? (keyof Input extends never ? Input : Loosened<Input>) : never;

type Loosened<Input> = {
  readonly [Field in keyof Input]: Given<Input[Field]> | (undefined extends Input[Field] ? undefined : never);
};
