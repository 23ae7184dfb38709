
const tensors = JSON.parse(document.getElementById("tensors").textContent);
const detail = element("section", { id: "detail" });

function show(number) {
  const tensor = tensors[number], titled = (title, ...parts) => [element("h3", {}, title), ...parts];
  const heading = [element("h2", {}, tensor.name), element("p", { class: verdictOf(!tensor.passed) }, tensor.headline)];
  detail.replaceChildren();
  fill(detail, {}, [
    tensors.length > 1 && heading,
    (tensor.findings ?? []).map(([kind, text]) => element("p", { class: "finding" }, element("b", {}, kind), text)),
    (tensor.facts ?? ["The page has no room for more on this tensor."]).map((fact) => element("p", { class: "facts" }, fact)),
    element("div", { class: "columns" },
      tensor.map && element("div", {}, titled("Error by position", errorMap(tensor.shape, tensor.map),
        tensor.stands_in && element("p", { class: "hint" }, "The rule bounds no single element. Here one fails at three times the RMS error that the rule allows."))),
      tensor.map && element("div", {},
        titled("Error in ULPs", histogram(tensor.histogram)),
        titled("Error by size of the reference", errorByMagnitude(tensor.error_by_magnitude),
          legend(["pass", "passes"], ["fail", "fails"], ["ink", "the rule's bound"])))),
    tensor.worst?.length > 0 && titled("First and worst mismatches", table(tensor.worst)),
  ]);
}

function linkTo(number) {
  const onclick = (event) => {
    event.preventDefault();  // In a notebook's frame, following the link would leave the page.
    if (window === window.top) history.replaceState(null, "", `#tensor-${number + 1}`);
    show(number);
    detail.scrollIntoView();
  };
  return { href: `#tensor-${number + 1}`, onclick };
}

function tableOfAll() {
  const columns = [
    ["#", (_, number) => number, (_, number) => String(number + 1)],
    ["verdict", (x) => x.passed, (x) => element("b", { class: verdictOf(!x.passed) }, x.passed ? "pass" : "FAIL")],
    ["tensor", (x) => x.name, (x, number) => element("a", linkTo(number), x.name)],
    ["type", (x) => x.type, (x) => x.type],
    ["shape", (x) => x.shape.reduce((a, b) => a * b, 1), (x) => `(${x.shape.join(", ")})`],
    tensors.some((x) => x.mismatches) && ["mismatches", (x) => x.mismatches, (x) => whole(x.mismatches)],
    ["of limit", (x) => x.share ?? -1, (x) => (x.share === null ? "-" : shareInWords(x.share))],
    ["figure", (x) => x.figure, (x) => x.figure],
    ["remark", (x) => x.remark, (x) => x.remark],
  ].filter(Boolean);
  const rows = tensors.map((tensor, number) => element("tr", {}, columns.map(([, , cell]) => element("td", {}, cell(tensor, number)))));
  const body = element("tbody", {}, rows), collator = new Intl.Collator("en", { numeric: true });
  const heads = columns.map(([title, key], column) => element("th", {}, element("button", {
    onclick() {
      const sign = heads[column].getAttribute("aria-sort") === "descending" ? 1 : -1;
      heads.forEach((head) => head.removeAttribute("aria-sort"));
      heads[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keys = tensors.map(key), order = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
      fill(body, {}, [...keys.keys()].sort((a, b) => sign * order(keys[a], keys[b])).map((number) => rows[number]));
    },
  }, title)));
  return element("section", { id: "overview" }, element("h3", {}, "All tensors"),
    element("div", { class: "scroll" }, element("table", {}, element("thead", {}, element("tr", {}, heads)), body)));
}

function plotOfAll() {
  const inherited = tensors.some((x) => "inherited" in x) ? [["ink", "with the error that it inherits"]] : [];
  return element("section", { id: "layers" }, element("h3", {}, "Share of its limit that each layer uses"),
    shareByLayer(tensors, linkTo), legend(["pass", "passes"], ["fail", "fails"], ...inherited));
}

function showLinkedOrFirstFailure() {
  const linked = Number(location.hash.replace("#tensor-", "")) - 1;
  show(tensors[linked] ? linked : Math.max(0, tensors.findIndex((tensor) => !tensor.passed)));
}

fill(document.querySelector("main"), {}, tensors.length > 1 ? [plotOfAll(), detail, tableOfAll()] : [detail]);
if (tensors.length) {
  showLinkedOrFirstFailure();
  window.onhashchange = showLinkedOrFirstFailure;
}
