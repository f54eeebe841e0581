export const ROLES = ["shop", "support", "staff", "admin"] as const;

export type Role = (typeof ROLES)[number];

/** Whose calls each role's key may make, and whether those that write too. */
const RIGHTS: Record<Role, { calls: readonly Role[]; writes: boolean }> = {
  shop: { calls: ["shop"], writes: true },
  support: { calls: ["shop", "support"], writes: false },
  staff: { calls: ["shop", "support", "staff"], writes: true },
  admin: { calls: ROLES, writes: true },
};

/** Why a key of this role may not make a call whose least role is `needed`, or null if it may. */
export function whyForbidden(role: Role, needed: Role, writes: boolean): string | null {
  const mayOnlyRead = writes && !RIGHTS[role].writes;
  if (!mayOnlyRead && RIGHTS[role].calls.includes(needed)) return null;
  const least = `This call needs ${needed === "admin" ? "an" : "at least a"} ${needed} key.`;
  return mayOnlyRead ? `A ${role} key can only read. ${least}` : least;
}

/** The `roleFor` of a shop's call whose input may have an `override`. */
export function staffIfOverriding(input: unknown): Role {
  return Object(input).override?.length ? "staff" : "shop";
}

/** How a route's summary ends. */
export const NEEDS: Record<Role, string> = {
  shop: "",
  support: " Needs a support, staff or admin key.",
  staff: " Needs a staff or admin key.",
  admin: " Needs the admin key.",
};
