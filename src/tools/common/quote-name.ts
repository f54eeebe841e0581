/** For the SQL that a remedy suggests. */
export function quoteName(name: string): string {
  return `\`${name.replaceAll("`", "``")}\``;
}
