"""Models that run in this process: their replies belong to their weights."""

import os
import shutil
from pathlib import Path

import pytest

from kairos_datasets import ModelError
from kairos_datasets.models import Model
from servers import Hub, serving

WORDS = ["<end>", "plain", "ponder", "hmm", "[/THINK]", "yes", "no"]


def save(folder, says, template="plain"):
    """A model that knows only which word follows which. It answers ``says``, and thinks first if told to ponder."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    tokenizers = pytest.importorskip("tokenizers")
    follows = {"plain": says, "ponder": "hmm", "hmm": "[/THINK]", "[/THINK]": says, says: "<end>"}
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(WORDS), eos_token_id=0, **sizes))
    with torch.no_grad():
        for weights in model.parameters():
            weights.zero_()
        model.model.norm.weight.fill_(1)
        model.model.embed_tokens.weight.copy_(torch.eye(len(WORDS), 8))
        for word, following in follows.items():
            model.lm_head.weight[WORDS.index(following), WORDS.index(word)] = 1
    model.save_pretrained(folder)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<end>"))
    words.add_special_tokens(["[/THINK]"])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>", chat_template=template)
    tokenizer.save_pretrained(folder)


@pytest.mark.slow
def test_one_name_in_two_folders_and_new_weights_in_one(monkeypatch, tmp_path):
    for says in ("yes", "no"):
        save(tmp_path / says / "final", says)
        monkeypatch.chdir(tmp_path / says)
        assert Model("transformers:./final").ask("Well?").text == says
    save("final", "hmm")
    assert Model("transformers:./final").ask("Well?").text == "hmm"


@pytest.mark.slow
def test_replies_survive_a_move_and_a_trainers_other_files():
    save("run/final", "yes")
    first = Model("transformers:run/final")
    first.ask("Well?")
    shutil.copytree("run/final", "elsewhere")
    Path("elsewhere/trainer_state.json").write_text("{}")
    moved = Model("transformers:elsewhere")
    assert (moved.ask("Well?").text, moved.usage["calls"]) == ("yes", 0)
    assert moved.settings() == first.settings()
    assert len(moved.settings()["weights"]) == 16


def test_one_changed_byte_of_a_large_file_counts_although_its_digest_was_kept(later):
    file = Path("big/model.safetensors")
    file.parent.mkdir()
    file.write_bytes(bytes(3_000_000))
    later(days=1)
    before = Model("transformers:big").identity
    assert Model("transformers:big").identity == before
    assert len(list(Path(os.environ["KAIROS_HOME"], "weights").iterdir())) == 1
    file.write_bytes(bytes(1_234_567) + b"\1" + bytes(1_765_432))
    os.utime(file, (1, 1))
    assert Model("transformers:big").identity != before


@pytest.mark.slow
def test_weights_that_change_before_they_are_loaded_stop_the_run():
    save("final", "yes")
    model = Model("transformers:final")
    assert model.weights
    save("final", "no")
    with pytest.raises(ModelError, match="weights changed"):
        model.ask("Well?")


def test_a_name_on_the_hub_follows_its_revision(monkeypatch, tmp_path):
    with serving(Hub()) as hub:
        # The made-up Hub serves the files of any repository under its address for data sets.
        address = hub.url + "/datasets/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", address)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
        hub.repos["org/m"] = {"private": False, "commits": {}}
        hub.commit("org/m", {"config.json": b"{}"})
        first = Model("transformers:org/m").identity
        assert Model("transformers:org/m").identity == first
        commit = hub.commit("org/m", {"config.json": b"{}", "model.safetensors": b"new"})
        assert Model("transformers:org/m").identity != first
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert Model("transformers:org/m").weights == f"org/m@{commit}"


@pytest.mark.parametrize(("effort", "tokens", "used"), [(None, 3, None), ("none", 1, "none"), ("low", 3, "on")])
@pytest.mark.slow
def test_the_effort_reaches_a_chat_template_and_thoughts_stay_out(effort, tokens, used):
    save("final", "yes", "{% if enable_thinking is false %}plain{% else %}ponder{% endif %}")
    reply = Model("transformers:final", effort=effort).ask("Well?")
    assert (reply.text, reply.output_tokens, reply.settings["effort"]) == ("yes", tokens, used)
