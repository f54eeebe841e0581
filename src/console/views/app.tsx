import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { get, type Problem, setKey, whenKeyIsRefused } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import { Pill } from "../parts/card.js";
import { CallerRole } from "../parts/controls.js";
import { Brand, type Caller, Shell } from "./shell.js";

/** Null if the key is not known. */
const readCaller = (): Promise<Caller | null> =>
  get<Caller>("v1/whoami").catch((problem: Problem) => (problem.status === 401 ? null : Promise.reject(problem)));

function SignIn({ problem, onKey }: { problem: string; onKey(key: string): void }): VNode {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => input.current?.focus(), []);
  const submit = (event: Event): void => {
    event.preventDefault();
    onKey(input.current?.value ?? "");
  };
  return (
    <form class="card sign-in" onSubmit={submit}>
      <h2>This console needs a key</h2>
      <label>
        Admin, staff or support key <input ref={input} type="password" autocomplete="off" required />
      </label>
      <p class="quiet">The page forgets it when you leave or reload.</p>
      <p class="outcome bad" role="alert">
        {problem}
      </p>
      <button type="submit" class="primary">
        Open
      </button>
    </form>
  );
}

/** Goes on asking who the caller is, since a key may be withdrawn, or given another role, while the page is open. */
export function App(): VNode {
  const [tries, setTries] = useState(0);
  const { data: caller, stale } = usePoll(`key ${tries}`, 5000, readCaller);
  const [isWithdrawn, setWithdrawn] = useState(false);
  whenKeyIsRefused(() => caller && setWithdrawn(true));
  if (caller && caller.role !== "shop" && !isWithdrawn) {
    return (
      <CallerRole.Provider value={caller.role}>
        <Shell caller={caller} />
      </CallerRole.Provider>
    );
  }
  const tryKey = (key: string): void => {
    setKey(key);
    setWithdrawn(false);
    setTries(tries + 1);
  };
  let problem = tries > 0 ? "That key is not known." : "";
  if (isWithdrawn) problem = "The gateway no longer accepts your key. It may have been withdrawn.";
  else if (caller) problem = "A shop's key cannot open the console.";
  return (
    <>
      <header class="top">
        <Brand />
      </header>
      <main>
        {caller === undefined ? (
          <p role="status">
            <Pill label={stale ? ["bad", stale] : ["plain", "Connecting"]} />
          </p>
        ) : (
          <SignIn problem={problem} onKey={tryKey} />
        )}
      </main>
    </>
  );
}
