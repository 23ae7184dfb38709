
const [sweep] = JSON.parse(document.getElementById("tensors").textContent);
const WIDE = 1120, RIGHT = WIDE - 16;
const signed = (x) => (x < 0 ? `-${brief(-x)}` : brief(x));

// Each axis has `edges(bin)`, which gives the bin's left and right, or null if it is not shown.
function evenAxis([low, high]) {
  const half = high / 2 - low / 2, at = (x) => LEFT + ((x / 2 - low / 2) / half) * (RIGHT - LEFT);
  const power = 10 ** Math.floor(Math.log10(half / 4));
  const step = power * [1, 2, 5, 10].find((times) => half / (power * times) <= 6);
  const first = Math.ceil(low / step), ticks = Array.from({ length: 13 }, (_, n) => (first + n) * step);
  return {
    ticks: ticks.filter((x) => x <= high).map((x) => [at(x), String(Number(x.toPrecision(12)))]),
    edges: ([from, to]) => (to < low || from > high ? null : [at(Math.max(from, low)), at(Math.min(to, high))]),
  };
}

// Sizes grow outward from zero, in a logarithmic scale on each side.
function sizeAxis(bins) {
  const sizes = bins.flatMap(([from, to]) => [from, to]).filter((x) => x).map((x) => Math.log2(Math.abs(x)));
  const [least, most] = sizes.length ? extremes(sizes) : [0, 0], gap = (most - least) / 50 + 0.01;
  const place = (x) => (x ? Math.sign(x) * (Math.log2(Math.abs(x)) - least + gap) : 0);
  const [low, high] = [place(bins[0][0]), place(bins.at(-1)[1])];
  const at = (x) => LEFT + ((place(x) - low) / (high - low || 1)) * (RIGHT - LEFT - 2);
  const step = Math.ceil((high - low) / Math.log2(10) / 12) || 1, values = [0];
  for (let power = Math.ceil(-323 / step) * step; power <= 308; power += step) values.push(10 ** power, -(10 ** power));
  const isShown = (x) => x >= bins[0][0] && x <= bins.at(-1)[1] && (!x || (Math.sign(x) * place(x) > gap && Math.abs(at(x) - at(0)) > 40));
  return { ticks: values.filter(isShown).map((x) => [at(x), signed(x)]), edges: ([from, to]) => [at(from), at(to)] };
}

function errorByInput(bins, x, title) {
  const shown = bins.filter((bin) => x.edges(bin));
  const most = Math.max(0.5, extremes(shown.map((bin) => bin[4]))[1]);
  const isLog = most > 16, step = most > 8 ? 4 : most > 4 ? 2 : most > 1.5 ? 1 : 0.25;
  const logarithmic = logAxis([-4, Math.log2(most)], BOTTOM, TOP + 14);
  const height = (ulps) => (isLog ? logarithmic.at(Math.log2(Math.max(ulps, 1 / 16))) : BOTTOM - (ulps / most) * (BOTTOM - TOP - 14));
  const ticks = isLog ? logarithmic.ticks : Array.from({ length: Math.floor(most / step) + 1 }, (_, n) => [height(n * step), String(n * step)]);
  // Failures are drawn last, and marked at the top too: a NaN has no height.
  const marks = [...shown].sort((a, b) => (a[3] > 0) - (b[3] > 0)).map((bin) => {
    const [from, to, checked, failures, ulps] = bin, [left, right] = x.edges(bin);
    const box = { class: verdictOf(failures), x: left, width: Math.max(right - left, 1.5) };
    const words = () => shape("title", {}, `${from} to ${to}: up to ${brief(ulps)} ULP; ${whole(failures)} of ${whole(checked)} fail`);
    const top = Math.min(height(ulps), BOTTOM - 1);
    return [shape("rect", { ...box, y: top, height: BOTTOM - top }, words()), failures && shape("rect", { ...box, y: TOP - 4, height: 6 }, words())];
  });
  return chart(WIDE, x, { ticks }, title, "largest error in ULPs", marks);
}

function plots({ window, bins }, argument) {
  const name = sweep.profiles.length > 1 ? `${["first", "second"][argument]} argument` : "input";
  const [least, most] = extremes(bins.flatMap(([from, to]) => [Math.abs(from), Math.abs(to)]).filter((x) => x));
  const isEven = window[1] / 2 - window[0] / 2 > 1e-300, coversAll = isEven && most < 100 * least;
  return bins.length > 0 && element("section", { class: "plots" }, element("h3", {}, `Error by ${name}`),
    isEven && errorByInput(bins, evenAxis(window), name),
    !coversAll && errorByInput(bins, sizeAxis(bins), `${name}, by its size`),
    legend(["pass", "all inputs pass"], ["fail", "some fail"]));
}

fill(document.querySelector("main"), {}, [
  sweep.facts.map((fact) => element("p", {}, fact)),
  sweep.notes.map((note) => element("p", { class: "finding" }, note)),
  sweep.profiles.map(plots),
  sweep.tables.map(([title, rows]) => [element("h3", {}, title[0].toUpperCase() + title.slice(1)), table(rows)]),
]);
