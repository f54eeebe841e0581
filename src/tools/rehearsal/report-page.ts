import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Report } from "./report.js";
import { summarise } from "./summary.js";

const STYLE = `
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2530; max-width: 860px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem } #verdict { padding: .7rem 1rem; border-radius: 6px; font-weight: 600 }
.ok { background: #dff3e4 } .not-ok { background: #fbe3e1 }
main > table { display: inline-table; border-collapse: collapse; margin: 0 2rem 1rem 0; vertical-align: top }
main > table :is(th, td) { padding: .2rem .5rem; border-bottom: 1px solid #d8dde3; text-align: right }
main { overflow-x: auto } .uplot { margin-top: 1.5rem }`;

/** It builds the page from `data` with textContent alone, so that whatever a server has said stays text. */
const SCRIPT = `
const main = document.querySelector("main");
const add = (parent, tag, textContent) => parent.appendChild(Object.assign(document.createElement(tag), { textContent }));
const { summary, verdict, timeline } = data;
Object.assign(add(main, "p", [verdict.message, ...verdict.problems].join(" ")), { id: "verdict", className: verdict.ok ? "ok" : "not-ok" });
add(main, "p", summary.heading);
add(main, "p", summary.opening);
for (const { head, rows } of summary.tables) {
  const table = add(main, "table", "");
  for (const cells of [head, ...rows]) {
    const row = add(table, "tr", "");
    for (const cell of cells) add(row, cells === head ? "th" : "td", cell);
  }
}
for (const line of summary.lines) add(main, "p", line);
function chart(title, labels) {
  const series = Object.values(labels).map((label, index) => ({ label, width: 2, stroke: ["#1a66c2", "#d9730d"][index] }));
  const scales = { x: { time: false }, y: { range: (_chart, _least, most) => [0, most * 1.1 || 1] } };
  const columns = Object.keys(labels).map((name) => timeline.map((moment) => moment[name]));
  const options = { title, width: main.clientWidth, height: 230, scales, axes: [{ values: (_chart, ticks) => ticks.map((tick) => tick + " s"), space: 70 }, { size: 70 }], series: [{ label: "Seconds" }, ...series] };
  new uPlot(options, [timeline.map((moment) => moment.atMs / 1000), ...columns], main);
}
chart("Answers to reserve, per second", { answersPerSecond: "Answers" });
chart("Time for reserve, ms", { p50Ms: "p50", p99Ms: "p99" });
chart("Units paid for, before buyers came back", { paid: "Paid" });`;

/** One file that loads nothing. */
export function reportPage(report: Report): string {
  const library = (file: string): string =>
    readFileSync(createRequire(import.meta.url).resolve(`uplot/dist/${file}`), "utf8");
  const data = { summary: summarise(report), verdict: report.verdict, timeline: report.timeline };
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>Stockgate rehearsal</title>
<style>${library("uPlot.min.css")}${STYLE}</style>
<h1>Stockgate rehearsal</h1>
<main></main>
<script>${library("uPlot.iife.min.js")}</script>
<script>const data = ${JSON.stringify(data).replaceAll("<", "\\u003c")};${SCRIPT}</script>
</html>
`;
}
