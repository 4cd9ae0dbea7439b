"""What the data know of their groups reaches a run's scores."""

import numpy as np

import skcl


def test_a_run_holds_out_whole_patients_and_scores_each_as_one_draw(quick):
    patients = np.arange(120) // 4
    images = np.random.default_rng(0).integers(256, size=(120, 8, 8, 3), dtype=np.uint8)
    data = skcl.Data((images, patients % 2), groups=patients)
    (run,) = skcl.train("ce", data, **quick | {"epochs": 1}, val_share=0.25)
    for split in ("test", "validation"):
        scores = run.scores(split)
        owners = [patients[int(name.split("/")[1])] for name in scores.names]
        assert len(owners) == 24 and len(set(owners)) == len(set(zip(owners, scores.groups, strict=True))) == 6
        assert skcl.evaluate(scores).to_dict()["groups"] == 6
