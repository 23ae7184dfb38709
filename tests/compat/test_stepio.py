"""PopART's checks on step buffers. Ids such as I2 name worked examples."""

import array
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from ulpcheck.stepio import Input, Output, StepIO, StepIOError, UnusedInputWarning


def step(output=None, broadcast=False, **factors):
    return StepIO(
        inputs={"x": Input((5,), broadcast)},
        outputs={"y": output or Output((5,))},
        unused_inputs=["folded"],
        internal_tensors=["z"],
        **({"batches_per_step": 4, "accumulation": 3, "replicas": 2} | factors),
    )


def every(period):
    return Output((5,), "EveryN", period)


def kinds(action):
    try:
        action()
    except StepIOError as error:
        return [problem.kind for problem in error.problems]
    return []


EXAMPLES = {
    "I1": ([], lambda: step().check({"x": 120})),
    "I2": (["input_size"], lambda: step().check({"x": 119})),
    "I3": ([], lambda: step(broadcast=True).check({"x": 60})),
    "I4": (["input_size"], lambda: step(broadcast=True).check({"x": 120})),
    "J2": (["unknown_input"], lambda: step().check({"nope": 120})),
    "J3": (["not_a_model_input"], lambda: step().check({"z": 120})),
    "J4": (["not_a_model_input"], lambda: step().check({"z": 119})),
    "O1": ([], lambda: step().check(outputs={"y": 120})),
    "O2": ([], lambda: step(every(2)).check(outputs={"y": 60})),
    "O3": ([], lambda: step(Output((5,), "Final")).check(outputs={"y": 10})),
    "O4": (["output_size"], lambda: step(Output((5,), "sum")).check(outputs={"y": 5})),
    "U1": (["unknown_output"], lambda: step().check(outputs={"nope": 10})),
    "U2": (["not_anchored"], lambda: step().check(outputs={"z": 120})),
    "U3": (["missing_buffer"], lambda: step().check({"x": 120}, complete=True)),
    "G1": ([], lambda: step(every(4))),
    "G2": (["period_not_a_factor"], lambda: step(every(3))),
    "G3": (["period_too_large"], lambda: step(every(8))),
    "G4": (["period_not_positive"], lambda: step(every(0))),
    "an output as an input": (["not_a_model_input"], lambda: step().check({"y": 120})),
    "an input as an output": (["not_anchored"], lambda: step().check(outputs={"x": 120})),
    "a folded output": (["unknown_output"], lambda: step().check(outputs={"folded": 1})),
    "complete": ([], lambda: step().check({"x": 120}, {"y": 120}, complete=True)),
    "no period": (["period_missing"], lambda: Output((5,), "every_n")),
    "a needless period": (["period_unexpected"], lambda: Output((5,), "sum", 2)),
    "no such type": (["unknown_return_type"], lambda: Output((5,), "mean")),
    "no batches": (["factor_not_positive"] * 2, lambda: step(batches_per_step=0, replicas=-1)),
    "in two lists": (["conflicting_name"], lambda: StepIO({"x": Input(())}, unused_inputs=["x"])),
    "the size of nothing": (["unknown_input"], lambda: step().input_size("nope")),
}


@pytest.mark.parametrize("example", EXAMPLES)
def test_example(example):
    expected, action = EXAMPLES[example]
    assert kinds(action) == expected


def test_example_j1_a_folded_input_warns_at_the_callers_line():
    with pytest.warns(UnusedInputWarning, match="'folded'") as caught:
        step().check({"folded": 7})
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("output", "factors", "shape"),
    [
        pytest.param(Output((5,)), {}, (4, 3, 2, 5), id="Z1"),
        pytest.param(every(4), {}, (3, 2, 5), id="Z2"),
        pytest.param(Output((1, 5)), {"accumulation": 1}, (4, 2, 1, 5), id="Z3"),
        pytest.param(Output((), "final"), {"replicas": 1}, (), id="Z4"),
    ],
)
def test_output_shape(output, factors, shape):
    assert step(output, **factors).output_shape("y") == shape
    assert step(output, **factors).output_size("y") == np.empty(shape).size


def test_input_shapes_and_sizes_beyond_64_bits():
    assert (step().input_shape("x"), step(broadcast=True).input_shape("x")) == (
        (4, 3, 2, 5),
        (4, 3, 5),
    )
    assert step(batches_per_step=np.int64(2**62)).input_size("x") == 30 * 2**62


def test_one_error_lists_every_problem_with_its_factors():
    with pytest.raises(ValueError, match="3 problems") as caught:
        step(every(2), broadcast=True).check({"x": 120, "a": 1}, {"y": np.empty(7)})
    assert str(pickle.loads(pickle.dumps(caught.value))).splitlines()[1:] == [
        "  unknown_input: there is no input 'a'; the inputs are ['x']",
        "  input_size: input 'x' (broadcast) has 120 elements, but needs 60 = "
        "4 batches per step x 3 accumulation x 5 elements of shape (5,)",
        "  output_size: output 'y' (every_n) has 7 elements, but needs 60 = 2 (4 batches per step "
        "/ period 2) x 3 accumulation x 2 replicas x 5 elements of shape (5,)",
    ]


def test_every_call_is_checked():
    checked = step()
    checked.check({"x": 120})
    assert kinds(lambda: checked.check({"x": 1})) == ["input_size"]


def test_strict_shapes():
    def strictly(buffer):
        return kinds(lambda: step(accumulation=1).check({"x": buffer}, strict_shapes=True))

    step(accumulation=1).check({"x": np.empty((2, 4, 5))})
    assert strictly(np.empty((2, 4, 5))) == ["input_shape"]
    assert strictly(np.empty((4, 2, 5))) == strictly(np.empty((4, 1, 2, 5))) == strictly(40) == []


@pytest.mark.parametrize(
    "make",
    [
        np.int64,
        np.zeros,
        bytearray,
        lambda n: [[0.0]] * n,
        lambda n: array.array("f", [0] * n),
        lambda n: pytest.importorskip("torch").empty(n, device="meta"),
        lambda n: pytest.importorskip("candle").zeros((n,)),
    ],
)
def test_buffers_of_any_library(make):
    assert [kinds(lambda n=n: step().check({"x": make(n)})) for n in (120, 1)] == [
        [],
        ["input_size"],
    ]


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda: step().check({"x": 120.0}), TypeError, "an array or a count of elements"),
        (lambda: step().check({"x": -1}), ValueError, "count of input 'x' must be at least 0"),
        (lambda: step().check([120]), TypeError, "inputs must be of type Mapping"),
        (lambda: StepIO({"x": (5,)}), TypeError, "inputs['x'] must be of type Input"),
        (lambda: StepIO(unused_inputs="x"), TypeError, "a list of names"),
        (lambda: Input((-1, 5)), ValueError, "Input's shape must be at least 0"),
        (lambda: step(replicas=1.5), TypeError, "replicas must be a whole number"),
    ],
)
def test_bad_input(action, error, words):
    with pytest.raises(error, match=re.escape(words)):
        action()


class TestOnnx:
    @pytest.fixture
    def onnx(self):
        return pytest.importorskip("onnx")

    @pytest.fixture
    def resnet(self, onnx):
        """ResNet-50 as the onnx package ships it, with its weights listed among the inputs."""
        return Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"

    @pytest.fixture
    def model(self, onnx):
        return onnx.parser.parse_model("""
            <ir_version: 8, opset_import: ["" : 17]>
            demo (float[batch, 2] x, bool flip, float[batch, 2] other, float[n] spare)
                => (float[batch, 4] y) {
                picked = If (flip) <
                    then_branch = yes () => (float[batch, 2] a) { a = Neg (other) },
                    else_branch = no () => (float[batch, 2] b) { b = Identity (x) }>
                y = Concat <axis = 1> (x, picked)
                found = NonZero (x)
            }""")

    def test_a_real_model(self, resnet):
        found = StepIO.from_onnx(resnet, batches_per_step=4, replicas=2)
        assert found.inputs == {"gpu_0/data_0": Input((1, 3, 224, 224))}
        assert found.output_shape("gpu_0/softmax_1") == (4, 2, 1, 1000)
        inner = StepIO.from_onnx(str(resnet), {"r0": ("every_n", 2)}, batches_per_step=4)
        assert inner.output_shape("r0") == (2, 1, 64, 112, 112)
        assert kinds(lambda: inner.check({"r1": 1}, {"r2": 1})) == [
            "not_a_model_input",
            "not_anchored",
        ]

    def test_symbolic_dimensions_unused_inputs_and_branches(self, model):
        before = model.SerializeToString()
        wanted = {"y": "all", "picked": "final"}
        found = StepIO.from_onnx(model, wanted, dims={"batch": 3}, broadcast=["flip"], replicas=2)
        assert found.inputs == {"x": Input((3, 2)), "flip": Input((), True), "other": Input((3, 2))}
        assert found.outputs == {"y": Output((3, 4)), "picked": Output((3, 2), "final")}
        assert found.unused_inputs == {"spare"}
        assert model.SerializeToString() == before

    @pytest.mark.parametrize(
        ("options", "words"),
        [
            ({"dims": {}}, "'x' has shape ['batch', 2]; give 'batch' in dims="),
            ({"dims": {"batch": 1, "bacth": 1}}, "no dimension 'bacth'; it has ['batch', 'n']"),
            ({"outputs": {"nope": "all"}}, "unknown_output: the model has no tensor 'nope'"),
            ({"outputs": {"found": "all"}}, "unknown_shape: 'found'"),
            ({"broadcast": ["nope"]}, "no input 'nope' to broadcast"),
        ],
    )
    def test_what_the_model_does_not_settle(self, model, options, words):
        with pytest.raises(StepIOError, match=re.escape(words)):
            StepIO.from_onnx(model, **({"dims": {"batch": 1}} | options))

    @pytest.mark.parametrize("length", [0, 5000])
    def test_a_file_that_is_cut_off(self, resnet, tmp_path, length):
        (tmp_path / "cut.onnx").write_bytes(resnet.read_bytes()[:length])
        with pytest.raises(ValueError, match=r"cut\.onnx.*cut off"):
            StepIO.from_onnx(tmp_path / "cut.onnx")

    def test_without_the_package(self, monkeypatch):
        monkeypatch.setitem(sys.modules, "onnx", None)
        monkeypatch.delitem(sys.modules, "ulpcheck.stepio._onnx", raising=False)
        with pytest.raises(ImportError, match=r"extra \[onnx\]"):
            StepIO.from_onnx("model.onnx")
