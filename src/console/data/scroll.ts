import { useEffect } from "preact/hooks";

/** A view that is still too short after this long has lost its rows. */
const LONGEST_LOAD_MS = 3000;

/** Each step of the browser's history gets a name when it is first seen. */
function currentStep(): number {
  if (typeof history.state !== "number") history.replaceState(Math.random(), "");
  return history.state;
}

const viewOf = (address: string): string | undefined => address.split("#")[1]?.split("?")[0];

/** Scrolls as the rows arrive, until the page is long enough. Returns the function that gives up. */
function returnTo(top: number): () => void {
  const sizes = new ResizeObserver(() => window.scrollTo(0, top));
  const stop = (): void => sizes.disconnect();
  sizes.observe(document.body);
  const signal = AbortSignal.timeout(LONGEST_LOAD_MS);
  signal.addEventListener("abort", stop);
  for (const input of ["wheel", "pointerdown", "keydown"]) window.addEventListener(input, stop, { signal });
  return stop;
}

/** Another view starts at its top, and Back returns to where one was left. The browser would try that before its rows are there. */
export function useScrollPlaces(): void {
  useEffect(() => {
    history.scrollRestoration = "manual";
    const places = new Map<number, number>();
    let [step, stop] = [currentStep(), (): void => {}];
    function follow({ oldURL, newURL }: HashChangeEvent): void {
      stop();
      places.set(step, window.scrollY);
      step = currentStep();
      const place = places.get(step);
      if (place !== undefined) stop = returnTo(place);
      else if (viewOf(oldURL) !== viewOf(newURL)) window.scrollTo(0, 0);
    }
    window.addEventListener("hashchange", follow);
    return () => window.removeEventListener("hashchange", follow);
  }, []);
}
