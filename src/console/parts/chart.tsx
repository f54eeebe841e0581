import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import UPlot from "uplot";
import type { Moment } from "../data/traffic.js";
import type { Point } from "../data/watch-fleet.js";

const LEAST_SPAN_SECONDS = 15;
const SECONDS_STEPS = [5, 10, 15, 30, 60, 90, 120];
const WHOLE_STEPS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((power) => [power, 2 * power, 5 * power]);

export const colour = (name: string): string => getComputedStyle(document.body).getPropertyValue(name);

/** A value between two gaps has no line to be part of. */
function loneValues({ data }: UPlot, series: number): number[] {
  const has = (at: number): boolean => typeof data[series]?.[at] === "number";
  return Array.from(data[0], (_, at) => at).filter((at) => has(at) && !has(at - 1) && !has(at + 1));
}

function optionsFor(format: (value: number) => string): UPlot.Options {
  const axis = { stroke: () => colour("--quiet"), font: "11px Inter, system-ui, sans-serif", ticks: { show: false } };
  const clock = (seconds: number): string => new Date(seconds * 1000).toLocaleTimeString("en-GB");
  const line = (name: string): UPlot.Series => ({
    stroke: () => colour(name),
    width: 2,
    points: { show: false, filter: loneValues, size: 6, fill: () => colour(name) },
  });
  const grid = { stroke: () => colour("--rule"), width: 1 };
  return {
    width: 0,
    height: 0,
    padding: [10, 28, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { range: ({ data }) => spanOf(data[0]) },
      y: { range: (_, _least, most) => [0, Math.max(5, most * 1.15)] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        gap: 10,
        space: 62,
        incrs: SECONDS_STEPS,
        grid: { show: false },
        values: (_, ticks) => ticks.map(clock),
      },
      { ...axis, size: 54, grid, incrs: WHOLE_STEPS, values: (_, ticks) => ticks.map(format) },
    ],
    series: [{}, { ...line("--second"), dash: [5, 3] }, { ...line("--first"), fill: () => `${colour("--first")}1a` }],
  };
}

function spanOf(times: ArrayLike<number>): UPlot.Range.MinMax {
  const last = times[times.length - 1];
  return last === undefined ? [null, null] : [Math.min(times[0] ?? last, last - LEAST_SPAN_SECONDS), last];
}

type Props = { label: string; points: Point[]; lines: [keyof Moment, keyof Moment]; format(value: number): string };

/** A solid line over a dashed one. Null leaves a gap. */
export function Chart({ label, points, lines, format }: Props): VNode {
  const [box, plot] = [useRef<HTMLDivElement>(null), useRef<UPlot | null>(null)];
  useEffect(() => {
    const element = box.current as HTMLElement;
    const made = new UPlot(optionsFor(format), [[], [], []], element);
    const sizes = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: element.clientHeight }));
    sizes.observe(element);
    plot.current = made;
    return () => {
      sizes.disconnect();
      made.destroy();
    };
  }, [format]);
  useEffect(() => {
    const values = lines.toReversed().map((line) => points.map((point) => point[line]));
    plot.current?.setData([points.map(({ seconds }) => seconds), ...values]);
  }, [points]);
  return <div ref={box} class="chart" role="img" aria-label={label} />;
}
