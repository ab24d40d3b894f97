"""What reaches a model, through the real processor classes and trainers."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from kairos_datasets import InvalidInput, VideoCollator, load_dataset

EXAMPLE = Path(__file__).parents[2] / "examples" / "finetune.py"
QWEN_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}: {% for part in message.content %}"
    "{{ part.text or '<|vision_start|><|video_pad|><|vision_end|>' }}{% endfor %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant:{% endif %}"
)


@pytest.fixture(scope="module")
def small_model(downloaded, tmp_path_factory):
    """SmolVLM2's processor, and its architecture shrunk to random weights that train in a moment."""
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("torchvision")
    source = downloaded("HuggingFaceTB/SmolVLM2-256M-Video-Instruct", weights=False)
    config = transformers.AutoConfig.from_pretrained(source)
    sizes = {"hidden_size": 12, "intermediate_size": 12, "num_hidden_layers": 1, "num_attention_heads": 3}
    config.text_config.update(sizes | {"head_dim": 4})
    config.vision_config.update(sizes)
    folder = tmp_path_factory.mktemp("model")
    transformers.AutoModelForImageTextToText.from_config(config, dtype="float32").save_pretrained(folder)
    transformers.AutoProcessor.from_pretrained(source).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def processor(small_model):
    return sys.modules["transformers"].AutoProcessor.from_pretrained(small_model)


def windows(sample, frames):
    return load_dataset(sample, "windows", split="all", video_ids="synthetic-arts-1", window=16, frames=frames, size=64)


def answers(batch, tokenizer):
    return [tokenizer.decode(labels[labels >= 0], skip_special_tokens=True).strip() for labels in batch["labels"]]


@pytest.mark.parametrize("padding_side", ["left", "right"])
def test_smolvlm_gets_every_frame_with_its_time(sample, processor, padding_side):
    processor.tokenizer.padding_side = padding_side
    rows = list(windows(sample, frames=4))[:2]
    batch = VideoCollator(processor)(rows)
    assert batch["pixel_values"].shape[:2] == (2, 4)
    stamps = [re.findall(r"Frame from 00:(\d+)", text) for text in processor.batch_decode(batch["input_ids"])]
    assert stamps == [["02", "06", "10", "14"], ["18", "22", "26", "30"]]
    assert answers(batch, processor.tokenizer) == [row["text"] for row in rows]


def test_qwen3_vl_gets_every_frame_with_its_time(sample, processor):
    transformers, tokenizer = sys.modules["transformers"], processor.tokenizer
    tokens = ["<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>"]
    tokenizer.add_tokens(tokens, special_tokens=True)
    tokenizer.image_token, tokenizer.video_token = tokens[:2]
    qwen = transformers.Qwen3VLProcessor(
        transformers.Qwen2VLImageProcessor(), tokenizer, transformers.Qwen3VLVideoProcessor(), QWEN_TEMPLATE
    )
    row = windows(sample, frames=16)[1]
    batch = VideoCollator(qwen)([row])
    # It takes frames in pairs, and stamps each pair with its mean time.
    assert batch["video_grid_thw"][0, 0] == 8
    stamps = re.findall(r"<([\d.]+) seconds>", tokenizer.decode(batch["input_ids"][0]))
    assert list(map(float, stamps)) == pytest.approx(row["frame_seconds"].reshape(8, 2).mean(axis=1), abs=0.051)
    assert answers(batch, tokenizer) == [row["text"]]


def test_a_text_is_never_taken_for_a_special_token(sample, processor):
    with pytest.raises(InvalidInput, match="special token <video>"):
        VideoCollator(processor)([windows(sample, frames=1)[0] | {"text": "The page has a <video> tag."}])


@pytest.fixture
def inputs_seen(monkeypatch, small_model):
    """The times and the number of pictures in each batch that the model is called with."""
    transformers, seen = sys.modules["transformers"], []
    tokenizer = transformers.AutoTokenizer.from_pretrained(small_model)
    forward = transformers.SmolVLMModel.forward

    def recording(self, **inputs):
        seen.append(
            (tokenizer.decode(inputs["input_ids"][0], skip_special_tokens=True), inputs["pixel_values"].shape[1])
        )
        return forward(self, **inputs)

    monkeypatch.setattr(transformers.SmolVLMModel, "forward", recording)
    return seen


def test_trls_trainer_trains_on_the_frames(sample, small_model, processor, inputs_seen):
    trl = pytest.importorskip("trl")
    arguments = trl.SFTConfig(
        "output",
        max_steps=1,
        per_device_train_batch_size=1,
        use_cpu=True,
        bf16=False,
        save_strategy="no",
        remove_unused_columns=False,
        dataset_kwargs={"skip_prepare_dataset": True},
    )
    rows = windows(sample, frames=2).select([1])
    trainer = trl.SFTTrainer(small_model, arguments, VideoCollator(processor), rows, processing_class=processor)
    assert trainer.train().training_loss > 0
    text, picture_count = inputs_seen[0]
    assert (re.findall(r"00:(\d+):", text), picture_count) == (["20", "28"], 2)


def test_the_example_resumes_with_no_row_lost_or_repeated(sample, small_model, inputs_seen, monkeypatch):
    trainer_class = sys.modules["transformers"].Trainer
    training_step = trainer_class.training_step
    monkeypatch.setattr("multiprocessing.context._default_context._actual_context", None)
    sys.modules["multiprocessing"].set_start_method("fork")

    def run(output, stop_at_step=None):
        def step(self, *arguments):
            if self.state.global_step == stop_at_step:
                raise KeyboardInterrupt
            return training_step(self, *arguments)

        inputs_seen.clear()
        monkeypatch.setattr(trainer_class, "training_step", step)
        monkeypatch.setattr(sys, "argv", ["finetune.py", str(sample), small_model, output])
        runpy.run_path(EXAMPLE, run_name="__main__")
        return list(inputs_seen)

    uninterrupted = run("whole")
    assert len(set(uninterrupted)) == 6
    with pytest.raises(KeyboardInterrupt):
        run("stopped", stop_at_step=3)
    # The last checkpoint was saved after two steps.
    assert run("stopped") == uninterrupted[2:]
