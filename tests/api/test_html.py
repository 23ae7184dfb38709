"""The page, in Chromium."""

import base64
import json
import re
import shutil

import numpy as np
import pytest

import ulpcheck as uc
from ulpcheck._cli.main import main

EXPECTED = np.random.default_rng(0).standard_normal((3, 40, 60))
ACTUAL = EXPECTED.astype(np.float32)
ACTUAL[1, 8:16, 30:45] = 0
RULE = uc.Ulp(1)

ORANGE_PIXELS = """canvas => {
  const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((red, i) => i % 4 == 0 && red > data[i + 2] + 80).length;
}"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    context = browser.new_context(offline=True, viewport={"width": 1200, "height": 1000})
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith("file:") or faults.append(request.url)
    )

    def show(text):
        (tmp_path / "page.html").write_text(str(text), "utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield show
    context.close()
    assert faults == []


def point_at(page, across, down):
    box = page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
    return page.inner_text(".readout")


def data_of(report):
    return json.loads(re.search(r'id="tensors">(.*?)</script>', report.html)[1])


def test_one_tensor(show):
    page = show(uc.html_report(ACTUAL, EXPECTED, RULE))
    assert page.inner_text("h1").startswith("FAIL: 120 of 7,200 elements")
    assert "indices 8 to 15 of axis 1" in page.inner_text(".finding")
    assert "(1, 8, 30)" in page.inner_text("table")
    assert page.locator("svg .bound").count() == 1
    assert point_at(page, 30.5 / 60, 8.5 / 40).startswith("[:, 8, 30] fails")
    assert point_at(page, 29.5 / 60, 8.5 / 40).startswith("[:, 8, 29] passes")
    page.select_option("[name='axis 0']", "2")
    assert page.locator("canvas").evaluate(ORANGE_PIXELS) == 0
    page.select_option("[name=down]", "axis 0")
    assert point_at(page, 30.5 / 60, 0.5).startswith("[1, :, 30] fails")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_one_bad_element_among_millions_shows(show, scheme):
    actual = np.ones((3000, 3000), np.int8)
    actual[2999, 2999] = 2
    report = uc.html_report(actual, 1)
    assert len(report.html) < 2_000_000
    page = show(report)
    page.emulate_media(color_scheme=scheme)
    assert page.locator("canvas").evaluate(ORANGE_PIXELS) >= 100
    assert point_at(page, 0.998, 0.999).startswith("[2992:3000, 2992:3000] fails")


def test_many_tensors_sort_and_link_and_names_stay_text(show):
    name = "</script><img src=x onerror=console.log(1)><!--{title}"
    expected = {"first": EXPECTED, name: EXPECTED, "last": EXPECTED, "<b>lost": EXPECTED}
    actual = {"first": EXPECTED, name: ACTUAL, "last": -EXPECTED}
    page = show(uc.html_report(actual, expected, RULE, title="<i>title"))
    assert page.locator("img, i").count() == 0
    assert page.inner_text("#detail h2") == name
    assert "missing: <b>lost" in page.inner_text("header")
    page.click("th button:text('mismatches')")
    assert page.locator("tbody a").all_inner_texts() == ["last", name, "first"]
    page.click("tbody a:text('last')")
    assert "times -1" in page.inner_text("#detail")
    page.locator("#layers svg a").first.click()
    assert page.inner_text("#detail h2") == "first"


def test_a_failed_norm_has_a_map_and_stands_above_its_limit(show):
    expected = {"huge": 1e4 * EXPECTED, "broken": EXPECTED}
    actual = {
        "huge": 1.001e4 * EXPECTED,
        "broken": EXPECTED * (np.arange(EXPECTED.shape[1]) != 9)[:, None],
    }
    page = show(uc.html_report(actual, expected, uc.RelativeNorm(0.01, axis=-1)))
    assert page.inner_text("#detail h2") == "broken"
    assert page.locator("canvas").evaluate(ORANGE_PIXELS) >= 100
    marks = (
        page.locator(f"#layers .{x}").first.bounding_box()["y"] for x in ("fail", "limit", "pass")
    )
    assert next(marks) < next(marks) < next(marks)


def test_odd_tensors(show):
    tensors = {
        "scalar": np.float32(1),
        "empty": np.ones((0, 3)),
        "row": np.ones(9),
        "nan": np.full((2, 2), np.nan),
        "huge": np.array([1e308, -1e308, 5e-324]),
        "complex": np.array([1j, 2]),
        "flags": np.eye(2, dtype=bool),
    }
    others = {name: np.flip(x) * (1 + (name == "scalar")) for name, x in tensors.items()}
    page = show(uc.html_report(others | {"row": np.ones(8)}, tensors, uc.Exact()))
    for name in tensors:
        page.click(f"tbody a:text('{name}')")
        assert page.inner_text("#detail h2") == name


def test_a_notebook_shows_it_in_a_frame(show):
    page = show(uc.html_report(ACTUAL, EXPECTED, RULE)._repr_html_())
    assert "never written" in page.frame_locator("iframe").locator("main").inner_text()


@pytest.mark.parametrize("threads", [1, 2])
def test_the_data_is_that_of_numpy(threads):
    expected = np.random.default_rng(1).uniform(1, 2, (1100, 1030))
    actual = np.asfortranarray(expected, np.float16)
    (data,) = data_of(uc.html_report(actual, expected, uc.Ulp(0.25), threads=threads))
    errors = np.abs(actual - expected)
    pooled = errors
    for axis, step in enumerate(data["map"]["steps"]):
        pooled = np.maximum.reduceat(pooled, range(0, errors.shape[axis], step), axis)
    levels = np.frombuffer(base64.b64decode(data["map"]["errors"]), "<u2")
    assert np.array_equal(levels, (pooled.ravel().view("u8") >> np.uint64(48)) + 1)
    failed = int((errors > 2**-12).sum())
    assert data["histogram"]["bars"][-1] == [-2, 0, failed]
    assert sum(cell[3] for cell in data["error_by_magnitude"]["cells"] if cell[2]) == failed
    assert sum(cell[3] for cell in data["error_by_magnitude"]["cells"]) == errors.size


def test_a_model_stays_within_its_size():
    expected = {str(number): EXPECTED[:, :8] for number in range(1200)}
    actual = dict.fromkeys(expected, ACTUAL[:, :8]) | {"1199": -ACTUAL[:, :8]}
    report = uc.html_report(actual, expected, RULE)
    assert len(report.html) < 10_000_000
    assert "map" in data_of(report)[-1]


def test_the_command_and_save_write_the_page(tmp_path):
    paths = [str(tmp_path / name) for name in ("a.npy", "e.npy", "page.html")]
    np.save(paths[0], ACTUAL)
    np.save(paths[1], EXPECTED)
    assert main(["compare", *paths[:2], "--ulp", "1", "--html", paths[2]]) == 1
    uc.html_report(*paths[:2], RULE, title=f"{paths[0]} against {paths[1]}").save(
        tmp_path / "saved.html"
    )
    assert (tmp_path / "page.html").read_text().strip() == (tmp_path / "saved.html").read_text()


def test_a_sweep_plots_its_error_against_the_input(show):
    def function(x):
        return np.where((x >= 2) & (x <= 3), x * 1.01, x).astype(x.dtype)

    function.__name__ = "</script><img src=x onerror=alert(1)>"
    page = show(uc.sweep(function, lambda x: x, "float16").to_html())
    assert page.inner_text("h1").startswith("FAIL: 513 of 65,536 inputs")
    assert function.__name__ in page.inner_text("header")
    even, by_size = page.locator("svg").all()
    bars = [x.bounding_box() for x in even.locator("rect.fail").all()]
    ticks = {x.text_content(): x.bounding_box()["x"] for x in even.locator("text").all()[:7]}
    assert ticks["0"] < min(x["x"] for x in bars) < max(x["x"] for x in bars) < ticks["5"]
    assert by_size.locator("rect.fail").count() > 0
    assert "0x1.7" in page.inner_text("table")


@pytest.mark.parametrize(
    ("dtype", "domain"),
    [
        ("float64", None),
        ("float64", (-1e308, 1e308)),
        ("float16", (0, 0)),
        ("float16", (np.inf,) * 2),
    ],
)
def test_the_page_of_a_sweep_of_pairs_in_any_domain(show, dtype, domain):
    result = uc.sweep(np.add, np.subtract, dtype, arity=2, domain=domain, samples=999)
    page = show(result.to_html())
    assert page.locator(".plots").count() == (0 if domain == (np.inf,) * 2 else 2)
