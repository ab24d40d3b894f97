"""Score each caption against its frames, and stream the good ones: `python score_captions.py CORPUS MODEL`."""

import sys

import torch
from transformers import AutoModel, AutoProcessor

from kairos_datasets import load_dataset, write_corpus

corpus, name = sys.argv[1:]
model = AutoModel.from_pretrained(name)
processor = AutoProcessor.from_pretrained(name)


@torch.no_grad()
def score(caption):
    """SigLIP's probability that the text fits a picture, for the frame that it fits best."""
    text = caption["text"].lower()
    padding = {"padding": "max_length", "max_length": 64, "truncation": True}
    inputs = processor(text=[text], images=list(caption["frames"]), return_tensors="pt", **padding)
    return {"score": model(**inputs).logits_per_image.sigmoid().max().item()}


captions = load_dataset(corpus, "captions", split="all", streaming=True, frames=2, size=224)
write_corpus(captions.map(score), corpus, update=True, made_by=f"scores by {name}")

for caption in load_dataset(corpus, "captions", split="all", streaming=True, min_score=0.01, frames=8):
    print(caption["text"], caption["frames"].shape)
