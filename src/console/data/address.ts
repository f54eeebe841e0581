import { useEffect, useState } from "preact/hooks";
import { type Query, withQuery } from "./api.js";

/** What follows the `#`, which needs nothing of the server or of a proxy in front of it. */
export type Address = { view: string; query: Record<string, string | undefined> };

export const linkTo = (view: string, query: Query = {}): string => withQuery(`#/${view}`, query);

export function go(view: string, query: Query = {}): void {
  location.hash = linkTo(view, query);
}

function currentAddress(): Address {
  const [view = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { view, query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

export function useAddress(): Address {
  const [address, setAddress] = useState(currentAddress);
  useEffect(() => {
    const follow = (): void => setAddress(currentAddress());
    window.addEventListener("hashchange", follow);
    follow();
    return () => window.removeEventListener("hashchange", follow);
  }, []);
  return address;
}
