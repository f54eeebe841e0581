// Makes the calls that its second argument lists, each as [method, ...arguments], and prints their answers.
import { open } from "./open.js";

const gateway = await open();
const answers = [];
for (const [path, ...args] of JSON.parse(process.argv[3])) {
  const [method, group] = path.split(".").reverse();
  if (method === "once") args.push(() => "ran again");
  answers.push(await (group ? gateway[group] : gateway)[method](...args));
}
await gateway.close();
console.log(JSON.stringify(answers));
