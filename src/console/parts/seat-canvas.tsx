import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Unit } from "stockgate";
import { type Layout, layOut } from "../data/seat-layout.js";
import { colour } from "./chart.js";

const LARGEST_SEAT_PX = 44;
const TALLEST_MAP_PX = 460;
/** A smaller seat has no room for its name. */
const NAMED_FROM_PX = 20;
/** A smaller seat has no room for an outline. */
const OUTLINED_FROM_PX = 6;

export const isFree = (free: Uint8Array, index: number): boolean => (((free[index >> 3] ?? 0) >> (index & 7)) & 1) > 0;

/** In the canvas's own pixels. */
type Scene = { layout: Layout } & Record<"width" | "height" | "pitch" | "left", number>;

/** As wide as it is given, and only as tall as its seats need. */
function sceneOf(units: Unit[], seats: number[], width: number): Scene {
  const height = Math.min(TALLEST_MAP_PX * devicePixelRatio, width * 1.1);
  const layout = layOut(units, seats, width / height);
  const fitting = Math.min(width / layout.width, height / layout.height, LARGEST_SEAT_PX * devicePixelRatio);
  // Whole pixels, where there are enough of them, keep the grid even.
  const pitch = fitting >= 3 ? Math.floor(fitting) : fitting;
  const left = Math.floor((width - layout.width * pitch) / 2);
  return { width, height: Math.ceil(layout.height * pitch), layout, pitch, left };
}

const sideOf = (pitch: number): number => Math.max(1, pitch >= 3 ? pitch - Math.ceil(pitch / 6) : Math.ceil(pitch));

/** Free and taken differ in lightness, and in shape where there is room. Only seats that differ from `before` are drawn. */
function paint(context: CanvasRenderingContext2D, scene: Scene, free: Uint8Array, before: Uint8Array | null): void {
  const { layout, pitch, left } = scene;
  const side = sideOf(pitch);
  const fill = (name: string, wantFree: boolean, inset: number): void => {
    context.fillStyle = colour(name);
    for (const { index, x, y } of layout.spots) {
      if (isFree(free, index) !== wantFree || (before && isFree(before, index) === wantFree)) continue;
      const [atX, atY] = [Math.round(left + x * pitch) + inset, Math.round(y * pitch) + inset];
      context.fillRect(atX, atY, side - 2 * inset, side - 2 * inset);
    }
  };
  if (!before) {
    context.clearRect(0, 0, scene.width, scene.height);
    context.fillStyle = colour("--quiet");
    context.font = `${11 * devicePixelRatio}px Inter, system-ui, sans-serif`;
    context.textAlign = "left";
    for (const { text, x, y, width, height } of layout.labels) {
      const fits = height * pitch >= 12 * devicePixelRatio && context.measureText(text).width <= width * pitch;
      if (fits) context.fillText(text, left + x * pitch, y * pitch - 3 * devicePixelRatio);
    }
  }
  const isOutlined = side >= OUTLINED_FROM_PX;
  if (isOutlined) fill("--quiet", true, 0);
  fill("--seat-free", true, isOutlined ? 1 : 0);
  fill("--seat-taken", false, 0);
}

/** For picking: a disc on each seat that is picked, and on each the longest of its names that fits. */
function mark(
  context: CanvasRenderingContext2D,
  scene: Scene,
  units: Unit[],
  free: Uint8Array,
  picked: Set<string>,
): void {
  const { layout, pitch, left } = scene;
  const [side, isNamed] = [sideOf(pitch), pitch >= NAMED_FROM_PX * devicePixelRatio];
  const [disc, onDisc, onFree, onTaken] = [
    colour("--picked"),
    colour("--on-picked"),
    colour("--ink"),
    colour("--card"),
  ];
  context.textAlign = "center";
  for (const { index, x, y } of layout.spots) {
    const { id, label, place } = units[index] as Unit;
    const [atX, atY] = [left + x * pitch + side / 2, y * pitch + side / 2];
    if (picked.has(id)) {
      context.fillStyle = disc;
      context.beginPath();
      context.arc(atX, atY, Math.max(2, side / 2 - 1), 0, 2 * Math.PI);
      context.fill();
    }
    const name =
      isNamed && [id, label ?? String(place ?? "")].find((text) => context.measureText(text).width < side - 2);
    if (!name) continue;
    context.fillStyle = picked.has(id) ? onDisc : isFree(free, index) ? onFree : onTaken;
    context.fillText(name, atX, atY + 4 * devicePixelRatio);
  }
}

/** The ids of the seats that the operator has chosen. A seat that is taken can be picked only if it is `own`. */
export type Picking = { picked: readonly string[]; own?: readonly string[] | undefined; onPick(id: string): void };

export const toggled = (picked: readonly string[], id: string): string[] =>
  picked.includes(id) ? picked.filter((other) => other !== id) : [...picked, id];

type Props = { units: Unit[]; seats: number[]; free: Uint8Array; label: string; picking?: Picking };

export function SeatCanvas({ units, seats, free, label, picking }: Props): VNode {
  const canvas = useRef<HTMLCanvasElement>(null);
  const painted = useRef<{ scene: Scene; free: Uint8Array; ink: string } | null>(null);
  const [width, setWidth] = useState(0);
  const [pointed, setPointed] = useState<number | undefined>(undefined);
  const scene = useMemo(() => (width > 0 ? sceneOf(units, seats, width) : null), [units, seats, width]);

  useEffect(() => {
    const element = canvas.current as HTMLCanvasElement;
    const sizes = new ResizeObserver(() => setWidth(Math.round(element.clientWidth * devicePixelRatio)));
    sizes.observe(element);
    return () => sizes.disconnect();
  }, []);

  useEffect(() => {
    const [context, last, ink] = [canvas.current?.getContext("2d"), painted.current, colour("--seat-taken")];
    if (!context || !scene) return;
    paint(context, scene, free, last?.scene === scene && last.ink === ink && !picking ? last.free : null);
    if (picking) mark(context, scene, units, free, new Set(picking.picked));
    painted.current = { scene, free, ink };
  }, [scene, free, colour("--seat-taken"), picking?.picked]);

  function seatAt({ offsetX, offsetY }: MouseEvent): number | undefined {
    if (!scene) return undefined;
    const { layout, pitch, left } = scene;
    const [atX, atY] = [(offsetX * devicePixelRatio - left) / pitch, (offsetY * devicePixelRatio) / pitch];
    return layout.spots.find(({ x, y }) => atX >= x && atX < x + 1 && atY >= y && atY < y + 1)?.index;
  }

  const point = (event: PointerEvent): void => setPointed(seatAt(event));
  function pick(event: MouseEvent): void {
    const index = seatAt(event) ?? -1;
    const id = units[index]?.id;
    if (!picking || id === undefined) return;
    if (isFree(free, index) || picking.picked.includes(id) || picking.own?.includes(id)) picking.onPick(id);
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
        width={scene?.width}
        height={scene?.height ?? 1}
        onPointerMove={point}
        onPointerDown={point}
        onClick={pick}
      />
      <p class="quiet line">
        {where
          ? [...where, isFree(free, pointed as number) ? "free" : "not on sale"].filter(Boolean).join(" · ")
          : "Point at a seat to see its name."}
      </p>
    </>
  );
}
