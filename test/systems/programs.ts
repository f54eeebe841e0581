import which from "which";

/** A missing program fails the test: a skipped one would prove nothing. */
export function findProgram(...names) {
  const path = names.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (!path) throw new Error(`This test needs ${names.join(" or ")} on PATH. .ci/run shows how to install it.`);
  return path;
}
