import type { VNode } from "preact";

/** Null for a field that was left empty. */
export const textIn = (form: FormData, name: string): string | null => String(form.get(name) ?? "").trim() || null;

export function numberIn(form: FormData, name: string): number | null {
  const text = textIn(form, name);
  return text === null ? null : Number(text);
}

/** As a `datetime-local` input has it, which is in the browser's time zone. */
export function toLocalTime(at: Date): string {
  return new Date(at.getTime() - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

export function timeIn(form: FormData, name: string): string | null {
  const text = textIn(form, name);
  return text && new Date(text).toISOString();
}

export function TimeField({ label, name, at }: { label: string; name: string; at?: string | null }): VNode {
  return (
    <label>
      {label} <input name={name} type="datetime-local" step={1} defaultValue={at ? toLocalTime(new Date(at)) : ""} />
    </label>
  );
}

type TextProps = { label: string; name: string; value?: string; isOptional?: boolean };

export function TextField({ label, name, value, isOptional }: TextProps): VNode {
  return (
    <label>
      {label} <input name={name} defaultValue={value} required={!isOptional} maxLength={255} autocomplete="off" />
    </label>
  );
}

export function NumberField({ label, name, value, isOptional }: TextProps): VNode {
  return (
    <label>
      {label} <input name={name} type="number" min={1} defaultValue={value} required={!isOptional} />
    </label>
  );
}
