"""The probe as a study: six variants on frozen features, and the page that ends it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock

from skcl.data.loading import resolve
from skcl.errors import UserError
from skcl.graph.descriptions import read_descriptions
from skcl.graph.language import build_graph
from skcl.graph.storage import save_graph
from skcl.methods.concutmix import ConCutMix
from skcl.methods.skcl import SKCL
from skcl.output.folder import write_outputs
from skcl.paper.probe.answers import ProbeAnswers, as_json
from skcl.paper.probe.evidence import LOSS, PRIOR, read_probe
from skcl.paper.probe.page import TITLE, compose
from skcl.plan.request import Request
from skcl.report.page import PAGE, page_files
from skcl.settings import ABOUT
from skcl.sweep.plan import Entry, Plan, Planner, naming_its_runs
from skcl.sweep.study import Study

SEEDS = tuple(range(20))
_WITHOUT_SUPERCLASSES = {"coarse_head": False, "member_sets": "fine"}
_FIXED = {
    "shuffle_graph": "it trains with and without a shuffled graph",
    "edges": "its answers use the whole test set, of which that would see half",
    "cutmix_probability": "cached features cannot be cut and mixed",
}


def graph_from_descriptions(path: Path, encoder: str, out: Path) -> str:
    """The graph's file. It is built once: another machine's rounding would make it another graph, and end the study."""
    descriptions = read_descriptions(path)
    digest = hashlib.sha256(json.dumps([encoder, asdict(descriptions)]).encode()).hexdigest()
    if not (file := out / "graphs" / f"{digest[:16]}.json").exists():
        graph = build_graph(descriptions, encoder)
        file.parent.mkdir(parents=True, exist_ok=True)
        save_graph(graph, file)
    return str(file)


def check_probe(request: Request, seeds: Sequence[int]) -> None:
    """The mistakes that can be told before a graph is built or an image read."""
    if len(set(seeds)) < 2:
        raise UserError(
            "The probe needs two or more --seeds, since one gives no interval. It takes 0 to 19 if not given."
        )
    if fixed := [key for key in request.changes if key in _FIXED]:
        raise UserError(f"The probe cannot change {fixed[0]}: {_FIXED[fixed[0]]}. Leave it out.")
    if request.out.exists() and not request.out.is_dir():
        raise UserError(f"{request.out} is a file, and --out takes a folder. Choose another.")
    resolve(request.data)


def plan_probe(request: Request, seeds: Sequence[int]) -> Plan:
    """`request` gives the data, backbone, graph, epochs, changes and folder of every run. Its variant is not read."""
    # Only the data's own classes count, and their superclasses may be fewer than the file's.
    shared = {key: value for key, value in request.changes.items() if key in ABOUT and ABOUT[key].kind == "budget"}
    planner = Planner(Study("probe", "would the graph help?", (), shipped=True), request.out)
    [(_, prior)] = planner.check([Entry(replace(request, variant=PRIOR.method, recipe="frozen", changes=shared), ())])
    assert prior.graph
    has_superclasses = len(prior.graph.superclass_names) > 1
    changes = {"subset_per_seed": resolve(request.data).is_cut, **request.changes}
    # One of SKCL's settings would turn the baseline into SKCL.
    common = {
        key: value
        for key, value in changes.items()
        if key not in SKCL.Options.model_fields or key in ConCutMix.Options.model_fields
    }
    with_graph = {PRIOR: common, LOSS: ({} if has_superclasses else _WITHOUT_SUPERCLASSES) | changes}
    entries = [
        Entry(replace(request, variant=variant, recipe="frozen", name=name, changes=own), tuple(dict.fromkeys(seeds)))
        for trio in (PRIOR, LOSS)
        for variant, name, own in (
            (trio.baseline, trio.baseline, common),
            (trio.method, trio.method, with_graph[trio]),
            (trio.method, trio.control, with_graph[trio] | {"shuffle_graph": True}),
        )
    ]
    with naming_its_runs():
        plan = planner.plan(planner.check(entries))
    notes = [
        "Runs also compute the backbone's features of images that are new to them, which can take hours on a CPU.",
        "Those are kept, so the time left can be far less than shown until most images have theirs.",
    ]
    if not has_superclasses:
        notes.insert(0, f"The graph has no superclasses, so {LOSS.method} uses fine member sets and no coarse head.")
    return replace(plan, notes=(*plan.notes, *notes))


def report_probe(plan: Plan) -> tuple[ProbeAnswers, Path]:
    """Of a plan whose runs are all done. Each data set and backbone has its own page and `probe.json`."""
    names = dict.fromkeys(job.order.config.name for job in plan.jobs)
    folders = {name: [job.folder for job in plan.jobs if job.order.config.name == name] for name in names}
    answers = ProbeAnswers.of(*read_probe(folders))
    config = answers.setup.config
    assert config.backbone
    out = plan.out / "reports" / f"probe-{config.data.name}-{config.backbone.name}-{config.backbone.input_size}"
    files = page_files([compose(answers)], TITLE) | {"probe.json": json.dumps(as_json(answers), indent=1).encode()}
    out.parent.mkdir(exist_ok=True)
    with FileLock(out.parent / ".lock"):
        write_outputs(out, "probe", files)
    return answers, out / PAGE
