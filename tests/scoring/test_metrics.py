import numpy as np
import pytest
import torch

from skcl import Scores, UserError
from skcl.scoring.metrics import METRICS, measure
from skcl.scoring.summary import summarise


def test_accuracies_by_hand_on_an_imbalanced_test_set():
    scores = Scores([0, 0, 0, 1, 1, 2], [0, 0, 0, 0, 1, 1], in_half_b=[False, True] * 3, class_counts=[500, 20, 1])
    expected = {"top1": 400 / 6, "balanced": 62.5, "half_a": 100, "half_b": 100 / 3, "many": 75, "medium": 50}
    # F1 is 2·3 / (4 + 3) and 2·1 / (2 + 2).
    expected |= {"macro_f1": 50 * (6 / 7 + 1 / 2)} | dict.fromkeys(("few", "top5", "nll", "ece"))
    assert measure(scores) == pytest.approx(expected)


def test_metrics_of_logits_agree_with_torch():
    generator = torch.Generator().manual_seed(0)
    logits, labels = 3 * torch.randn(300, 9, generator=generator), torch.randint(9, (300,), generator=generator)
    found = measure(Scores(logits, labels))
    assert found["nll"] == pytest.approx(torch.nn.functional.cross_entropy(logits, labels).item())
    assert found["top5"] == pytest.approx((logits.topk(5).indices == labels[:, None]).sum().item() / 3)
    assert measure(Scores(logits.softmax(dim=1), labels)) == pytest.approx(found, abs=1e-4)


def test_calibration_error_by_hand():
    # Four answers at 90% of which half are right, and one at 70% that is right.
    scores = Scores([[0.9, 0.1]] * 4 + [[0.3, 0.7]], [0, 0, 1, 1, 1])
    assert measure(scores)["ece"] == pytest.approx(4 / 5 * 40 + 1 / 5 * 30)
    assert {name for name, metric in METRICS.items() if not metric.higher_is_better} == {"nll", "ece"}


def test_scores_take_names_and_tensors_and_keep_a_copy():
    logits = torch.tensor([[2.0, 0], [0, 2]], dtype=torch.bfloat16, requires_grad=True)
    assert Scores(logits, ["b", "a"], class_names=["b", "a"]).labels.tolist() == [0, 1]
    assert Scores(["cat", "dog"], ["dog", "dog"]).predictions.tolist() == [0, 1]
    mine = np.array([[2.0, 0], [0, 2]])
    scores = Scores(mine, [0, 1])
    mine[:] = 0
    assert scores.logits.max() == 2


@pytest.mark.parametrize(
    ("logits", "labels", "options", "cause"),
    [
        ([[1, 2], [3, 4]], [0], {}, "labels has the shape"),
        ([[1, 2], [3, 4]], [1, 2], {}, "from 0"),
        ([[1, 2], [3, 4]], [0, -1], {}, "whole numbers"),
        ([[1, 2], [3, 4]], ["a", "b"], {}, "class_names"),
        ([[1, 2], [3, np.nan]], [0, 1], {}, "NaN"),
        ([[1, 2], [3]], [0, 1], {}, "not one array"),
        ([0.3, 0.8], [0, 1], {}, "whole numbers"),
        ([], [], {}, "shape"),
        ([0, 1], [0, 1], {"groups": [1]}, "groups has the shape"),
    ],
)
def test_mistakes_in_scores(logits, labels, options, cause):
    with pytest.raises(UserError, match=cause):
        Scores(logits, labels, **options)


@pytest.mark.parametrize(
    ("epochs", "keeps", "rule", "value"),
    [
        (10, "last", "last", 10),
        (99, "last", "last", 99),
        (100, "last", "last10", 95.5),
        (100, "validation", "validation", 4),
    ],
)
def test_the_default_epoch(epochs, keeps, rule, value):
    history = [{"epoch": n, "balanced": n, "top1": n, "half_b": n} for n in range(1, epochs + 1)]
    if keeps == "validation":
        history = [row | {"validation": -abs(row["epoch"] - 4)} for row in history]
    summary = summarise(history, keeps)
    assert (summary.epoch_rule, summary.scores["balanced"]) == (rule, value)
