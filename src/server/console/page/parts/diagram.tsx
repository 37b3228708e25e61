// A state machine as SVG. dagre says where things go.
import { Graph, layout } from "@dagrejs/dagre";
import type { VNode } from "preact";
import { useId, useMemo } from "preact/hooks";
import type { MachineView, TransitionView } from "../../types.js";
import { linkTo } from "../place.js";
import { useSession } from "../session.js";

interface Point {
  readonly x: number;
  readonly y: number;
}

interface Box extends Point {
  readonly width: number;
  readonly height: number;
}

interface Arrow {
  readonly from: string;
  readonly to: string;
  readonly lines: string[];
  timed: boolean;
}

interface Drawing {
  readonly top: number;
  readonly width: number;
  readonly height: number;
  readonly start: Point;
  readonly junctions: readonly (Box & { readonly name: string })[];
  readonly states: readonly (Box & { readonly name: string })[];
  readonly arrows: readonly (Arrow & { readonly path: string; readonly label: Box })[];
}

// A node's id is this, or "=" and a state, or "?" and a transition.
const START = "start";
const LINE = 16;

/** With many states on both sides, an arrow for each pair would be a thicket, so they meet at a junction. */
function needsJunction({ from, to }: Pick<TransitionView, "from" | "to">): boolean {
  return from.length * to.length > from.length + to.length;
}

/** One arrow for each pair of states, with a line for each transition between them. */
function listArrows({ initial, transitions }: MachineView): Arrow[] {
  const arrows: Arrow[] = initial.map((to) => ({ from: START, to: `=${to}`, lines: [], timed: false }));
  for (const { name, timer, ...ends } of transitions) {
    if (needsJunction(ends)) {
      const timed = timer !== undefined;
      arrows.push(
        ...ends.from.map((from) => ({ from: `=${from}`, to: `?${name}`, lines: [], timed })),
        ...ends.to.map((to) => ({ from: `?${name}`, to: `=${to}`, lines: [], timed })),
      );
      continue;
    }
    for (const [from, to] of ends.from.flatMap((a) => ends.to.map((b) => [`=${a}`, `=${b}`] as const))) {
      let arrow = arrows.find((other) => other.from === from && other.to === to);
      if (arrow === undefined) arrows.push((arrow = { from, to, lines: [], timed: true }));
      const line = timer === undefined ? name : `${name} ${timer.replaceAll("self.", "")}`;
      arrow.lines.push(line.length > 28 ? `${line.slice(0, 27)}…` : line);
      arrow.timed &&= timer !== undefined;
    }
  }
  return arrows;
}

/** Through each point, level at each, as the layout runs from left to right. */
function curve(points: readonly Point[]): string {
  const steps = points.map(({ x, y }, at) => {
    const last = points[at - 1];
    return last === undefined
      ? `M${x},${y}`
      : `C${(last.x + x) / 2},${last.y} ${(last.x + x) / 2},${y} ${x},${y}`;
  });
  return steps.join(" ");
}

/** From the side of one box to the side of the other, by way of dagre's bends. */
function route(from: Box, to: Box, bends: readonly Point[], label: Box): string {
  const way = Math.sign(to.x - from.x);
  const side = (box: Box, toward: Point | undefined, sign: number): Point => ({
    x: box.x + (sign * box.width) / 2,
    y: box.y + Math.max(-box.height / 3, Math.min(box.height / 3, ((toward ?? box).y - box.y) / 4)),
  });
  const through = bends.flatMap(({ x, y }) => {
    const half = Math.abs(x - label.x) < 1 ? (way * label.width) / 2 : 0;
    return [
      { x: x - half, y },
      { x: x + half, y },
    ];
  });
  const end = side(to, bends.at(-1), -way);
  return curve([side(from, bends[0], way), ...through, { ...end, x: end.x - way * 8 }, end]);
}

/** A long name takes two lines, so that a machine fits without being made small. */
function splitName(name: string): string[] {
  const at = name.length > 14 ? name.indexOf("_", name.length / 3) + 1 : 0;
  return at === 0 ? [name] : [name.slice(0, at), name.slice(at)];
}

function draw(machine: MachineView): Drawing {
  const graph = new Graph().setGraph({
    rankdir: "LR",
    nodesep: 22,
    edgesep: 14,
    ranksep: 36,
    marginx: 8,
    marginy: 8,
  });
  const arrows = listArrows(machine);
  const sizeOf = ({ lines }: Arrow): Omit<Box, "x" | "y"> => ({
    width: Math.max(0, ...lines.map(({ length }) => length * 7 + 8)),
    height: lines.length * LINE,
  });
  // dagre's own loops are cramped, so a state is made taller, and its loop is drawn in the room above it.
  const loopOf = (id: string): Arrow | undefined => arrows.find(({ from, to }) => from === id && to === id);
  const boxWidth = (name: string): number =>
    Math.max(96, ...splitName(name).map(({ length }) => length * 8 + 26));
  graph.setNode(START, { width: 10, height: 10 });
  const junctions = machine.transitions.filter(needsJunction);
  for (const { name } of junctions) graph.setNode(`?${name}`, { width: name.length * 7 + 24, height: 34 });
  for (const name of machine.values) {
    const loop = loopOf(`=${name}`);
    const room = loop ? sizeOf(loop) : { width: 0, height: -22 };
    graph.setNode(`=${name}`, {
      width: Math.max(boxWidth(name), room.width),
      height: 52 + 2 * (room.height + 22),
    });
  }
  for (const arrow of arrows)
    if (arrow.from !== arrow.to) graph.setEdge(arrow.from, arrow.to, { ...sizeOf(arrow), labelpos: "c" });
  layout(graph);
  const boxOf = (id: string): Box => ({
    ...(graph.node(id) as Box),
    ...(id.startsWith("=") && { width: boxWidth(id.slice(1)), height: 52 }),
  });
  // dagre's own size leaves out the bends of arrows that have no label.
  const { width, height } = graph.graph() as Box;
  const levels = graph
    .edges()
    .flatMap((edge) => (graph.edge(edge) as { points: Point[] }).points.map(({ y }) => y));
  const top = Math.min(0, ...levels.map((y) => y - 8));
  return {
    top,
    width,
    height: Math.max(height, ...levels.map((y) => y + 8)) - top,
    start: boxOf(START),
    junctions: junctions.map(({ name }) => ({ ...boxOf(`?${name}`), name })),
    states: machine.values.map((name) => ({ ...boxOf(`=${name}`), name })),
    arrows: arrows.map((arrow) => {
      const [from, size] = [boxOf(arrow.from), sizeOf(arrow)];
      if (arrow.from === arrow.to) {
        const top = from.y - 26;
        return {
          ...arrow,
          path: `M${from.x - 14},${top} c0,-26 28,-26 28,0`,
          label: { ...size, x: from.x, y: top - 22 - size.height / 2 },
        };
      }
      const {
        points,
        x = 0,
        y = 0,
      } = graph.edge(arrow.from, arrow.to) as Partial<Point> & { points: Point[] };
      const label = { ...size, x, y };
      return { ...arrow, label, path: route(from, boxOf(arrow.to), points.slice(1, -1), label) };
    }),
  };
}

export function Diagram({
  resource,
  machine,
  current,
}: {
  resource: string;
  machine: MachineView;
  current?: string;
}): VNode {
  const counts = useSession().counts?.[resource]?.states[machine.field];
  const { top, width, height, start, junctions, states, arrows } = useMemo(() => draw(machine), [machine]);
  const marker = useId();
  return (
    <div class="diagram" tabIndex={0}>
      <svg
        viewBox={`0 ${top} ${width} ${height}`}
        width={width}
        style={{ minWidth: `${width * 0.92}px` }}
        role="group"
        aria-label={`States of ${resource}.${machine.field}`}
      >
        <marker
          id={marker}
          viewBox="0 0 8 8"
          refX="8"
          refY="4"
          markerWidth="6"
          markerHeight="6"
          orient="auto"
        >
          <path d="M0,0 8,4 0,8z" />
        </marker>
        <circle cx={start.x} cy={start.y} r="5" />
        {arrows.map(({ path, timed }) => (
          <path class={timed ? "arrow timed" : "arrow"} d={path} marker-end={`url(#${marker})`} />
        ))}
        {arrows.map(({ lines, label }) => (
          <g
            class="label"
            transform={`translate(${label.x - label.width / 2},${label.y - label.height / 2})`}
          >
            <rect width={label.width} height={label.height} />
            {lines.map((line, at) => (
              <text x={label.width / 2} y={at * LINE + 12}>
                {line}
              </text>
            ))}
          </g>
        ))}
        {junctions.map(({ name, x, y, ...size }) => (
          <g class="label junction">
            <rect
              x={x - size.width / 2}
              y={y - size.height / 2}
              width={size.width}
              height={size.height}
              rx="17"
            />
            <text x={x} y={y + 4}>
              {name}
            </text>
          </g>
        ))}
        {states.map(({ name, x, y, ...size }) => {
          const [count, lines] = [counts?.[name], splitName(name)];
          const filled = current === undefined ? Boolean(count) : name === current;
          return (
            <a
              class={filled ? "state filled" : "state"}
              href={linkTo(["records", resource], { where: `${machine.field}:eq:${name}` })}
            >
              <rect
                x={x - size.width / 2}
                y={y - size.height / 2}
                width={size.width}
                height={size.height}
                rx="10"
              />
              <text y={y - (lines.length > 1 ? 11 : 4)}>
                {lines.map((line, at) => (
                  <tspan x={x} dy={at * 14}>
                    {line}
                  </tspan>
                ))}
              </text>{" "}
              <text x={x} y={y + (lines.length > 1 ? 19 : 15)} class="count">
                {count?.toLocaleString("en") ?? "…"}
              </text>
            </a>
          );
        })}
      </svg>
    </div>
  );
}
