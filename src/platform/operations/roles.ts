export const ROLES = ["shop", "support", "admin"] as const;

export type Role = (typeof ROLES)[number];

/** Whose calls each role's key may make, and whether those that write too. */
const RIGHTS: Record<Role, { calls: readonly Role[]; writes: boolean }> = {
  shop: { calls: ["shop"], writes: true },
  support: { calls: ["shop", "support"], writes: false },
  admin: { calls: ROLES, writes: true },
};

/** Why a key of this role may not make a call whose least role is `needed`, or null if it may. */
export function whyForbidden(role: Role, needed: Role, writes: boolean): string | null {
  if (writes && !RIGHTS[role].writes) return `A ${role} key can only read.`;
  return RIGHTS[role].calls.includes(needed) ? null : "This route needs the admin key.";
}

/** How a route's summary ends. */
export const NEEDS: Record<Role, string> = {
  shop: "",
  support: " Needs a support or admin key.",
  admin: " Needs the admin key.",
};
