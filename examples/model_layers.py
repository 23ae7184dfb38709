"""Checks a bfloat16 port of a pretrained model and its ONNX twin, and then finds a broken layer.

It needs torch, transformers and onnxruntime, and downloads all-MiniLM-L6-v2 twice (180 MB).
"""

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel, AutoTokenizer

import ulpcheck as uc
from ulpcheck import models

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = ["A tolerance should follow from the arithmetic.", "Most are loosened until they pass."]

tokens = AutoTokenizer.from_pretrained(NAME)(SENTENCES, padding=True, return_tensors="pt")
reference = AutoModel.from_pretrained(NAME)

print("The ONNX twin, which has no pooler: its weights, and then its activations")
twin = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
unused = ["pooler.*", "*.position_ids"]
print(uc.compare_all(models.weights(twin), reference.state_dict(), uc.Exact(), exclude=unused))
print(models.compare(twin, reference, kwargs=tokens))

print("\nA port to bfloat16")
port = AutoModel.from_pretrained(NAME, dtype=torch.bfloat16)
print(models.compare(port, reference, kwargs=tokens))

print("\nThe same, with the last 32 rows of one weight lost")
port.encoder.layer[3].intermediate.dense.weight.data[-32:] = 0
print(models.compare(port, reference, kwargs=tokens))
