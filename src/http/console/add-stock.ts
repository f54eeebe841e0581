import { call, itemPath, type Problem } from "./api.js";
import { byId, show } from "./dom.js";

const dialog = byId<HTMLDialogElement>("add-stock");
const units = byId<HTMLInputElement>("units");
const submit = byId<HTMLButtonElement>("add-submit");

type Addition = { key: string; delta: number; underWay: boolean; doubt: string };

/** By sku, those that have no sure answer yet. Each is only ever sent again as it was, under the same key. */
const unsettled = new Map<string, Addition>();
let openSku = "";

function showForm(refusal = ""): void {
  const addition = unsettled.get(openSku);
  if (addition) units.valueAsNumber = addition.delta;
  units.readOnly = addition !== undefined;
  submit.disabled = addition?.underWay ?? false;
  show(submit, addition?.doubt ? "Try again" : "Add");
  show(byId("add-problem"), addition?.doubt || refusal);
}

export function askForStock(sku: string): void {
  openSku = sku;
  units.value = "";
  show(byId("add-title"), `Add stock to ${sku}`);
  showForm();
  dialog.showModal();
}

async function add(sku: string): Promise<void> {
  // `randomUUID` is missing from pages that are served over plain HTTP.
  const key = `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  const addition = unsettled.get(sku) ?? { key, delta: units.valueAsNumber, underWay: false, doubt: "" };
  unsettled.set(sku, Object.assign(addition, { underWay: true }));
  showForm();
  try {
    const body = { delta: addition.delta, reason: "Added in the console" };
    await call("POST", `${itemPath(sku)}/adjustments`, body, { "idempotency-key": addition.key });
    unsettled.delete(sku);
    if (openSku === sku) dialog.close();
  } catch (error) {
    const { status, message } = error as Problem;
    addition.underWay = false;
    // A retry that was not let in says nothing about the first try.
    const isRefused = status >= 400 && status < 500 && (!addition.doubt || [400, 409].includes(status));
    if (isRefused) unsettled.delete(sku);
    else addition.doubt = `${message} Trying again is safe: the units are added once.`;
    if (openSku === sku) showForm(message);
  }
}

dialog.addEventListener("submit", (event) => {
  event.preventDefault();
  if (dialog.open && !submit.disabled) void add(openSku);
});
byId("add-cancel").addEventListener("click", () => dialog.close());
