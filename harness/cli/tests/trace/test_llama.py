"""GGUF models, on the real llama.cpp. Its builds are kept in the checkout's target/, as they take minutes."""

import re
import shutil
from pathlib import Path

import gguf_models
import numpy as np
import pytest
from conftest import Suite, assert_saved_origins_reproduce

CACHE = Path(__file__).resolve().parents[4] / "target/trace-cache"
ARM = ["--profile", "x86_64-avx2", "--profile", "aarch64"]
NATIVE = ["--profile", "x86_64-avx2"]
PROMPT = ["--prompt", "Once upon a time"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """It is no suite, so `trace` sets itself up in the cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(CACHE))
    gguf_models.write(tmp_path / "q4.gguf")
    return Suite(tmp_path)


def kind_of(trace, op):
    return next(kind for kind in trace["origins"] if kind["ops"][0] == [op])


def test_products_get_their_cause_and_every_origin_is_judged(folder):
    trace = folder.json(0, "trace", "q4.gguf", *PROMPT, *ARM, "--remedies")
    assert not trace["unfaithful"]
    x86, arm = (
        conduct["cause"]["behaves_as"]
        for conduct in kind_of(trace, "MUL_MAT")["parts"][0]["profiles"]
    )
    assert "fused" in x86 and "split_blocks" not in x86
    assert "split_blocks(lanes=4, run=2)" in arm
    assert kind_of(trace, "FLASH_ATTN_EXT")["verdict"]["outputs"] > 1000
    assert all(kind["parts"] or kind["verdict"] for kind in trace["origins"])
    assert all(kind["influence"] is not None for kind in trace["origins"])
    tried = [remedy["setting"] for remedy in trace["remedies"][1:] if remedy["remaining"]]
    assert {setting.get("key") for setting in tried} == {"flash_attn", "repack", "cache_type", None}


def causes_of_products(folder, dtype, *args):
    """For each node and stage, what each side behaves as. Only `ffn_out` adds up several blocks of 256."""
    gguf_models.write(folder.root / "other.gguf", dtype)
    trace = folder.json(0, "trace", "other.gguf", *args)
    (kind,) = (kind for kind in trace["origins"] if "ffn_out-0" in kind["nodes"])
    return {
        part["stage"]: [conduct["cause"]["behaves_as"] for conduct in part["profiles"]]
        for part in kind["parts"]
    }


@pytest.mark.parametrize(
    ("dtype", "on_x86", "on_arm"),
    [
        ("Q4_K", "minimums(added=in_lanes)", "minimums(added=before)"),
        ("Q5_K", "minimums(added=apart)", "minimums(added=paired)"),
        ("Q6_K", "zero=stretches", "integer_scales(products=256)"),
        ("Q4_1", "stored_sums", "minimums(added=in_pairs)"),
    ],
)
def test_formats_with_groups_or_minimums_get_their_cause(folder, dtype, on_x86, on_arm):
    args = ["--prompt", "abc", "--option", "repack=off", *ARM]
    ((x86, arm),) = causes_of_products(folder, dtype, *args).values()
    assert on_x86 in x86 and on_arm in arm


def test_rows_that_another_kernel_takes_get_a_cause_of_their_own(folder):
    causes = causes_of_products(folder, "Q4_K", "--prompt", "abc", *ARM)
    assert "products=64" in causes["whole"][0] and "products=256" in causes["last_rows"][0]


def test_saved_nodes_reproduce_under_run(folder):
    cache = Path(folder.json(0, "trace", "q4.gguf", *PROMPT, *ARM)["cache"])
    folder.run(0, "init", "--lang", "llama", *ARM)
    for name in ARM[1::2]:
        profile = folder.root / f"arch-configs/{name}.toml"
        profile.write_text(re.sub(r"build = .*", "", profile.read_text()))
        shutil.copytree(cache / "target" / name, folder.root / "target" / name)
    folder.run(0, "run")
    trace = folder.json(0, "trace", "q4.gguf", *PROMPT, *ARM, "--save")
    assert_saved_origins_reproduce(folder, trace, ARM)
    saved = (folder.root / "cases/traced/q4.toml").read_text()
    assert '"MUL_MAT"' in saved and '"FLASH_ATTN_EXT"' in saved


def test_a_file_gives_several_prompts_and_the_texts_are_spelled_where_they_part(folder):
    gguf_models.write(folder.root / "f32.gguf", "F32")
    (folder.root / "prompts.txt").write_bytes(
        "\ufeffOnce upon a time\r\n\r\nCafé <b>\rword1".encode()
    )
    args = ["trace", "q4.gguf", "--against", "f32.gguf", *NATIVE]
    trace = folder.json(1, *args, "--prompt", "prompts.txt", "--max-changed", "0")
    texts = trace["survey"]["texts"]
    assert [text["sample"] for text in texts] == ['"Once upon a time"', '"Café <b>"', '"word1"']
    assert texts[0] == folder.json(0, *args, *PROMPT)["survey"]["texts"][0] | {
        "sample": texts[0]["sample"]
    }
    parted = next(text for text in texts if text["parting_tokens"])
    assert len(parted["words"]["parting"]) == 2
    assert kind_of(trace, "MUL_MAT")["verdict"]["nearer"] == "f32.gguf"
    assert re.search(
        r'texts part at step \d+: .*" against "', folder.run(0, *args, "--input", "prompts.txt")
    )


def test_attention_with_and_without_flash_is_one_step_and_is_judged(folder):
    gguf_models.write(folder.root / "f32.gguf", "F32")
    trace = folder.json(
        0, "trace", "f32.gguf", *PROMPT, *NATIVE, "--against-option", "flash_attn=off"
    )
    assert not trace["unfaithful"]
    (kind,) = trace["origins"]
    assert "FLASH_ATTN_EXT" in kind["ops"][0] and "SOFT_MAX" in kind["ops"][1]
    assert max(kind["verdict"]["mean_errors"]) < 1e-3


def test_a_split_model_without_a_tokenizer_takes_tokens_on_two_x86_builds(folder):
    gguf_models.write(folder.root / "split.gguf", has_tokenizer=False, split=12)
    np.save(folder.root / "tokens.npy", np.array([[1, 7, 300]]))
    args = ["trace", "split-00001-of-00002.gguf", "--profile", "x86_64", *NATIVE]
    printed = folder.run(0, *args, "--input", "tokens.npy", "--steps", "3")
    assert "tracing did not change the outputs" in printed and "qemu" not in printed
    assert "it has no tokenizer" in folder.run(2, *args, *PROMPT)
    assert "give its first" in folder.run(2, "trace", "split-00002-of-00002.gguf")
    np.save(folder.root / "tokens.npy", np.array([[1, 2**32 + 7]]))
    assert "llama.cpp cannot decode" in folder.run(2, *args, "--input", "tokens.npy")


def test_bad_models_prompts_and_options_get_clear_errors(folder):
    gguf_models.write(folder.root / "strange.gguf", architecture="alpaca9")
    (folder.root / "cut.gguf").write_bytes((folder.root / "q4.gguf").read_bytes()[:-1000])
    (folder.root / "text.gguf").write_text("not a model")
    (folder.root / "empty.txt").write_text("\n")
    (folder.root / "blank.md").write_text("\n")
    off = [*NATIVE, "--against-option", "repack=off"]
    for args, cause in [
        (["strange.gguf", *off], "unknown model architecture: 'alpaca9'"),
        (["cut.gguf"], "cut.gguf: this is not a whole GGUF file: it is truncated"),
        (["text.gguf"], "does not start with `GGUF`"),
        (["q4.gguf", "--prompt", "empty.txt"], "empty.txt: this has no prompts"),
        (["q4.gguf", "--prompt", "blank.md"], "blank.md: this has no prompts"),
        (["q4.gguf", "--prompt", "mistyped.txt"], "mistyped.txt: No such file"),
        (["q4.gguf", *PROMPT, "--input", "q4.gguf"], "as text or as tokens"),
        (["q4.gguf", "--prompt", "x" * 5000, *off], "may have 1 to 4096"),
        (["q4.gguf", *NATIVE, "--against-option", "cache_type=f8"], "not one of bf16, f16"),
        (["q4.gguf", *NATIVE, "--against-option", "delegate=none"], "has no option `delegate`"),
        (["q4.gguf", "--llama-cpp", "."], "not a source tree of llama.cpp"),
        (["q4.gguf", "--save"], "driftcheck init --lang llama"),
    ]:
        assert cause in folder.run(2, "trace", *args)


def test_doctor_names_what_the_build_needs(folder):
    folder.run(0, "init", "--lang", "llama")
    assert "cmake: found" in folder.run(0, "doctor")
    tools = folder.root / "bin"
    tools.mkdir()
    (tools / "driftcheck").symlink_to(shutil.which("driftcheck"))
    printed = folder.run(2, "doctor", PATH=str(tools))
    assert "apt install cmake" in printed and "apt install g++-aarch64-linux-gnu" in printed
