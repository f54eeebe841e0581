/** Only a rehearsal gets a sku of this form. Its item and its queue are in no list, and it has no events. */
export const isRehearsal = (sku: string): boolean => /^rehearsal-[0-9a-f]{12}$/.test(sku);
