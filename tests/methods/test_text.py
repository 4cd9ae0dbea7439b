"""`zero_shot`, `lda_counts` and `text_prior`."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.optimize import minimize
from scipy.special import log_softmax

import skcl
from skcl.errors import UserError
from skcl.methods import out_of_fold
from skcl.methods.base import Task
from skcl.methods.class_texts import class_features, class_words
from skcl.methods.lda_counts import LDACounts
from skcl.methods.out_of_fold import fold_numbers
from skcl.methods.text_prior import TextPrior
from skcl.methods.zero_shot import ZeroShot
from skcl.model.backbones.text import TextFeatures
from skcl.settings import Settings
from tests.support.backbones import vision_language_folder
from tests.support.images import COUNTS, write_folder


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def task_of(kind, counts, projection=None, texts=None, groups=None, **options):
    """The classes are called a, b, c and so on, and `texts` has a vector for each text."""
    tower = None
    if texts:
        tower = SimpleNamespace(
            width=projection.shape[1],
            encode=lambda asked: TextFeatures(
                torch.tensor(np.array([texts[text] for text in asked])).float(),
                torch.tensor(projection).float(),
                torch.tensor(10.0),
            ),
        )
    names, width = tuple("abcdefgh"[: len(counts)]), 4 if projection is None else len(projection)
    task = Task(torch.tensor(counts).float(), names, width, 1, None, Settings(cosine_scale=25), kind.Options(**options))
    return replace(task, text=tower, groups=groups)


def fitted_scores(kind, task, features, labels, new):
    method = kind(task)
    measures = method.fit(torch.tensor(features).float(), torch.tensor(labels))
    return method.scores(SimpleNamespace(features=torch.tensor(new).float())).numpy(), measures


def test_zero_shot_by_hand():
    texts = {"a!": [1, 0], "a?": [0, 1], "b!": [0, -1], "b?": [0, -1]}
    task = task_of(ZeroShot, [1, 1], np.array([[1.0, 0], [0, 2], [0, 0]]), texts, prompts="{}! | {}?")
    scores, _ = fitted_scores(ZeroShot, task, np.ones((2, 3)), [0, 1], [[3, 2, 7]])
    # The image is (3, 4) / 5, and the classes are (1, 1) / √2 and (0, -1).
    assert scores == pytest.approx(np.array([[10 * 1.4 / 2**0.5, -8]]))


def test_shuffled_texts_are_the_same_ones_in_an_order_of_the_seed():
    texts = dict(zip("abcdefgh", np.eye(8), strict=True))
    task = task_of(ZeroShot, [1] * 8, np.eye(8), texts, prompts="{}", shuffle_text=True)
    orders = [class_features(replace(task, seed=seed), task.options).texts.argmax(dim=1).tolist() for seed in (0, 0, 1)]
    assert orders[0] == orders[1] != orders[2] and sorted(orders[0]) == list(range(8)) != orders[0]


def clouds(counts):
    """Overlapping classes in four dimensions, with a noisy text for each."""
    generator = np.random.default_rng(0)
    means, projection = generator.normal(size=(len(counts), 4)), generator.normal(size=(4, 3))
    labels = np.repeat(np.arange(len(counts)), counts)
    texts = unit(means @ projection + generator.normal(size=(len(counts), 3)))
    features, new = means[labels] + generator.normal(size=(len(labels), 4)), generator.normal(size=(7, 4))
    return features + 3, labels, new + 3, projection, texts


def terms_by_hand(features, labels, new, projection, texts):
    """[N, C, 5]: s, s/n, t, t/n and 1/n. They are NaN for a class with no image, except t."""
    counts = np.bincount(labels, minlength=len(texts))
    counts = np.where(counts, counts, np.nan)
    means = np.array([features[labels == label].sum(axis=0) for label in range(len(texts))]) / counts[:, None]
    centre, scatter = np.nanmean(means, axis=0), np.cov((features - means[labels]).T)
    root = np.linalg.cholesky(np.linalg.inv(0.9 * scatter / scatter.diagonal().mean() + 0.1 * np.eye(4)))
    s = 25 * unit((new - centre) @ root) @ unit((means - centre) @ root).T
    t = 10 * unit((new - centre) @ projection) @ texts.T
    return np.stack([s, s / counts, t, t / counts, 0 * s + 1 / counts], axis=2)


def best_weights(logits_of, labels, first):
    def loss(weights):
        chances = log_softmax(np.nan_to_num(logits_of(weights), nan=-np.inf), axis=1)
        balanced = -np.mean([chances[labels == label, label].mean() for label in set(labels)])
        return balanced + np.sum((weights - first) ** 2) / (2 * 10**2 * len(labels))

    return minimize(loss, first, method="BFGS", jac="3-point", options={"gtol": 1e-9}).x


def held_out_terms(features, labels, folds, projection, texts):
    parts = [
        terms_by_hand(features[folds != fold], labels[folds != fold], features[folds == fold], projection, texts)
        for fold in range(5)
    ]
    return np.concatenate(parts), np.concatenate([labels[folds == fold] for fold in range(5)])


@pytest.mark.parametrize(("kind", "used"), [(LDACounts, [0, 1, 4]), (TextPrior, [0, 1, 2, 3, 4])])
def test_the_weights_by_hand(kind, used, monkeypatch):
    monkeypatch.setattr(out_of_fold, "_SCORES_AT_ONCE", 25)
    counts = [1, 4, 6, 12, 30]
    features, labels, new, projection, texts = clouds(counts)
    # The first image is alone, and the others come in pairs.
    groups = (np.arange(len(labels)) + 1) // 2
    task = task_of(
        kind, counts, projection, {f"a photo of a {n}.": t for n, t in zip("abcde", texts, strict=True)}, groups
    )
    scores, measures = fitted_scores(kind, task, features, labels, new)

    terms, held = held_out_terms(features, labels, groups % 5, projection, texts)
    # The class of one image can never be held out, so it is no candidate either.
    terms[:, 0] = np.nan
    weights = best_weights(lambda w: terms[held > 0][..., used] @ w, held[held > 0], np.array([1, 0, 1, 0, 0])[used])
    assert list(measures.values()) == pytest.approx(weights, abs=2e-3)
    expected = terms_by_hand(features, labels, new, projection, texts)[..., used] @ weights
    assert scores == pytest.approx(expected, abs=0.02)


def test_a_class_with_no_image_by_hand():
    counts = [5, 10, 0, 15, 20]
    features, labels, new, projection, texts = clouds(counts)
    task = task_of(TextPrior, counts, projection, dict(zip("abcde", texts, strict=True)), prompts="{}")
    scores, measures = fitted_scores(TextPrior, task, features, labels, new)

    terms, held = held_out_terms(features, labels, np.arange(50) % 5, projection, texts)
    known = terms @ best_weights(lambda w: terms @ w, held, np.array([1, 0, 1, 0, 0]))
    hidden = ((np.arange(50)[:, None] + np.arange(5)) % 5 == 0) & (np.array(counts) > 0)
    scale, bias = best_weights(lambda w: np.where(hidden, w[0] * terms[..., 2] + w[1], known), held, np.array([1, 0]))
    assert (measures["w6"], measures["w7"]) == pytest.approx((scale, bias), abs=2e-3)
    text = terms_by_hand(features, labels, new, projection, texts)[:, 2, 2]
    assert np.isfinite(scores).all() and scores[:, 2] == pytest.approx(scale * text + bias, abs=0.02)


def test_one_image_a_class_gives_lda():
    features, labels, new, _, _ = clouds([1, 1, 1])
    scores, measures = fitted_scores(LDACounts, task_of(LDACounts, [1, 1, 1]), features, labels, new)
    centre = features.mean(axis=0)
    assert measures == {"w1": 1, "w2": 0, "w3": 0}
    assert scores == pytest.approx(25 * unit(new - centre) @ unit(features - centre).T, abs=1e-3)


def test_folds_keep_groups_together_and_spread_each_class():
    generator = np.random.default_rng(0)
    labels = generator.permutation(np.repeat([0, 1, 2], [3, 10, 87]))
    alone = fold_numbers(labels, None)
    assert all(np.ptp(np.bincount(alone[labels == label], minlength=5)) <= 1 for label in range(3))
    groups = generator.integers(30, size=100) * 7
    together = fold_numbers(labels, groups)
    assert len(set(zip(groups, together, strict=True))) == len(set(groups)) and set(together) == set(range(5))


def test_a_run_keeps_its_groups_together_in_the_folds(tiny_backbone, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "skcl.methods.lda_counts.fold_numbers", lambda *given: seen.append(given) or fold_numbers(*given)
    )
    images, labels = np.random.default_rng(0).integers(256, size=(16, 16, 16, 3), dtype=np.uint8), np.arange(16) % 2
    data = skcl.Data((images[:12], labels[:12]), (images[12:], labels[12:]), groups={"train": np.arange(12) // 3})
    skcl.train("lda_counts", data, backbone=tiny_backbone, seeds=[0], out=tmp_path)
    assert np.unique(seen[0][1], return_counts=True)[1].tolist() == [3] * 4


def test_no_tensor_has_a_row_for_each_image_and_a_column_for_each_class(monkeypatch):
    monkeypatch.setattr(out_of_fold, "_SCORES_AT_ONCE", 3000)
    sizes = []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            result = function(*arguments, **options or {})
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    features, labels, new, _, _ = clouds([5] * 300)
    task = replace(task_of(LDACounts, [5] * 300), class_names=("a",) * 300)
    with Watch():
        fitted_scores(LDACounts, task, features, labels, new)
    assert 1500 * 4 <= max(sizes) <= 3 * 3000


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["014.Indigo_Bunting", "015.Lazuli_Bunting"], ["Indigo Bunting", "Lazuli Bunting"]),
        (["n02085620-Chihuahua", "crane (n02012849)", "tench_n01440764"], ["Chihuahua", "crane", "tench"]),
        (["3 stars", "5 stars"], ["3 stars", "5 stars"]),
        (["7 Up", "Golden-Delicious", "AnnualCrop"], ["7 Up", "Golden Delicious", "Annual Crop"]),
        (["ADONIS", "AN 88", "ATALA"], ["ADONIS", "AN 88", "ATALA"]),
        (["Spitfire", "F-16", "Concorde", "DC-3", "Hawk"], ["Spitfire", "F 16", "Concorde", "DC 3", "Hawk"]),
    ],
)
def test_names_become_words(names, words):
    assert class_words(names) == words


@pytest.mark.parametrize("code", ["n01440764", "7", "class_3", "007", "12_n01440764"])
def test_a_code_is_never_a_word(code):
    with pytest.raises(UserError, match=f"codes.*{code}.*--class-names"):
        class_words(["cat", "dog", "fox", code])


@pytest.mark.parametrize("names", [["cat", "dog", "fox", "c1", "C2"], ["cat", "c1", "d2"]])
def test_short_codes_are_known_by_their_series_or_their_share(names):
    with pytest.raises(UserError, match=f"codes.*c1.*{names[-1]}"):
        class_words(names)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return vision_language_folder(tmp_path_factory.mktemp("models") / "clip")


def test_a_run_gives_the_models_own_logits_from_one_view(clip, small_data, tmp_path, monkeypatch):
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    monkeypatch.setenv("SKCL_CACHE", str(tmp_path / "cache"))
    (run,) = skcl.train("zero_shot", small_data[0], backbone=clip, seeds=[0], out=tmp_path)
    scores = run.scores("test")
    images = [Image.open(small_data[0] / name).copy() for name in scores.names]
    tokens = AutoTokenizer.from_pretrained(clip)([f"a photo of a {name}." for name in COUNTS], return_tensors="pt")
    pixels = AutoImageProcessor.from_pretrained(clip)(images=images, return_tensors="pt")
    theirs = AutoModel.from_pretrained(clip)(**tokens, **pixels).logits_per_image.detach().numpy()
    assert np.ptp(theirs) > 1 and scores.logits == pytest.approx(theirs, abs=0.05)
    assert len(list((tmp_path / "cache/features").iterdir())) == 1


def test_a_class_with_no_image_is_served_and_exported_without_the_text_tower(clip, skcl, tmp_path, monkeypatch):
    from skcl import load

    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "data", COUNTS | {"gnu": 0}, dict.fromkeys([*COUNTS, "gnu"], 2))
    shutil.copytree(clip, "clip")
    options = ["--data=data", "--backbone=clip", "--seeds=0"]
    assert "gnu" in (refused := skcl("train", "lda_counts", *options)).err and refused.status == 2
    assert "gnu" in (outcome := skcl("train", "text_prior", *options)).out + outcome.err and outcome.status == 0
    assert skcl("train", "zero_shot", *options).status == 0
    assert skcl("compare", "text_prior@20", "zero_shot@20", "runs").status == skcl("report", "runs").status == 0
    (run,) = tmp_path.glob("runs/*/*/text_prior@*/seed0")
    assert skcl("rescore", run, "--with", "posthoc_la").status == 2
    image = Image.open("data/test/gnu/0000.png").copy()
    expected = (model := load(run))(model.preprocess(image)[None])
    assert skcl("export", run, "--out", "model").status == 0
    for folder in ("clip", "runs", "data"):
        shutil.rmtree(folder)
    monkeypatch.setenv("SKCL_CACHE", str(tmp_path / "cache"))
    model = load("model")
    assert expected.isfinite().all() and torch.equal(model(model.preprocess(image)[None]), expected)
    assert model.class_names[-1] == "gnu" and not any("text_model" in key for key in model.state_dict())


def test_descriptions_give_the_text_of_classes_that_have_codes(clip, tmp_path):
    from skcl.graph.descriptions import Descriptions, Node
    from skcl.graph.language import Graph
    from skcl.graph.storage import save_graph

    codes = {"n00000001": "a photo of a ant.", "n00000002": "a photo of a bee."}
    nodes = tuple(Node(code, text) for code, text in reversed(codes.items()))
    save_graph(Graph(Descriptions(nodes), ([1.0, 0.0], [0.0, 1.0]), "test"), tmp_path / "graph.json")
    coded, named = (write_folder(tmp_path / names[0], dict.fromkeys(names, 2)) for names in ([*codes], ["ant", "bee"]))
    options = {"backbone": clip, "seeds": [0], "out": tmp_path / "runs"}
    with pytest.raises(UserError, match="codes"):
        skcl.train("zero_shot", coded, **options)
    (described,) = skcl.train(
        "zero_shot", coded, graph=tmp_path / "graph.json", set={"text": "descriptions"}, **options
    )
    (by_name,) = skcl.train("zero_shot", named, **options)
    assert described.scores("test").logits == pytest.approx(by_name.scores("test").logits, abs=1e-4)


def test_what_cannot_give_a_text_is_refused_before_training(small, clip, tiny_backbone):
    with pytest.raises(UserError, match="has none"):
        small("text_prior", backbone=tiny_backbone)
    with pytest.raises(UserError, match="prompt needs"):
        small("zero_shot", backbone=clip, prompts="a photo")
