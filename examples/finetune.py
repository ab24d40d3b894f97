"""Fine-tune on two domains: `python finetune.py CORPUS MODEL OUTPUT`. If it is killed, run it again to resume."""

import sys
from pathlib import Path

import datasets
from transformers import AutoModelForImageTextToText, AutoProcessor, Trainer, TrainingArguments

from kairos_datasets import VideoCollator, load_dataset

if __name__ == "__main__":
    corpus, name, output = sys.argv[1:]
    parts = [
        load_dataset(corpus, f"windows.{domain}", split="train", streaming=True, window=4, shuffle=0, frames=2)
        for domain in ("sports", "arts")
    ]
    arguments = TrainingArguments(
        output, max_steps=6, save_steps=2, per_device_train_batch_size=1, dataloader_num_workers=2
    )
    arguments.remove_unused_columns = False
    trainer = Trainer(
        AutoModelForImageTextToText.from_pretrained(name),
        arguments,
        train_dataset=datasets.interleave_datasets(parts, probabilities=[0.5, 0.5], seed=0),
        data_collator=VideoCollator(AutoProcessor.from_pretrained(name)),
    )
    trainer.train(resume_from_checkpoint=any(Path(output).glob("checkpoint-*")))
