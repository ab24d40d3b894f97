"""A short LoRA run of SmolVLM2 on a corpus's questions, with frames from ``load_dataset``.

    python tools/finetune_lora.py [--corpus kairos-sample] [--steps 24]

It needs the ``vision`` extra and peft. It prints the loss on the test split's answers before and after.
"""

import argparse
import itertools
import string
from collections.abc import Iterable

import peft
import torch
import transformers

from kairos_datasets import load_dataset

MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
TRAINED_LAYERS = r".*text_model.*\.(q|k|v|o|gate|up|down)_proj"
TEST_QUESTIONS = 8
# The label of a token that counts in no loss.
IGNORED = -100


def questions(corpus: str, split: str, frame_count: int, limit: int) -> Iterable[dict]:
    stream = load_dataset(corpus, "qa", split=split, streaming=True, frames=frame_count, size=512)
    return itertools.islice(stream.shuffle(seed=0), limit)


def answer_loss(model: peft.PeftModel, processor: transformers.ProcessorMixin, row: dict) -> torch.Tensor:
    """The loss on the reasoning and the answer, given the frames and the question."""
    letters = string.ascii_uppercase
    options = [f"{letter}. {option}" for letter, option in zip(letters, row["options"], strict=False)]
    content = [{"type": "image"} for _ in row["frames"]]
    content.append({"type": "text", "text": "\n".join([row["question"], *options])})
    prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    reply = f" {row['reasoning'] or ''}\nAnswer: {letters[row['answer_index']]}<end_of_utterance>"

    inputs = processor(text=prompt + reply, images=[list(row["frames"])], return_tensors="pt").to(model.device)
    reply_tokens = len(processor.tokenizer.encode(reply, add_special_tokens=False))
    labels = inputs["input_ids"].clone()
    labels[:, :-reply_tokens] = IGNORED
    return model(**inputs, labels=labels).loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="kairos-sample", help="One with questions in a train and a test split.")
    parser.add_argument("--steps", type=int, default=24, help="How many questions to train on, one at a time.")
    parser.add_argument("--frames", type=int, default=2, help="How many frames each question shows.")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    processor = transformers.AutoProcessor.from_pretrained(MODEL, do_image_splitting=False)
    base_model = transformers.AutoModelForMultimodalLM.from_pretrained(MODEL, dtype=torch.float32)
    lora = peft.LoraConfig(r=32, lora_alpha=64, target_modules=TRAINED_LAYERS)
    model = peft.get_peft_model(base_model, lora).to(device)
    trained_weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trained_weights, lr=1e-4, weight_decay=0.01)

    @torch.no_grad()
    def test_loss() -> float:
        rows = questions(arguments.corpus, "test", arguments.frames, TEST_QUESTIONS)
        losses = [answer_loss(model, processor, row) for row in rows]
        return torch.stack(losses).mean().item()

    print(f"Test loss before: {test_loss():.2f}", flush=True)
    training_rows = questions(arguments.corpus, "train", arguments.frames, arguments.steps)
    for step, row in enumerate(training_rows, start=1):
        loss = answer_loss(model, processor, row)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"Step {step}: {loss.item():.2f}", flush=True)
    print(f"Test loss after: {test_loss():.2f}")


if __name__ == "__main__":
    main()
