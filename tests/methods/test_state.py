"""Whatever a method keeps is stored, or refused in the first epoch."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch

import skcl as package
from skcl.engines import train
from skcl.errors import UserError
from skcl.inference.export import export_run
from skcl.native.inputs import CHUNK_PIXELS
from skcl.plan.listener import Listener
from tests.support.own_methods import marked_line, mine
from tests.support.training import CPU, assert_same_bits, stored

pytestmark = pytest.mark.usefixtures("shallow")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


KEPT = {
    "plain values": """
        def __init__(self, task):
            super().__init__(task)
            self.means, self.steps, self.history = torch.zeros(6, 64), 0, {"losses": []}
            self.generator, self.seen = np.random.default_rng(0), np.zeros(6)
            self.register_buffer("queue", torch.zeros(0))

        def begin_epoch(self, epoch, network):
            if epoch == 0:
                self.net, self.weights = network, torch.rand(6)
                network.classifier.bias.requires_grad_(False)

        def loss(self, outputs, batch):
            self.means = 0.5 * self.means + batch.target.T @ outputs.features.detach()
            self.steps += 1
            self.seen += batch.target.sum(dim=0).numpy()
            self.queue = torch.cat([self.queue, torch.rand(1)])
            noise = self.generator.random() + np.random.rand() + random.random() + self.queue.mean()
            scale = (noise + self.seen.std() + sum(self.history["losses"])) % 1 / self.steps
            loss = cross_entropy(outputs.logits, batch.labels, self.weights) * scale
            self.history["losses"].append(loss.item())
            return loss + self.net.classifier.weight.square().mean()

        def scores(self, outputs):
            return outputs.features @ self.means.T + self.net.classifier.bias
        """,
    "adapters on hooks": """
        def build_network(self, network):
            self.adapter = torch.nn.Conv2d(16, 16, 1)
            network.encoder.stem.register_forward_hook(lambda module, inputs, maps: maps + self.adapter(maps))
        """,
    "an optimiser that counts": """
        def new_optimizer(self, groups):
            class Slowing(torch.optim.Adam):
                def step(self):
                    for group in self.param_groups:
                        group["eps"] *= 10
                    super().step()

            return Slowing(groups, lr=0.01)
        """,
    "what is made anew in each epoch": """
        def begin_epoch(self, epoch, network):
            self.criterion = torch.nn.CrossEntropyLoss(torch.rand(6))

        def loss(self, outputs, batch):
            return self.criterion(outputs.logits, batch.labels)
        """,
}


class Killed(BaseException):
    pass


class Killing(Listener):
    """At the second step of the second epoch. It counts the steps."""

    def __init__(self, kills=True):
        self.kills, self.steps = kills, 0

    def step(self, steps_done, loss):
        self.steps += 1
        if self.kills and self.steps == 5:
            raise Killed


@pytest.mark.parametrize("case", KEPT)
def test_state_resumes_and_exports(small, small_data, tmp_path, case):
    reference = mine(KEPT[case])
    unbroken = train(small(reference, epochs=2), 0, CPU)
    train(paused := small(reference, epochs=2, out="paused"), 0, CPU, stop_after=1)
    assert_same_bits(train(paused, 0, CPU), unbroken)

    export_run(unbroken, tmp_path / "model", reference)
    images = torch.from_numpy(paused.dataset.test.images).permute(0, 3, 1, 2)
    found = package.load(tmp_path / "model", reference)(images).detach()
    np.testing.assert_allclose(found, unbroken.scores().logits, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("variant", ["plain values", "cutmixcombo", "proco"])
def test_a_long_epoch_goes_on_from_its_latest_step_to_the_same_bits(small, monkeypatch, variant):
    variant = mine(KEPT[variant]) if variant in KEPT else variant
    monkeypatch.setitem(CHUNK_PIXELS, "cpu", 8 * 8 * 8)
    unbroken = train(small(variant, epochs=2, drop_last=False), 0, CPU)
    killed = replace(small(variant, epochs=2, drop_last=False, out="killed"), checkpoint_seconds=0)
    with pytest.raises(Killed):
        train(killed, 0, CPU, listener=Killing())
    assert_same_bits(train(killed, 0, CPU, listener=(listener := Killing(kills=False))), unbroken)
    assert listener.steps == 1 and not killed.folder(0).within_epoch_file.exists()


@pytest.mark.parametrize("fault", ["damaged", "another seed's"])
def test_an_epoch_starts_again_if_its_progress_does_not_fit(small, fault):
    experiment = replace(small("ce", epochs=2), checkpoint_seconds=0)
    for seed in (0, 1):
        with pytest.raises(Killed):
            train(experiment, seed, CPU, listener=Killing())
    own, other = (experiment.folder(seed).within_epoch_file for seed in (0, 1))
    own.write_bytes(own.read_bytes()[:-99] if fault == "damaged" else other.read_bytes())
    train(experiment, 0, CPU, listener=(listener := Killing(kills=False)))
    assert listener.steps == 3


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            """
            def parameter_groups(self, network):
                self.adapter = torch.nn.Conv2d(16, 16, 1)
                network.encoder.stem.register_forward_hook(lambda _, inputs, maps: maps + self.adapter(maps))  # here
                return super().parameter_groups(network)
            """,
            "this hook.*other scores",
        ),
        (
            """
            def begin_epoch(self, epoch, network):
                if epoch == 0:
                    self.teacher = torch.nn.Linear(64, 6)  # here
            """,
            "`teacher`.*not resume",
        ),
        (
            """
            def loss(self, outputs, batch):
                self.teacher = getattr(self, "teacher", None) or torch.nn.Linear(64, 6)  # here
                return (outputs.logits - self.teacher(outputs.features)).square().mean() / 100
            """,
            "`teacher`.*not resume",
        ),
        (
            """
            def begin_epoch(self, epoch, network):
                network.classifier.forward = lambda features: features[:, :6]  # here
            """,
            "`forward`.*other scores",
        ),
    ],
)
def test_what_cannot_be_stored_is_refused_in_the_first_epoch(small, body, message):
    with pytest.raises(UserError, match=message) as caught:
        train(experiment := small(mine(body)), 0, CPU, stop_after=1)
    assert re.search(rf"{marked_line()}\b", str(caught.value)) and not experiment.folder(0).metrics()


def test_a_run_of_an_earlier_release_gets_its_hooks_back_when_its_method_is_named(small, tmp_path):
    reference = mine("""
        def parameter_groups(self, network):
            self.adapter = torch.nn.Conv2d(16, 16, 1)
            network.encoder.stem.register_forward_hook(lambda _, inputs, maps: maps + self.adapter(maps))
            return super().parameter_groups(network)
        """)
    run = train(experiment := replace(small(reference, epochs=2), edition=2), 0, CPU)
    images = torch.from_numpy(experiment.dataset.test.images).permute(0, 3, 1, 2)
    np.testing.assert_allclose(package.load(run.path, reference)(images).detach(), run.scores().logits, atol=1e-4)
    for named, message in ((reference, "would lack"), (None, "other scores")):
        with pytest.raises(UserError, match=message):
            export_run(run, tmp_path / "model", named)


def test_a_checkpoint_leaves_out_the_pretrained_weights_that_stay(small, tiny_backbone, tmp_path):
    reference = mine("""
        def begin_epoch(self, epoch, network):
            network.encoder.layer1.requires_grad_(False)
            network.encoder.layer2.requires_grad_(epoch == 0)
        """)
    options = {"recipe": "finetune", "backbone": tiny_backbone, "epochs": 2, "precision": "fp32"}
    unbroken = train(small(reference, **options), 0, CPU)
    held = stored(unbroken)["state_dict"]
    assert "encoder.layer2.0.conv1.weight" in held and "encoder.layer1.0.conv1.weight" not in held
    train(paused := small(reference, out="paused", **options), 0, CPU, stop_after=1)
    assert_same_bits(train(paused, 0, CPU), unbroken)
    notes = []
    export_run(unbroken, tmp_path / "model", note=notes.append)
    assert "gives the run's stored scores" in notes[0]
    assert len(train(small("lda", backbone=unbroken.path), 0, CPU).metrics()) == 1


def test_a_post_hoc_methods_plain_tensor_is_stored(small):
    class Shifted(package.Method):
        def start_from(self, network):
            self.shift = 5 * network.classifier.bias.flip(0)

        def scores(self, outputs):
            return outputs.logits + self.shift

    (run,) = package.rescore(train(experiment := small("ce", epochs=1), 0, CPU).path, Shifted, progress=False)
    images = torch.from_numpy(experiment.dataset.test.images).permute(0, 3, 1, 2)
    np.testing.assert_allclose(package.load(run)(images).detach(), run.scores().logits, atol=1e-4)
