"""Checks each layer of a pretrained model against float64, and then finds a broken one.

It needs torch and transformers, and downloads all-MiniLM-L6-v2 (90 MB).
"""

import copy
import re

import torch
from transformers import AutoModel, AutoTokenizer

import ulpcheck as uc

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = ["A tolerance should follow from the arithmetic.", "Most are loosened until they pass."]
LAYERS = re.compile(r"embeddings|encoder\.layer\.\d+\.(attention|intermediate|output)")


def layer_outputs(model: torch.nn.Module, dtype: torch.dtype) -> dict[str, torch.Tensor]:
    model, outputs = copy.deepcopy(model).to(dtype), {}
    for name, module in model.named_modules():

        def keep(_module, _inputs, output, name=name):
            outputs[name] = output[0] if isinstance(output, tuple) else output

        if LAYERS.fullmatch(name):
            module.register_forward_hook(keep)
    with torch.no_grad():
        model(**tokens)
    return outputs


tokens = AutoTokenizer.from_pretrained(NAME)(SENTENCES, padding=True, return_tensors="pt")
model = AutoModel.from_pretrained(NAME).eval()
reference = layer_outputs(model, torch.float64)
in_float32 = uc.Close(rtol=1e-5, atol=5e-5)

print("float32 against float64")
print(uc.compare_all(layer_outputs(model, torch.float32), reference, in_float32))

print("\nbfloat16 against float64")
print(uc.compare_all(layer_outputs(model, torch.bfloat16), reference, uc.RelativeNorm(0.03)))

print("\nfloat32, with the last 8 biases of one layer lost")
model.encoder.layer[3].intermediate.dense.bias.data[-8:] = 0
print(uc.compare_all(layer_outputs(model, torch.float32), reference, in_float32, diagnose=True))
