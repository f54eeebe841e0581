import type UPlot from "uplot";
import { byId } from "./dom.js";

declare const uPlot: typeof UPlot;

const LEAST_SPAN_SECONDS = 15;
const MAX_POINTS = 300;

const colour = (name: string) => (): string => getComputedStyle(document.body).getPropertyValue(name);

/** Two lines over the last five minutes. Returns the function that adds a point to each; null leaves a gap. */
export function startChart(
  id: string,
  label: (value: number) => string,
): (at: number, values: (number | null)[]) => void {
  const element = byId(id);
  const axis = { stroke: colour("--quiet"), font: "11px Inter, system-ui, sans-serif", ticks: { show: false } };
  const clock = (seconds: number): string => new Date(seconds * 1000).toLocaleTimeString("en-GB");
  const line = (name: string): UPlot.Series => ({ stroke: colour(name), width: 2, points: { show: false } });
  const data: [number[], ...(number | null)[][]] = [[], [], []];
  const options: UPlot.Options = {
    width: 0,
    height: 0,
    padding: [10, 4, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { range: (_, least, most) => [Math.min(least, most - LEAST_SPAN_SECONDS), most] },
      y: { range: (_, _least, most) => [0, Math.max(5, most * 1.15)] },
    },
    axes: [
      { ...axis, size: 22, space: 90, grid: { show: false }, values: (_, ticks) => ticks.map(clock) },
      { ...axis, size: 54, grid: { stroke: colour("--rule"), width: 1 }, values: (_, ticks) => ticks.map(label) },
    ],
    series: [{}, { ...line("--first"), fill: () => `${colour("--first")()}1a` }, line("--second")],
  };
  const plot = new uPlot(options, data, element);
  new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: element.clientHeight })).observe(element);

  return (at, values) => {
    for (const [index, series] of data.entries()) {
      (series as (number | null)[]).push([at / 1000, ...values][index] ?? null);
      if (series.length > MAX_POINTS) series.shift();
    }
    plot.setData(data);
  };
}
