
// A level is the top 16 bits of a double, plus one. Zero marks a cell where nothing was checked.
const LEVEL_OF_ONE = 0x3ff0 + 1, LEVEL_OF_NAN = 0x7ff8 + 1;

function levelsIn(base64) {
  const bytes = atob(base64);
  return Uint16Array.from({ length: bytes.length / 2 }, (_, i) => bytes.charCodeAt(2 * i) | (bytes.charCodeAt(2 * i + 1) << 8));
}

function valueOf(level) {
  const bits = new DataView(new ArrayBuffer(8));
  bits.setUint16(0, level - 1);
  return bits.getFloat64(0);
}

function errorMap(extents, map) {
  const errors = levelsIn(map.errors), shares = levelsIn(map.shares);
  const cells = extents.map((extent, axis) => Math.ceil(extent / map.steps[axis]));
  const axes = extents.map((_, axis) => axis).filter((axis) => cells[axis] > 1);
  const view = { down: axes.at(-2), across: axes.at(-1), slices: {}, measure: "share" };
  const canvas = element("canvas", { width: 1088, role: "img", "aria-label": "error by position" });
  const controls = element("div", { class: "controls" }), readout = element("p", { class: "hint readout" });
  const size = (axis) => cells[axis] ?? 1;
  let plane;

  function indices(axis, cell) {
    const first = cell * map.steps[axis], stop = Math.min(first + map.steps[axis], extents[axis]);
    return stop - first > 1 ? `${first}:${stop}` : String(first);
  }

  function pooled() {
    const count = size(view.down) * size(view.across);
    const found = { errors: new Uint16Array(count), shares: new Uint16Array(count) };
    const at = cells.map(() => 0);
    for (let cell = 0; cell < errors.length; cell++) {
      if (axes.every((axis) => (view.slices[axis] ?? at[axis]) === at[axis])) {
        const place = (at[view.down] ?? 0) * size(view.across) + (at[view.across] ?? 0);
        found.errors[place] = Math.max(found.errors[place], errors[cell]);
        found.shares[place] = Math.max(found.shares[place], shares[cell]);
      }
      for (let axis = at.length - 1; axis >= 0 && ++at[axis] === cells[axis]; axis--) at[axis] = 0;
    }
    return found;
  }

  function paint() {
    plane = pooled();
    const rows = size(view.down), columns = size(view.across);
    const aspect = view.down === undefined ? 0 : rows / columns;
    canvas.height = Math.round(canvas.width * Math.min(Math.max(aspect, 0.15), 0.8));
    const context = canvas.getContext("2d"), style = getComputedStyle(document.documentElement);
    const [pass, fail, ink] = ["--pass", "--fail", "--ink"].map((name) => style.getPropertyValue(name));
    const levels = view.measure === "share" ? plane.shares : plane.errors;
    const isFinite = (level) => level < LEVEL_OF_NAN - 8;
    const failing = [], passing = [];
    plane.shares.forEach((share, place) => share && (share > LEVEL_OF_ONE ? failing : passing).push(place));

    for (const [places, colour, least, most] of [[passing, pass, 0.1, 0.6], [failing, fail, 0.7, 1]]) {
      const highest = extremes(places.map((place) => levels[place]).filter(isFinite))[1];
      const top = view.measure === "share" && places === passing ? LEVEL_OF_ONE : highest;
      // A lone mismatch is drawn larger than its cell, so that it cannot be missed.
      const smallest = places === failing && failing.length < 200 ? 10 : 1;
      for (const place of places) {
        const column = place % columns, row = Math.floor(place / columns);
        const [left, right] = [column, column + 1].map((x) => Math.round((x * canvas.width) / columns));
        const [upper, lower] = [row, row + 1].map((y) => Math.round((y * canvas.height) / rows));
        const width = Math.max(right - left, smallest), height = Math.max(lower - upper, smallest);
        const isNan = plane.shares[place] >= LEVEL_OF_NAN;
        context.fillStyle = isNan ? ink : colour;
        context.globalAlpha = isNan ? 1 : Math.min(most, Math.max(least, most - ((top - levels[place]) / 96) * (most - least)));
        context.fillRect(Math.min(left, canvas.width - width), Math.min(upper, canvas.height - height), width, height);
      }
    }
  }

  canvas.onmousemove = (event) => {
    const cellAt = (offset, room, axis) => Math.max(0, Math.min(Math.floor((offset / room) * size(axis)), size(axis) - 1));
    const row = cellAt(event.offsetY, canvas.clientHeight, view.down), column = cellAt(event.offsetX, canvas.clientWidth, view.across);
    const chosen = { ...view.slices, [view.down]: row, [view.across]: column };
    const ranges = extents.map((_, axis) => (chosen[axis] === undefined ? ":" : indices(axis, chosen[axis])));
    const place = row * size(view.across) + column, share = plane.shares[place];
    const text = !share ? "not checked" : share >= LEVEL_OF_NAN ? "fails with a NaN or an infinity"
      : `${share > LEVEL_OF_ONE ? "fails" : "passes"}: error about ${brief(valueOf(plane.errors[place]))}, ` +
        `${brief(valueOf(share))} times the bound`;
    readout.textContent = `[${ranges.join(", ")}] ${text}`;
  };

  function choice(label, options, chosen, choose) {
    const onchange = (event) => {
      choose(options[event.target.selectedIndex][0]);
      refresh();
      controls.querySelector(`[name="${label}"]`)?.focus();
    };
    const entries = options.map(([value, text]) => element("option", value === chosen ? { selected: "" } : {}, text));
    return element("label", {}, `${label} `, element("select", { name: label, onchange }, entries));
  }

  function refresh() {
    const named = axes.map((axis) => [axis, `axis ${axis}`]);
    const direction = (own, other) => choice(own, named, view[own], (axis) => {
      if (view[other] === axis) view[other] = view[own];
      view[own] = axis;
      delete view.slices[axis];
    });
    const slice = (axis) => {
      const options = Array.from({ length: cells[axis] }, (_, cell) => [cell, indices(axis, cell)]);
      return choice(`axis ${axis}`, [[undefined, "worst of all"], ...options], view.slices[axis], (cell) => (view.slices[axis] = cell));
    };
    controls.replaceChildren(
      ...(axes.length > 1 ? [direction("down", "across"), direction("across", "down")] : []),
      ...axes.filter((axis) => axis !== view.down && axis !== view.across).map(slice),
      choice("shade by", [["share", "share of the bound"], ["error", "error"]], view.measure, (x) => (view.measure = x)));
    readout.textContent = "Each cell shows its worst element. Point at one for its indices.";
    paint();
  }

  refresh();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
  return element("div", {}, controls, canvas, readout, legend(["pass", "passes"], ["fail", "fails"], ["ink", "fails with a NaN or an infinity"]));
}
