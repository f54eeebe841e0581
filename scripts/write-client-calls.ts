import { writeFileSync } from "node:fs";
import { clientCallsSource } from "./client-calls.js";

writeFileSync("src/client/calls.ts", clientCallsSource());
