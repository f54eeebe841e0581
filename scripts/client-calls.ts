import { BATCH_OPERATIONS } from "../src/gateway/operations.js";

/** The source of src/client/calls.ts, which lets the client know the operations without importing them. */
export function clientCallsSource(): string {
  const lines = Array.from(BATCH_OPERATIONS, ([name, { args, writes, long }]) => {
    const rules = [`args: ${args.length}`, writes && "writes: true", long && "long: true"].filter(Boolean);
    return `  ${name.includes(".") ? `"${name}"` : name}: { ${rules.join(", ")} },`;
  });
  return `// Written from the operations by \`npm run client:generate\`. Do not edit it.

export const CALLS = {
${lines.join("\n")}
} as const;
`;
}
