"""Post-hoc methods on finished runs."""

import numpy as np
import pytest
import torch

import skcl
from skcl import UserError, compare, load, rescore, train


@pytest.fixture
def linear(data, quick):
    return train("ce", data, **quick | {"seeds": [0, 1]}, classifier="linear", name="linear")


def test_logit_adjustment_subtracts_the_log_prior_and_compares_at_equal_budget(linear):
    before = linear[0].folder.checkpoint_file.read_bytes()
    adjusted = rescore(linear, "posthoc_la", tau=0.5, progress=False)
    expected = linear[0].scores().logits - 0.5 * np.log(np.array([16, 8, 4]) / 28)
    np.testing.assert_allclose(adjusted[0].scores().logits, expected, atol=1e-5)
    assert linear[0].folder.checkpoint_file.read_bytes() == before

    result = compare(adjusted, linear).to_dict()
    gains = [
        new.history[-1]["balanced"] - old.history[-1]["balanced"] for new, old in zip(adjusted, linear, strict=True)
    ]
    assert result["equal_budget"] is True and result["difference"] == pytest.approx(np.mean(gains))


def test_beside_a_rescored_run_the_report_names_no_figure_twice(linear, data, quick):
    others = train("la", data, **quick | {"seeds": [0, 1]})
    page = skcl.write_report([*linear, *others, *rescore(linear, "posthoc_la", progress=False)], "report").read_text()
    assert "Logit adjustment" in page and "Logit adjustment (balanced" not in page


def test_tau_norm_gives_a_model_whose_classes_have_weights_of_one_length(linear, data):
    (run, _), network = rescore(linear, "tau_norm", progress=False), load(linear[0]).network
    images = torch.tensor(data.parts["test"].images).permute(0, 3, 1, 2).float()
    expected = (network.encode(images) @ torch.nn.functional.normalize(network.classifier.weight, dim=1).T).detach()
    np.testing.assert_allclose(run.scores().logits, expected, atol=1e-4)
    torch.testing.assert_close(load(run)(images), expected)


def test_a_posthoc_method_of_ones_own(linear):
    class Reversed(skcl.Method):
        def scores(self, outputs):
            return -outputs.logits

    run = rescore(linear, Reversed, progress=False)[0]
    assert np.array_equal(run.scores().predictions, linear[0].scores().logits.argmin(axis=1))
    with pytest.raises(UserError, match="method"):
        load(run.path)


def test_unfinished_runs_and_a_cosine_classifier_are_refused(data, quick, tmp_path):
    with pytest.raises(UserError, match="finished"):
        rescore(train("ce", data, **quick, stop_after=1), "posthoc_la")
    with pytest.raises(UserError, match="linear"):
        rescore(train("ce", data, **quick), "tau_norm", progress=False)
    assert [folder.name for folder in tmp_path.glob("runs/*/*/*")] == ["ce@2"]


def test_the_command_rescores_a_folder_once(skcl, small_data, tmp_path):
    options = ["--data", small_data[0], "--image-size", 8, "--recipe", "demo", "--epochs", 1, "--seeds", 0, 1]
    assert skcl("train", "ce", *options).status == 0
    for _ in range(2):
        assert skcl("rescore", "runs", "--with", "posthoc_la").status == 0
    assert sorted(folder.name for folder in tmp_path.glob("runs/*/*/*")) == ["ce+posthoc_la@1", "ce@1"]
    assert "A: ce+posthoc_la@1" in skcl("compare", "ce+posthoc_la@1", "ce@1", "runs").out
    assert skcl("export", *tmp_path.glob("runs/*/*/ce+*/seed0"), "--out", "model").status == 0
    assert skcl("predict", "model", small_data[0] / "test").status == 0
