"""`skcl.train` as a script uses it."""

import json
import os
import random
import signal
import warnings

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

import skcl
from skcl.cli.results import print_results
from skcl.inference.export import export_run
from tests.support.training import assert_same_bits


def scaled_by(weight):
    class Scaled(skcl.Method):
        def loss(self, outputs, batch):
            return weight * cross_entropy(outputs.logits, batch.labels)

    return Scaled


def images_of(data, split):
    return torch.tensor(data.parts[split].images).permute(0, 3, 1, 2).float()


def test_arrays_and_a_class_defined_on_the_spot_train_pause_and_resume(data, quick):
    whole = skcl.train(scaled_by(2), data, **quick | {"seeds": range(2)})
    assert [(run.name, run.seed, len(run.history)) for run in whole] == [("Scaled", 0, 2), ("Scaled", 1, 2)]
    assert whole[0].scores("test").logits.shape == (18, 3)
    assert np.array_equal(whole[0].scores("test").labels, data.parts["test"].labels)

    paused = skcl.train(scaled_by(2), data, **quick, out="other", stop_after=1)
    assert json.loads(json.dumps(paused.to_dict()))["runs"][0]["finished"] is False
    assert_same_bits(skcl.train(scaled_by(2), data, **quick, out="other")[0].folder, whole[0].folder)


def test_a_class_that_refers_to_another_value_never_joins_the_old_run(data, quick):
    skcl.train(scaled_by(2), data, **quick, stop_after=1)
    with pytest.raises(skcl.UserError, match="method_source"):
        skcl.train(scaled_by(3), data, **quick)


def test_other_arrays_never_join_the_old_run(data, validated_data, quick):
    skcl.train("ce", data, **quick, stop_after=1)
    with pytest.raises(skcl.UserError, match="differs"):
        skcl.train("ce", validated_data, **quick)


def global_state():
    return {
        "generators": (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),  # noqa: NPY002
        "torch": (torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()),
        "determinism": (torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.deterministic),
        "compiler": torch._dynamo.config.recompile_limit,
        "process": (dict(os.environ), os.sched_getaffinity(0), signal.getsignal(signal.SIGINT)),
        "numpy": (np.geterr(), np.get_printoptions()),
        "warnings": list(warnings.filters),
    }


def test_the_process_is_left_as_it_was(data, quick):
    def work(out):
        a, b = (skcl.train(method, data, **quick | {"seeds": [0, 1]}, out=out) for method in ("la", "ce"))
        assert repr(skcl.compare(a, b)) and repr(skcl.evaluate(a[0].scores("test")))
        skcl.load(skcl.rescore(b, "posthoc_la", progress=False)[0])

    # Libraries add their own warning filters when they are first imported.
    work("first")
    with torch.no_grad():
        before = global_state()
        work("second")
        assert global_state() == before


def test_a_run_records_what_its_method_really_spent(data, quick):
    class FivePasses(scaled_by(1)):
        def sample(self, labels, generator):
            return np.concatenate([generator.permutation(len(labels)) for _ in range(5)])

    greedy, plain = (skcl.train(method, data, **quick | {"seeds": [0, 1]}) for method in (FivePasses, "ce"))
    assert plain[0].to_dict()["spent"] == {"steps": 2 * 4, "images": 2 * 28}
    assert greedy[0].to_dict()["spent"] == {"steps": 2 * 18, "images": 2 * 140}
    assert skcl.compare(greedy, plain).to_dict()["equal_budget"] is False


def test_the_epoch_that_validation_chose_is_the_one_kept_and_exported(validated_data, quick, tmp_path):
    class Forgets(scaled_by(1)):
        def end_epoch(self, epoch, network):
            if epoch >= 6:
                network.classifier.weight.data.copy_(network.classifier.weight.data.roll(1, 0).flip(1).neg())

        def learning_rate(self, epoch, scheduled):
            return scheduled if epoch < 6 else 0.0

    # In bf16 this seed has learnt nothing yet, and so has nothing to forget.
    options = quick | {"epochs": 7, "set": {"precision": "fp32"}}
    skcl.train(Forgets, validated_data, **options, stop_after=6)
    (run,) = skcl.train(Forgets, validated_data, **options)
    scores = [row["validation"] for row in run.history]
    kept = run.to_dict()["kept_epoch"]
    assert kept == 1 + np.argmax(scores) and scores[-1] < max(scores)

    export_run(run.folder, tmp_path / "model")
    for split in ("test", "validation"):
        logits = skcl.load(tmp_path / "model")(images_of(validated_data, split))
        np.testing.assert_allclose(logits.detach(), run.scores(split).logits, atol=1e-4)
    assert skcl.evaluate(run).to_dict()["balanced"]["value"] == pytest.approx(run.history[kept - 1]["balanced"])


def test_the_default_finetune_reports_the_score_of_the_model_that_it_gives(data, quick, capsys):
    class SlowStart(scaled_by(1)):
        def end_epoch(self, epoch, network):
            if epoch in (0, 4):
                network.classifier.weight.data.neg_()

        def learning_rate(self, epoch, scheduled):
            return 0.0

    (pretrained,) = skcl.train("ce", data, **quick, out="first")
    runs = skcl.train(SlowStart, data, backbone=pretrained, recipe="finetune", seeds=[0], progress=False)
    predictions = skcl.load(runs[0])(images_of(data, "test")).argmax(dim=1).numpy()
    # The classes are of one size, so this is the balanced accuracy.
    score = 100 * np.mean(predictions == data.parts["test"].labels)
    last_ten = [row["balanced"] for row in runs[0].history]
    assert len(last_ten) == 10 and score > np.mean(last_ten) + 10
    assert skcl.compare(runs, [0.0]).to_dict()["a"]["mean"] == pytest.approx(score)
    assert f"{score:.2f}" in repr(runs)
    print_results([run.folder for run in runs])
    assert f"Balanced accuracy {score:.2f}," in capsys.readouterr().out


def test_logits_that_are_too_many_to_store_are_computed_on_demand(data, quick, monkeypatch):
    (stored,) = skcl.train("la", data, **quick)
    monkeypatch.setattr("skcl.runs.stored_scores.MOST_LOGITS", 10)
    (lean,) = skcl.train("la", data, **quick, out="lean")
    assert "logits" not in np.load(lean.folder.scores_file("test"))
    assert skcl.evaluate(lean).to_dict() == skcl.evaluate(stored).to_dict()
    np.testing.assert_allclose(lean.scores().logits, stored.scores().logits, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"epochs": None}, "epochs"),
        ({"epochs": 1.5}, "epochs"),
        ({"seeds": []}, "seeds"),
        ({"stop_after": 0}, "stop_after"),
        ({"val_share": 2}, "val_share"),
        ({"learnig_rate": 0.1}, "learning_rate"),
        ({"data": np.zeros((4, 8, 8))}, "skcl.Data"),
    ],
)
def test_a_mistake_names_the_argument_and_not_a_flag(data, quick, arguments, named, tmp_path):
    with pytest.raises(skcl.UserError, match=named) as caught:
        skcl.train("ce", **{"data": data} | quick | arguments)
    assert "--" not in str(caught.value) and not (tmp_path / "runs").exists()
