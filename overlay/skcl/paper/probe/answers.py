"""The probe's answers, in plain words and as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from skcl.output.text import counted, interval, signed
from skcl.paper.probe.evidence import LOSS, PRIOR, ProbePredictions, ProbeSetup, Trio
from skcl.paper.probe.gains import MAIN_GROUPS, Gain, balanced_accuracy, measure_gains
from skcl.paper.probe.knowledge import Knowledge, measure_knowledge
from skcl.scoring.seeds import ALPHA, Estimate

JSON_FORMAT = 1
ALREADY_KNOWN = "Does the model already know the graph?"
QUESTIONS = {PRIOR: "Does the graph hold anything that the images lack?", LOSS: "Does SKCL's loss make use of it?"}
SCOPE = "These answers are about frozen features. They do not say what the graph would do in training from scratch."
_WHERE = {"all": "all classes", "rarest": "the rarest classes"}


@dataclass(frozen=True)
class ProbeAnswers:
    evidence: ProbePredictions
    setup: ProbeSetup
    knowledge: Knowledge
    gains: Mapping[Trio, Mapping[str, Gain]]

    @classmethod
    def of(cls, evidence: ProbePredictions, setup: ProbeSetup) -> "ProbeAnswers":
        return cls(evidence, setup, measure_knowledge(evidence), measure_gains(evidence))

    def in_words(self) -> dict[str, str]:
        """By question."""
        gains = {question: gain_in_words(trio, self.gains[trio]) for trio, question in QUESTIONS.items()}
        return {ALREADY_KNOWN: knowledge_in_words(self.knowledge)} | gains

    def sizes(self, group: str) -> tuple[int, int]:
        """The fewest and the most training images of its classes."""
        counts = self.evidence.class_counts[self.evidence.groups[group]]
        return int(counts.min()), int(counts.max())

    def notes(self) -> list[str]:
        evidence, made = self.evidence, self.setup
        notes = [SCOPE]
        if "rarest" in evidence.groups:
            classes = counted(int(evidence.groups["rarest"].sum()), "class", "classes")
            notes.append(
                f"The rarest are the {classes} with at most {counted(self.sizes('rarest')[1], 'training image')}."
            )
        if made.config.settings.subset_per_seed:
            notes.append("Each seed drew its own long tail, which all methods shared.")
        else:
            notes.append(
                "Every seed trained on the same images, so no interval covers the luck of which ones the rare classes "
                "have." + " With --imbalance, each seed draws its own." * (made.config.data.subset_seed is None)
            )
        if all(map(evidence.is_the_same_on_every_seed, (PRIOR.baseline, PRIOR.method))):
            notes.append(
                f"{PRIOR.baseline} and {PRIOR.method} give the same predictions on every seed. The interval between "
                "them is over the test images alone, and more seeds cannot narrow it."
            )
        if not made.config.values["coarse_head"]:
            cause = "With coarse_head=false" if made.has_superclasses else "The graph has no superclasses, so"
            notes.append(f"{cause} {LOSS.method} has no coarse head, and uses fine member sets.")
        real, shuffled = made.graph_shares[PRIOR.method], made.graph_shares[PRIOR.control]
        notes.append(
            f"From the training images alone, {PRIOR.method} gives the graph a weight of "
            f"{real:.2f} out of 1, and a shuffled graph {shuffled:.2f}."
        )
        return notes + [f"The graph's credit: {made.credit}"] * bool(made.credit) + list(made.notes)


def knowledge_in_words(found: Knowledge) -> str:
    overall = found.groups["all"]
    if not (on_edges := overall.errors_on_edges):
        return f"No answer: {LOSS.baseline} makes no error, so it shows no confusion for the graph to match."
    if found.chance == 100:
        return "No answer: with so few classes, every other class is a neighbour."
    bounds = f" (95% interval {on_edges.ci95[0]:.1f} to {on_edges.ci95[1]:.1f})" if on_edges.ci95 else ""
    text = (
        f"{found.answer.capitalize()}. {LOSS.baseline} never saw the graph, and {on_edges.mean:.1f}%{bounds} of its "
        f"errors take a class for one of its neighbours there, against {found.chance:.1f}% by chance. "
        f"{overall.overlap.mean:.1f}% of the graph's edges are among their class's top-{found.k} confusions, "
        f"where these errors allow at most {overall.ceiling:.1f}%."
    )
    return text + f" {found.p:.0%} of shuffled graphs hold as many errors." * (found.p >= ALPHA)


def gain_in_words(trio: Trio, gains: Mapping[str, Gain]) -> str:
    main = {name: gains[name] for name in MAIN_GROUPS if name in gains}
    shown = [_WHERE[name] for name, gain in main.items() if gain.is_shown]
    sentences = [f"Yes, on {' and on '.join(shown)}." if shown else "Not shown."]
    for name, gain in main.items():
        sentences.append(
            f"On {_WHERE[name]}, {trio.method} is {_figure(gain.over_baseline, name == 'all')} against "
            f"{trio.baseline}, and {_figure(gain.over_control)} against a shuffled graph{_reading(trio, gain)}."
        )
    return " ".join(sentences)


def _figure(result: Estimate, first: bool = False) -> str:
    bounds = f"{'95% interval ' * first}{interval(result.ci95)}" if result.ci95 else "no spread, so no interval"
    return f"{signed(result.mean)}{' points' * first} ({bounds})"


def _reading(trio: Trio, gain: Gain) -> str:
    """What the two intervals mean together, where they show no gain."""
    if gain.is_shown:
        return ""
    return {
        (1, 1): ": not enough, once all the main comparisons are counted",
        (1, 0): ": a gain, but not shown to be more than a lucky graph would give",
        (1, -1): ": the gain does not come from what the graph means",
        (0, 1): f": the real graph is better than a wrong one, but not shown to be better than {trio.baseline}",
        (-1, 0): f": a loss against {trio.baseline}",
        (-1, -1): ": a loss against both",
        (-1, 1): ": the real graph only does less harm than a wrong one",
    }.get((gain.over_baseline.sign, gain.over_control.sign), "")


def as_json(answers: ProbeAnswers) -> dict[str, Any]:
    evidence, made, knowledge, words = answers.evidence, answers.setup, answers.knowledge, answers.in_words()
    config, groups = made.config, evidence.groups
    assert config.backbone and config.graph

    def share(result: Estimate | None) -> dict[str, Any] | None:
        return {"percent": result.mean, "ci95": result.ci95} if result else None

    def difference(result: Estimate) -> dict[str, Any]:
        return {"difference": result.mean, "ci95": result.ci95, "p": result.p}

    def gain_question(trio: Trio) -> dict[str, Any]:
        gains = answers.gains[trio]
        shown = [name for name, gain in gains.items() if gain.is_shown]
        by_group = {
            name: {
                "over_baseline": difference(gain.over_baseline),
                "over_control": difference(gain.over_control),
                "holm_p": gain.adjusted_p,
            }
            for name, gain in gains.items()
        }
        answer = {"answer": "yes" if shown else "not shown", "shown_on": shown, "text": words[QUESTIONS[trio]]}
        return {"question": QUESTIONS[trio], **answer, **vars(trio), "groups": by_group}

    known = {
        name: {"overlap": share(part.overlap), "ceiling": part.ceiling, "errors_on_edges": share(part.errors_on_edges)}
        for name, part in knowledge.groups.items()
    }
    return {
        "format": JSON_FORMAT,
        "dataset": config.data.name,
        "backbone": {key: getattr(config.backbone, key) for key in ("name", "fingerprint", "input_size")},
        "graph": {"encoder": config.graph.encoder, "fingerprint": config.graph.fingerprint, "credit": made.credit},
        "epochs": config.epochs,
        "seeds": list(made.seeds),
        "subset_per_seed": config.settings.subset_per_seed,
        "member_sets": config.values["member_sets"],
        "groups": {
            name: {
                "classes": int(members.sum()),
                "training_images": answers.sizes(name),
                "test_images": int(members[evidence.labels].sum()),
            }
            for name, members in groups.items()
        },
        "already_known": {
            "question": ALREADY_KNOWN,
            "answer": knowledge.answer,
            "text": words[ALREADY_KNOWN],
            **{key: getattr(knowledge, key) for key in ("k", "chance", "p")},
            "groups": known,
        },
        "graph_adds": gain_question(PRIOR) | {"graph_share": dict(made.graph_shares)},
        "loss_uses_it": gain_question(LOSS),
        "accuracy": {
            arm: {name: balanced_accuracy(evidence, arm, members) for name, members in groups.items()}
            for arm in evidence.predictions
        },
        "caveats": answers.notes(),
    }
