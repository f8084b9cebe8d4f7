import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

import treechain as tc
from treechain.corpus.embedding import DEFAULT_MODEL
from treechain.corpus.model import Encoder, find_model
from treechain.errors import InputError

TEXTS = [f"note {number} is about {'very ' * (number % 7)}old keys" for number in range(40)]


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach the model."""
    seen, encode = [], Encoder.encode

    def spy(self, texts):
        seen.extend(text for text in texts if text in TEXTS)
        return encode(self, texts)

    monkeypatch.setattr(Encoder, "encode", spy)
    return seen


def start_python(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", "import sys, numpy as np, treechain as tc\n" + code],
        env=os.environ | environment,
    )


def test_vectors_are_the_models_own_at_both_precisions(tmp_path):
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(DEFAULT_MODEL).encode(TEXTS)
    fast = tc.embed(TEXTS, precision="fast", cache=tmp_path)
    exact = tc.embed(TEXTS, cache=tmp_path)
    assert exact.dtype == fast.dtype == np.float32
    np.testing.assert_allclose(exact, expected, atol=1e-5)
    assert ((fast * expected).sum(axis=1) / np.linalg.norm(fast, axis=1)).min() > 0.995


def test_only_new_texts_reach_the_model(tmp_path, encoded):
    first = tc.embed(TEXTS[:10] * 2, cache=tmp_path)
    both = tc.embed(TEXTS[::-1], "all-MiniLM-L6-v2", cache=tmp_path)
    assert sorted(encoded) == sorted(TEXTS)
    assert np.array_equal(both[::-1][:10], first[10:])


def test_blank_and_cut_texts_are_counted_also_from_the_cache(tmp_path):
    texts = ["", "word " * 254, None, "word " * 255, " \n", float("nan"), "word " * 255]
    for _ in range(2):
        embedding = tc.embed_with_details(texts, cache=tmp_path)
        assert (embedding.empty, embedding.cut_short) == (4, 2)
        assert embedding.vectors.any(axis=1).tolist() == [0, 1, 0, 1, 0, 0, 1]
    assert tc.embed([], cache=False).shape == (0, 384)


def test_an_interrupted_embedding_keeps_its_work(tmp_path, monkeypatch, encoded):
    encode = Encoder.encode

    def interrupted(self, texts):
        if len(encoded) == 24:
            raise KeyboardInterrupt
        return encode(self, texts)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Encoder, "encode", interrupted)
        tc.embed(TEXTS, batch_size=8, cache=tmp_path)
    tc.embed(TEXTS, cache=tmp_path)
    assert sorted(encoded) == sorted(TEXTS)


def test_two_processes_fill_one_cache_and_a_third_needs_no_torch(tmp_path):
    setting = {"TREECHAIN_CACHE": str(tmp_path), "OMP_NUM_THREADS": "1"}
    writers = [
        start_python(f"tc.embed({part!r}, batch_size=1)", **setting)
        for part in (TEXTS[:30], TEXTS[10:])
    ]
    assert [writer.wait() for writer in writers] == [0, 0]
    saved = tmp_path / "read.npy"
    code = f"np.save({str(saved)!r}, tc.embed({TEXTS!r})); sys.exit('torch' in sys.modules)"
    assert start_python(code, **setting).wait() == 0
    np.testing.assert_allclose(np.load(saved), tc.embed(TEXTS, cache=False), atol=1e-7)


def test_a_model_folder_is_known_by_its_content(tmp_path, encoded):
    tc.embed(["fetches the model"], cache=False)
    snapshot = Path(try_to_load_from_cache(DEFAULT_MODEL, "modules.json")).parent
    folder = shutil.copytree(snapshot, tmp_path / "mine")
    first = tc.embed_with_details(TEXTS[:1], folder, cache=tmp_path)
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 4}')
    second = tc.embed_with_details(TEXTS[:1], folder, cache=tmp_path)
    assert (first.model, first.cut_short, second.cut_short) == ("mine", 0, 1)
    assert not np.allclose(first.vectors, second.vectors)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("one text",), "list or a column"),
        ((["a", 3],), "row 1"),
        ((["a"], DEFAULT_MODEL, "half"), "precision"),
        ((["a"], "./no/such/folder"), "cannot load the model .*check the name"),
    ],
)
def test_mistakes_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        tc.embed(*arguments, cache=False)


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"cannot load the model .*check the name"):
        tc.embed(["a"], tmp_path, cache=False)


def test_a_damaged_cache_is_named(tmp_path):
    tc.embed(["a"], cache=tmp_path)
    next(tmp_path.iterdir()).write_text("not a database" * 100)
    with pytest.raises(InputError, match=r"embedding cache .*\.sqlite"):
        tc.embed(["a"], cache=tmp_path)


def test_a_model_folder_is_hashed_again_only_after_a_change(tmp_path, monkeypatch):
    (tmp_path / "weights").write_text("one")
    first = find_model(tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr("hashlib.file_digest")
        assert find_model(tmp_path) == first
    (tmp_path / "weights").write_text("two")
    os.utime(tmp_path / "weights", (1, 1))
    assert find_model(tmp_path).revision != first.revision
