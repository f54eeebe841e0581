import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Unit } from "stockgate";
import { type Layout, layOut } from "../data/seat-layout.js";
import { colour } from "./chart.js";

const LARGEST_SEAT_PX = 30;
/** A smaller seat has no room for an outline. */
const OUTLINED_FROM_PX = 6;

export const isFree = (free: Uint8Array, index: number): boolean => (((free[index >> 3] ?? 0) >> (index & 7)) & 1) > 0;

type Size = { width: number; height: number };
/** In the canvas's own pixels. */
type Scene = Size & { layout: Layout; pitch: number; left: number; top: number };

function sceneOf(units: Unit[], seats: number[], { width, height }: Size): Scene {
  const layout = layOut(units, seats, width / height);
  const fitting = Math.min(width / layout.width, height / layout.height, LARGEST_SEAT_PX * devicePixelRatio);
  // Whole pixels, where there are enough of them, keep the grid even.
  const pitch = fitting >= 3 ? Math.floor(fitting) : fitting;
  const [left, top] = [(width - layout.width * pitch) / 2, (height - layout.height * pitch) / 2];
  return { width, height, layout, pitch, left: Math.floor(left), top: Math.floor(top) };
}

/** Free and taken differ in lightness, and in shape where there is room. Only seats that differ from `before` are drawn. */
function paint(context: CanvasRenderingContext2D, scene: Scene, free: Uint8Array, before: Uint8Array | null): void {
  const { layout, pitch, left, top } = scene;
  const side = Math.max(1, pitch >= 3 ? pitch - Math.ceil(pitch / 6) : Math.ceil(pitch));
  const fill = (name: string, wantFree: boolean, inset: number): void => {
    context.fillStyle = colour(name);
    for (const { index, x, y } of layout.spots) {
      if (isFree(free, index) !== wantFree || (before && isFree(before, index) === wantFree)) continue;
      const [atX, atY] = [Math.round(left + x * pitch) + inset, Math.round(top + y * pitch) + inset];
      context.fillRect(atX, atY, side - 2 * inset, side - 2 * inset);
    }
  };
  if (!before) {
    context.clearRect(0, 0, scene.width, scene.height);
    context.fillStyle = colour("--quiet");
    context.font = `${11 * devicePixelRatio}px Inter, system-ui, sans-serif`;
    for (const { text, x, y, width, height } of layout.labels) {
      const fits = height * pitch >= 12 * devicePixelRatio && context.measureText(text).width <= width * pitch;
      if (fits) context.fillText(text, left + x * pitch, top + y * pitch - 3 * devicePixelRatio);
    }
  }
  const isOutlined = side >= OUTLINED_FROM_PX;
  if (isOutlined) fill("--quiet", true, 0);
  fill("--seat-free", true, isOutlined ? 1 : 0);
  fill("--seat-taken", false, 0);
}

function markPicked(
  context: CanvasRenderingContext2D,
  { layout, pitch, left, top }: Scene,
  isPicked: (index: number) => boolean,
): void {
  context.fillStyle = colour("--held");
  for (const { index, x, y } of layout.spots) {
    if (!isPicked(index)) continue;
    context.beginPath();
    context.arc(left + (x + 0.42) * pitch, top + (y + 0.42) * pitch, Math.max(2, pitch / 3), 0, 2 * Math.PI);
    context.fill();
  }
}

/** The ids of the seats that the operator has chosen. */
export type Picking = { picked: readonly string[]; onPick(id: string): void };

type Props = { units: Unit[]; seats: number[]; free: Uint8Array; label: string; picking?: Picking };

export function SeatCanvas({ units, seats, free, label, picking }: Props): VNode {
  const canvas = useRef<HTMLCanvasElement>(null);
  const painted = useRef<{ scene: Scene; free: Uint8Array; ink: string } | null>(null);
  const [size, setSize] = useState<Size | null>(null);
  const [pointed, setPointed] = useState<number | undefined>(undefined);
  const scene = useMemo(() => size && sceneOf(units, seats, size), [units, seats, size]);

  useEffect(() => {
    const element = canvas.current as HTMLCanvasElement;
    const inPixels = (length: number): number => Math.max(1, Math.round(length * devicePixelRatio));
    const sizes = new ResizeObserver(() =>
      setSize({ width: inPixels(element.clientWidth), height: inPixels(element.clientHeight) }),
    );
    sizes.observe(element);
    return () => sizes.disconnect();
  }, []);

  useEffect(() => {
    const [context, last, ink] = [canvas.current?.getContext("2d"), painted.current, colour("--seat-taken")];
    if (!context || !scene) return;
    paint(context, scene, free, last?.scene === scene && last.ink === ink && !picking ? last.free : null);
    const picked = new Set(picking?.picked);
    if (picked.size > 0) markPicked(context, scene, (index) => picked.has(units[index]?.id ?? ""));
    painted.current = { scene, free, ink };
  }, [scene, free, colour("--seat-taken"), picking?.picked]);

  function seatAt({ offsetX, offsetY }: MouseEvent): number | undefined {
    if (!scene) return undefined;
    const { layout, pitch, left, top } = scene;
    const [atX, atY] = [(offsetX * devicePixelRatio - left) / pitch, (offsetY * devicePixelRatio - top) / pitch];
    return layout.spots.find(({ x, y }) => atX >= x && atX < x + 1 && atY >= y && atY < y + 1)?.index;
  }

  const point = (event: PointerEvent): void => setPointed(seatAt(event));
  function pick(event: MouseEvent): void {
    const seat = units[seatAt(event) ?? -1];
    if (seat) picking?.onPick(seat.id);
  }

  const unit = pointed === undefined ? undefined : units[pointed];
  const where = unit && [unit.id, unit.section, unit.row && `row ${unit.row}`, unit.accessible && "accessible"];
  return (
    <>
      <canvas
        ref={canvas}
        class="seats"
        role="img"
        aria-label={label}
        width={size?.width}
        height={size?.height}
        onPointerMove={point}
        onPointerDown={point}
        onClick={pick}
      />
      <p class="quiet line">
        {where
          ? [...where, isFree(free, pointed as number) ? "free" : "taken"].filter(Boolean).join(" · ")
          : "Point at a seat to see its name."}
      </p>
    </>
  );
}
