"use strict";

// Strings become text nodes and are never parsed as markup, so names cannot inject HTML.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}
const element = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const whole = (count) => count.toLocaleString("en-US");
function brief(x) {
  const isPlain = x === 0 || !isFinite(x) || (x >= 1e-3 && x < 1e5);
  return isPlain ? String(Number(x.toPrecision(3))) : x.toExponential(2).replace(/\.?0+e/, "e");
}
const verdictOf = (failed) => (failed ? "fail" : "pass");
const extremes = (values) => values.reduce(([low, high], x) => [Math.min(low, x), Math.max(high, x)], [Infinity, -Infinity]);

function table([titles, ...rows]) {
  const row = (tag) => (cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return element("div", { class: "scroll" }, element("table", {}, row("th")(titles), rows.map(row("td"))));
}

function legend(...entries) {
  const swatch = (colour) => element("span", { class: "swatch", style: `background: var(--${colour})` });
  return element("p", { class: "hint" }, entries.map(([colour, text]) => [swatch(colour), text]));
}

// Positions are base-2 logarithms. With hasZero, an extra first slot holds zero, passed as null.
function logAxis(octaves, from, to, hasZero) {
  let [low, high] = extremes(octaves.filter((x) => x !== null));
  if (!(low < high)) [low, high] = isFinite(low) ? [low - 2, low + 2] : [-2, 2];
  const start = hasZero ? from + Math.sign(to - from) * 34 : from;
  const at = (x) => (x === null ? from + Math.sign(to - from) * 6 : start + ((x - low) / (high - low)) * (to - start));
  const [base, unit] = high - low < 8 ? [2, 1] : [10, Math.log2(10)];
  const step = Math.ceil((high - low) / unit / 7);
  const ticks = hasZero ? [[from + Math.sign(to - from) * 11, "0"]] : [];
  for (let power = Math.ceil(low / unit / step) * step; power * unit <= high; power += step) {
    ticks.push([at(power * unit), brief(base ** power)]);
  }
  const span = (x, width) => (x === null ? 10 : Math.abs(at(x + width) - at(x)));
  return { at, span, ticks };
}

const LEFT = 64, TOP = 8, BOTTOM = 180;
function chart(width, x, y, xTitle, yTitle, marks) {
  return shape("svg", { viewBox: `0 0 ${width} ${BOTTOM + 40}`, role: "img", "aria-label": `${yTitle} by ${xTitle}` },
    x.ticks.map(([at, text]) => shape("text", { x: at, y: BOTTOM + 16, "text-anchor": "middle" }, text)),
    y.ticks.map(([at, text]) => [
      shape("line", { class: "grid", x1: LEFT, x2: width, y1: at, y2: at }),
      shape("text", { x: LEFT - 6, y: at + 4, "text-anchor": "end" }, text),
    ]),
    shape("text", { x: (LEFT + width) / 2, y: BOTTOM + 34, "text-anchor": "middle" }, xTitle),
    shape("text", { transform: `translate(11 ${BOTTOM / 2}) rotate(-90)`, "text-anchor": "middle" }, yTitle),
    marks);
}

function histogram({ width, exact, bars }) {
  const hasZero = exact[0] + exact[1] > 0;
  const all = hasZero ? [[null, ...exact], ...bars] : bars;
  const x = logAxis(bars.flatMap(([start]) => [start, start + width]), LEFT + 4, 520, hasZero);
  const y = logAxis([-1, 3, ...all.map(([, passes, failures]) => Math.log2(passes + failures))], BOTTOM, TOP);
  y.ticks = y.ticks.filter(([, text]) => Number(text) >= 1);
  const marks = all.map(([start, ...counts]) => {
    const kinds = [0, 1].filter((failed) => counts[failed]);
    const range = start === null ? "no error" : `${brief(2 ** start)} to ${brief(2 ** (start + width))} ULPs`;
    const room = (x.span(start, width) - 1) / kinds.length;
    return kinds.map((failed, place) => {
      const top = y.at(Math.log2(counts[failed]));
      const box = { x: x.at(start) + place * room, y: top, width: room, height: BOTTOM - top };
      return shape("rect", { class: verdictOf(failed), ...box }, shape("title", {}, `${range}: ${whole(counts[failed])} ${verdictOf(failed)}`));
    });
  });
  return chart(544, x, y, "error in ULPs", "elements", marks);
}

function errorByMagnitude({ across, up, cells, bounds }) {
  const edges = (part, width) => cells.flatMap((cell) => (cell[part] === null ? [] : [cell[part], cell[part] + width]));
  const hasZero = (part) => cells.some((cell) => cell[part] === null);
  const x = logAxis(edges(0, across), LEFT + 4, 520, hasZero(0));
  const y = logAxis([...edges(1, up), ...bounds.flatMap((bound) => bound.slice(1))], BOTTOM, TOP, hasZero(1));
  const most = extremes(cells.map((cell) => cell[3]))[1];
  const range = (start, width) => (start === null ? "0" : `${brief(2 ** start)} to ${brief(2 ** (start + width))}`);
  const marks = [...cells].sort((a, b) => a[2] - b[2]).map(([size, error, failed, count]) => {
    const height = Math.max(y.span(error, up), 3);
    const box = { x: x.at(size), y: y.at(error) - height, width: Math.max(x.span(size, across), 3), height };
    const least = failed ? 0.7 : 0.25;
    const opacity = least + ((1 - least) * Math.log(count)) / Math.log(most + 1);
    const text = `reference ${range(size, across)}, error ${range(error, up)}: ${whole(count)} ${verdictOf(failed)}`;
    return shape("rect", { class: verdictOf(failed), opacity, ...box }, shape("title", {}, text));
  });
  const band = bounds.filter(([size]) => size !== null).sort((a, b) => a[0] - b[0]);
  const side = (part) => band.flatMap((bound) => [0, across].map((past) => `${x.at(bound[0] + past)},${y.at(bound[part])}`));
  const points = [...side(1), ...side(2).reverse()].join(" ");
  const outline = shape("polygon", { class: "bound", points, "pointer-events": "none" });
  return chart(544, x, y, "size of the reference", "error", [marks, [outline]].flat());
}

const shareInWords = (share) => (share > 1e300 ? "no bound" : share < 10 ? `${Math.round(100 * share)}%` : `${brief(share)}x`);

function shareByLayer(tensors, linkTo) {
  // A NaN or an unequal shape has no share, and goes to the top. The bottom holds all that are tiny.
  const height = (share) => Math.log2(Math.min(Math.max(share, 1e-3), 1e4));
  const heights = tensors.map((tensor) => height(tensor.share ?? (tensor.passed ? 0 : Infinity)));
  const inherited = tensors.flatMap((tensor, number) => ("inherited" in tensor ? [[number, height(tensor.inherited)]] : []));
  const y = logAxis([-1, 1, ...heights, ...inherited.map(([, x]) => x)], BOTTOM - 6, TOP + 6);
  const at = (number) => LEFT + ((number + 0.5) / tensors.length) * (1100 - LEFT);
  const step = Math.ceil(tensors.length / 20);
  const ticks = tensors.flatMap((_, number) => (number % step ? [] : [[at(number), String(number + 1)]]));
  const marks = tensors.map((tensor, number) => {
    const [cx, cy] = [at(number), y.at(heights[number])];
    const mark = tensor.passed
      ? shape("circle", { class: "pass", cx, cy, r: tensors.length > 100 ? 2.5 : 4 })
      : shape("path", { class: "fail", d: `M${cx} ${cy - 6}l6 11h-12z` });
    return shape("a", linkTo(number), mark, shape("title", {}, `${tensor.name}: ${tensor.figure}`));
  });
  const limit = shape("line", { class: "limit", x1: LEFT, x2: 1120, y1: y.at(0), y2: y.at(0) });
  const trail = inherited.map(([number, x]) => shape("rect", { class: "inherited", x: at(number) - 1, y: y.at(x) - 1, width: 2, height: 2 }));
  return chart(1120, { ticks }, y, "tensor, in order", "share of its limit", [limit, ...trail, ...marks]);
}
