"use strict";

const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#882255", "#999933", "#7b68c8", "#777"];
const [PANEL_RANGE, MAX_PANELS] = [20, 4];
const VERDICTS = { hit: "found", miss: "missed", false: "false addition" };
const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [480, 260, 62, 468, 10, 220];

function numbers(index) {
  const text = DATA.arrays[index];
  const { buffer } = Uint8Array.from(atob(text.slice(1)), (character) => character.charCodeAt(0));
  return Array.from(text[0] === "f" ? new Float32Array(buffer) : new Float64Array(buffer));
}

// A name keeps its colour in every picture of the page.
const colours = new Map();
for (const [name] of DATA.pictures.flatMap((picture) => picture.traces ?? [])) {
  if (!colours.has(name)) colours.set(name, COLOURS[colours.size % COLOURS.length]);
}

function tickLabel(value, digits) {
  const rounded = Number(value.toPrecision(digits));
  const plain = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e5);
  return plain ? String(rounded) : rounded.toExponential().replace("e+", "e");
}

// Maps values to pixels from `start` to `end`. A value that cannot be drawn maps to NaN.
function axis(values, log, start, end) {
  const drawn = (value) => (log ? Math.log10(value) : value);
  const finite = values.map(drawn).filter(Number.isFinite);
  let low = finite.reduce((a, b) => Math.min(a, b), finite[0] ?? 0);
  let high = finite.reduce((a, b) => Math.max(a, b), low);
  const size = Math.max(Math.abs(low), Math.abs(high));
  const margin = high - low > size * 1e-6 ? (high - low) * 0.03 : size * 0.1 || 1;
  [low, high] = [low - margin, high + margin];
  const rough = (high - low) / 6;
  let step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  if (log && high - low > 2) step = Math.max(1, step);
  const place = (value) => start + ((value - low) / (high - low)) * (end - start);
  const ticks = Array.from({ length: 8 }, (_, index) => (Math.ceil(low / step) + index) * step)
    .filter((value) => value <= high)
    .map((value) => [place(value), log ? tickLabel(10 ** value, 3) : tickLabel(value, 8)]);
  return { ticks, at: (value) => (Number.isFinite(drawn(value)) ? place(drawn(value)) : NaN) };
}

function traceShape({ name, role, joined, xs, ys }, x, y) {
  const points = xs.map((value, index) => [x.at(value), y.at(ys[index])]);
  const drawable = (point) => point && !Number.isNaN(point[0] + point[1]);
  const style = { class: `trace ${role}`, color: colours.get(name) };
  if (joined && points.length > 1) {
    const steps = points.map((point, i) => (drawable(point) ? `${drawable(points[i - 1]) ? "L" : "M"}${point}` : ""));
    return svg("path", { ...style, d: steps.join("") }, svg("title", {}, `${name} (${role})`));
  }
  const label = (index) => svg("title", {}, `${name}: ${tickLabel(xs[index], 4)}, ${tickLabel(ys[index], 4)}`);
  const radius = points.length > 30 ? 2.5 : role === "truth" ? 5 : 3.5;
  const dot = (point, i) => (drawable(point) ? [svg("circle", { cx: point[0], cy: point[1], r: radius }, label(i))] : []);
  return svg("g", style, points.flatMap(dot));
}

function plotArea(plot, traces) {
  let [xs, ys] = [traces.flatMap((trace) => trace.xs), traces.flatMap((trace) => trace.ys)];
  if (plot.diagonal) xs = ys = xs.concat(ys);
  const [x, y] = [axis(xs, plot.logX, LEFT, RIGHT), axis(ys, plot.logY, BOTTOM, TOP)];
  const line = (x1, y1, x2, y2, kind = "gridline") => svg("line", { x1, y1, x2, y2, class: kind });
  const text = (x, y, anchor, label, transform = null) => svg("text", { x, y, "text-anchor": anchor, transform }, label);
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${plot.y} against ${plot.x}` },
    x.ticks.flatMap(([at, label]) => [line(at, TOP, at, BOTTOM), text(at, BOTTOM + 15, "middle", label)]),
    y.ticks.flatMap(([at, label]) => [line(LEFT, at, RIGHT, at), text(LEFT - 5, at + 4, "end", label)]),
    text((LEFT + RIGHT) / 2, HEIGHT - 6, "middle", plot.x),
    text(-(TOP + BOTTOM) / 2, 11, "middle", plot.y, "rotate(-90)"),
    plot.diagonal ? line(LEFT, BOTTOM, RIGHT, TOP, "diagonal") : [],
    traces.map((trace) => traceShape(trace, x, y)),
  );
}

// Curves of very different sizes get panels of their own, or the largest would flatten the rest.
function bySize(plot, traces) {
  if (plot.logY || !traces.every((trace) => trace.joined)) return [traces];
  const peaks = new Map();
  for (const { name, role, ys } of traces) {
    const sizes = role === "submission" ? [] : ys.filter(Number.isFinite).map(Math.abs);
    peaks.set(name, Math.max(peaks.get(name) ?? 0, ...sizes));
  }
  const panels = [];
  for (const [name, peak] of [...peaks].sort((a, b) => b[1] - a[1])) {
    const apart = peak > 0 && peak * PANEL_RANGE < panels.at(-1)?.peak && panels.length < MAX_PANELS;
    if (apart || !panels.length) panels.push({ peak, traces: [] });
    panels.at(-1).traces.push(...traces.filter((trace) => trace.name === name));
  }
  return panels.map((panel) => panel.traces);
}

const swatch = (shape) => svg("svg", { viewBox: "0 0 24 10", class: "swatch" }, shape);
const stroke = (style) => svg("path", { ...style, d: "M1,5H23" });

function drawPlot(figure, plot) {
  const traces = plot.traces.map(([name, role, joined, x, y]) => ({ name, role, joined, xs: numbers(x), ys: numbers(y) }));
  const panels = bySize(plot, traces).map((panel) => plotArea(plot, panel));
  const area = html("div", { class: "panels" }, panels);
  figure.classList.toggle("wide", panels.length > 1);
  const showAlone = (button, name) => {
    const alone = button.getAttribute("aria-pressed") !== "true";
    figure.querySelectorAll("button").forEach((other) => other.setAttribute("aria-pressed", alone && other === button));
    area.replaceChildren(...(alone ? [plotArea(plot, traces.filter((trace) => trace.name === name))] : panels));
  };
  const names = [...new Set(traces.map((trace) => trace.name))].map((name) =>
    html(
      "button",
      { title: "Show this alone", onclick: (event) => showAlone(event.currentTarget, name) },
      html("i", { style: `background:${colours.get(name)}` }),
      name,
    ),
  );
  const roles = [...new Map(traces.map(({ role, joined }) => [role, joined]))].map(([role, joined]) => {
    const style = { class: `trace ${role}` };
    return html("span", {}, swatch(joined ? stroke(style) : svg("g", style, svg("circle", { cx: 12, cy: 5, r: 3.5 }))), role);
  });
  const rest = plot.leftOut ? `and ${plot.leftOut} that vary less` : "";
  figure.append(area, html("div", { class: "legend" }, roles.length > 1 ? roles : [], names, rest));
}

const HEADS = { arrow: "M0,0L-9,-4L-9,4Z", bar: "M0,-6H-2.5V6H0Z", dot: "M0,0a4,4 0 1 0 -8,0a4,4 0 1 0 8,0" };

function edgeShape(from, to, bend, verdict, head) {
  const towards = (node, point) => {
    const share = (node.radius + 2) / (Math.hypot(point.x - node.x, point.y - node.y) || 1);
    return { x: node.x + (point.x - node.x) * share, y: node.y + (point.y - node.y) * share };
  };
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const side = bend / (Math.hypot(dx, dy) || 1);
  const middle = { x: from.x + dx / 2 - dy * side, y: from.y + dy / 2 + dx * side };
  const loop = [-1, 1].map((sign) => ({ x: from.x + sign * (30 + bend), y: from.y - 48 - bend }));
  const pulls = from === to ? loop : [middle];
  const [start, end] = [towards(from, pulls[0]), towards(to, pulls.at(-1))];
  const angle = (Math.atan2(end.y - pulls.at(-1).y, end.x - pulls.at(-1).x) * 180) / Math.PI;
  const curve = `M${start.x},${start.y}${from === to ? "C" : "Q"}${[...pulls, end].map(({ x, y }) => `${x},${y}`).join(" ")}`;
  return svg(
    "g",
    { class: `edge ${verdict}` },
    svg("path", { d: curve }),
    svg("path", { class: "head", d: HEADS[head], transform: `translate(${end.x},${end.y}) rotate(${angle})` }),
  );
}

function passesThrough(from, to, node) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const along = ((node.x - from.x) * dx + (node.y - from.y) * dy) / (dx * dx + dy * dy);
  const distance = Math.hypot(from.x + along * dx - node.x, from.y + along * dy - node.y);
  return node !== from && node !== to && along > 0 && along < 1 && distance < node.radius + 3;
}

function drawGraph(figure, graph) {
  const width = Math.max(WIDTH, 125 * Math.sqrt(graph.nodes.length));
  const height = width * 0.66;
  figure.classList.toggle("wide", graph.nodes.length > 24);
  const nodes = graph.nodes.map(([label, shape, x, y]) => ({
    label,
    shape,
    x: 50 + x * (width - 100),
    y: 45 + y * (height - 80),
    radius: shape === "square" ? 5 : 10,
  }));
  // Edges between the same two nodes bow apart, and an edge bows round a node in its way.
  const drawn = new Map();
  const linked = new Set(graph.edges.map(([source, target]) => `${source} ${target}`));
  const edges = graph.edges.map(([source, target, verdict, head]) => {
    const earlier = drawn.get(`${source} ${target}`) ?? 0;
    drawn.set(`${source} ${target}`, earlier + 1);
    const opposed = source !== target && linked.has(`${target} ${source}`);
    const blocked = nodes.some((node) => passesThrough(nodes[source], nodes[target], node));
    const bend = 24 * earlier + (blocked ? 56 : opposed ? 14 : 0);
    return edgeShape(nodes[source], nodes[target], bend, verdict, head);
  });
  const shapes = nodes.map(({ label, shape, x, y, radius }) =>
    svg(
      "g",
      { class: `node ${shape}`, transform: `translate(${x},${y})` },
      svg("title", {}, label),
      svg("rect", { x: -radius, y: -radius, width: 2 * radius, height: 2 * radius, rx: shape === "square" ? 1 : radius }),
      svg("text", { y: label.length < 3 && shape === "circle" ? 4 : radius + 13, "text-anchor": "middle" }, label.length > 18 ? `${label.slice(0, 17)}…` : label),
    ),
  );
  const key = Object.entries(VERDICTS).map(([verdict, label]) =>
    html("span", {}, swatch(svg("g", { class: `edge ${verdict}` }, stroke({}))), label),
  );
  const style = `max-width:${1.15 * width}px`;
  const judged = graph.edges.some(([, , verdict]) => verdict in VERDICTS);
  figure.append(svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", style }, edges, shapes));
  figure.append(html("div", { class: "legend" }, judged ? key : []));
}

for (const figure of document.querySelectorAll("[data-picture]")) {
  const picture = DATA.pictures[figure.dataset.picture];
  (picture.nodes ? drawGraph : drawPlot)(figure, picture);
}

for (const box of document.querySelectorAll(".filters input")) {
  const apply = () => document.querySelectorAll(`.step.${box.value}`).forEach((step) => (step.hidden = !box.checked));
  box.addEventListener("change", apply);
}
