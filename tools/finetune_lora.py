"""A short LoRA run of SmolVLM2 on a corpus's questions, with frames from ``load_dataset``.

    python tools/finetune_lora.py [--corpus kairos-sample] [--steps 24]

It needs the ``vision`` extra and peft. It prints the loss on the test split's answers before and after.
"""

import argparse
import itertools

import peft
import torch
import transformers

from kairos_datasets import load_dataset

MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
LAYERS = r".*text_model.*\.(q|k|v|o|gate|up|down)_proj"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="kairos-sample")
    parser.add_argument("--steps", type=int, default=24)
    parser.add_argument("--frames", type=int, default=2)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    processor = transformers.AutoProcessor.from_pretrained(MODEL, do_image_splitting=False)
    model = transformers.AutoModelForMultimodalLM.from_pretrained(MODEL, dtype=torch.float32)
    model = peft.get_peft_model(model, peft.LoraConfig(r=32, lora_alpha=64, target_modules=LAYERS)).to(device)
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=1e-4, weight_decay=0.01)

    def rows(split: str):
        stream = load_dataset(arguments.corpus, "qa", split=split, streaming=True, frames=arguments.frames, size=512)
        return stream.shuffle(seed=0)

    def loss(row: dict) -> torch.Tensor:
        options = "\n".join(f"{letter}. {text}" for letter, text in zip("ABCDEFGH", row["options"], strict=False))
        content = [
            *({"type": "image"} for _ in row["frames"]),
            {"type": "text", "text": f"{row['question']}\n{options}"},
        ]
        prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        reply = f" {row['reasoning'] or ''}\nAnswer: {'ABCDEFGH'[row['answer_index']]}<end_of_utterance>"
        inputs = processor(text=prompt + reply, images=[list(row["frames"])], return_tensors="pt").to(device)
        labels = inputs["input_ids"].clone()
        labels[:, : -len(processor.tokenizer.encode(reply, add_special_tokens=False))] = -100
        return model(**inputs, labels=labels).loss

    @torch.no_grad()
    def test_loss() -> float:
        return torch.stack([loss(row) for row in itertools.islice(rows("test"), 8)]).mean().item()

    print(f"Test loss before: {test_loss():.2f}", flush=True)
    for step, row in enumerate(itertools.islice(rows("train"), arguments.steps), 1):
        (value := loss(row)).backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"Step {step}: {value.item():.2f}", flush=True)
    print(f"Test loss after: {test_loss():.2f}")


if __name__ == "__main__":
    main()
