"""What upstream's own `main` sets up, draws and learns, on CIFAR-100-LT's class counts. Run it through `saved_by`."""

import sys
from types import SimpleNamespace

import numpy as np
import torch

from skcl.model.upstream_weights import from_upstream
from skcl.official.arguments import overrides
from skcl.official.session import Supply
from tests.support.parity import (
    COUNTS,
    GRAPH,
    PATHS,
    default_dtype,
    fix_the_mix,
    load_upstream,
    new_method,
    script_arguments,
    session_of,
    set_weights,
    upstream_learn,
)

SEEDS = range(8)
SCHEDULES = [("step", 200), ("step", 300), ("step", 17), ("cosine", 300)]
BATCHES = 3000
LEARNERS = ("concutmix", "skcl_all")
SIX_STEPS = 2 * PATHS
TRAINING_LABELS = np.repeat(np.arange(100), COUNTS)


def epochs_of(main, method, epochs=200, seed=0):
    """What `main` hands to its training function in each epoch, with the launcher's arguments. Nothing is trained."""
    data = SimpleNamespace(family="cifar100", class_counts=COUNTS, class_names=GRAPH.class_names)
    config = SimpleNamespace(
        data=data, settings=method.settings, options=dict(method.options), epochs=epochs, seed=seed
    )
    supply = Supply(np.zeros((len(TRAINING_LABELS), 1, 1, 3), np.uint8), TRAINING_LABELS.tolist(), COUNTS.tolist(), 10)
    session = SimpleNamespace(
        **vars(session_of(method)),
        resume_file="",
        measures={},
        supply=lambda train: supply,
        confirm_cut=lambda images, labels: None,
        new_coarse_head=lambda: method.coarse_head,
        begin_epoch=lambda: None,
    )
    calls = []

    def record(loader, model, *rest):
        *criteria, optimizer, _, args, _, _ = rest
        parts = {"dataset": loader.dataset, "model": model, "criteria": criteria, "optimizer": optimizer, "args": args}
        calls.append(SimpleNamespace(**parts, rate=optimizer.param_groups[0]["lr"]))
        return [0] * 4

    train = main["train"]
    main.update(Session=lambda args: session, train=record, validate=lambda *_: [0] * 5, save_checkpoint=lambda *_: 0)
    sys.argv = ["main.py", *script_arguments(), *overrides(config), "--gpu", "0", "--skcl_run", "unused"]
    main["main"]()
    main["train"] = train
    return calls


class BoxRecorder(torch.nn.Module):
    """Stands in for the network and the losses. Backgrounds are 0 and foregrounds 1, so an input shows its box."""

    def __init__(self):
        super().__init__()
        self.weight, self.pasted, self.mixed = torch.nn.Parameter(torch.ones(3, 100)), [], []

    def forward(self, inputs):
        self.pasted.append(inputs[0, 0] > 0)
        self.mixed.append(False)
        return self.weight, self.weight, self.weight, torch.eye(100), self.weight

    def hard_loss(self, *_):
        return self.weight.sum()

    def soft_loss(self, *_):
        self.mixed[-1] = True
        return self.weight.sum()


def cutmix_draws(main, start):
    """Late in a run, when every mixed batch takes the soft loss, even one whose box is empty."""
    recorder, label = BoxRecorder(), torch.zeros(1, dtype=torch.long)
    loader = [([torch.zeros(1, 1, 32, 32)] * 3, [torch.ones(1, 1, 32, 32)] * 3, label, label)] * BATCHES
    criteria = recorder.hard_loss, recorder.soft_loss, recorder.hard_loss
    optimizer = SimpleNamespace(zero_grad=lambda: None, step=lambda: None)
    main["train"](loader, recorder, *criteria, optimizer, 199, start.args, None, COUNTS.tolist())

    start.dataset.transform = [lambda image: 0] * 3
    items = [start.dataset[index] for index in range(len(TRAINING_LABELS))]
    return {
        "mixed": torch.tensor(recorder.mixed),
        "pasted": torch.stack(recorder.pasted),
        "backgrounds": torch.tensor([item[2] for item in items]),
        "foregrounds": torch.tensor([item[3] for item in items]),
    }


def six_steps(main, variant):
    """With the optimiser that `main` made, at the rate of its first epoch."""
    (start,) = epochs_of(main, new_method(variant, learning_rate=0.03, drop_shares=(1,)), epochs=1)
    start.args.skcl = session_of(new_method(variant))
    set_weights(from_upstream(dict(start.model.named_parameters())))
    losses = [
        upstream_learn(main, start.args, start.model, start.criteria, start.optimizer, path) for path in SIX_STEPS
    ]
    return {
        "rate": start.rate,
        "losses": torch.stack(losses).detach(),
        "state": from_upstream(start.model.state_dict()),
    }


if __name__ == "__main__":
    file, main = sys.argv[1], load_upstream("cpu")
    starts = [epochs_of(main, new_method("concutmix"), seed=seed)[0] for seed in SEEDS]
    found = {
        "initial": [from_upstream(start.model.state_dict()) for start in starts],
        "rates": {
            (schedule, epochs): [
                call.rate for call in epochs_of(main, new_method("concutmix", schedule=schedule), epochs)
            ]
            for schedule, epochs in SCHEDULES
        },
        "cutmix": cutmix_draws(main, starts[0]),
    }
    fix_the_mix(main)
    with default_dtype(torch.float64):
        found["six steps"] = {variant: six_steps(main, variant) for variant in LEARNERS}
    torch.save(found, file)
