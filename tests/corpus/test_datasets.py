from importlib import metadata

import pytest

import treechain as tc
from treechain.corpus import datasets
from treechain.errors import InputError, MissingExtraError


@pytest.mark.parametrize(
    ("name", "texts", "labels"),
    [("food", 233_285, 97), ("icd10", 46_881, 285), ("hpo", 10_596, 23)],
)
def test_built_in_corpora(name, texts, labels):
    corpus = tc.load_corpus(name)
    assert list(corpus) == ["id", "text", "label"]
    assert (len(corpus), corpus.id.nunique(), corpus.label.nunique()) == (texts, texts, labels)
    assert tc.load_corpus(name, limit=100).equals(corpus[:100])


def test_a_sample_is_fixed_and_the_callers_own():
    sample = tc.load_corpus("hpo", limit=2)
    sample.loc[0, "id"] = "changed"
    assert tc.load_corpus("hpo", limit=2).id.tolist() == ["HP:0025239", "HP:0025702"]


def test_the_hpo_log():
    events = tc.load_events("hpo")
    assert list(events) == ["time", "subject", "predicate", "object", "hint"]
    assert events.predicate.value_counts().to_dict() == {"annotates": 156_742, "supersedes": 37_493}
    assert (events.time.nunique(), events.time.value_counts().max()) == (1_505, 34_209)
    assert events.subject.is_unique
    assert events.object[events.predicate == "supersedes"].isin(events.subject).all()


@pytest.mark.parametrize(("name", "limit"), [("foods", None), ("hpo", 0), ("hpo", 2.5)])
def test_a_wrong_name_or_limit_is_refused(name, limit):
    with pytest.raises(InputError):
        tc.load_corpus(name, limit)


def test_a_missing_extra_is_named(monkeypatch):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "distribution", absent)
    datasets.CORPORA["hpo"].cache_clear()
    with pytest.raises(MissingExtraError, match=r"\[datasets\]"):
        tc.load_corpus("hpo")
