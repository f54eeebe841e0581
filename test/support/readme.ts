import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./processes.js";

export const README_PROGRAM = /```js\n(.*?)```/s.exec(readFileSync(join(ROOT, "README.md"), "utf8"))[1];
