"""On the circle graph, the top-2 neighbours are:

ant: bee, cat    bee: ant, cat    cat: bee, ant or dog    dog: elk, cat    elk: fox, dog    fox: elk, dog
"""

import json

import numpy as np
import pytest

from skcl.graph.neighbours import top_neighbours
from skcl.graph.storage import shipped_graph
from skcl.paper.redundancy.measure import errors_on_edges, measure
from skcl.paper.redundancy.verdict import verdict
from tests.support.configs import COUNTS, WITH_GRAPH
from tests.support.images import ANGLES, write_graph
from tests.support.runs import write_run

# Cat is a little nearer to ant than to dog.
UNTIED = ANGLES | {"cat": 49}
# Each class is also right five times. Ant knows both of its edges, bee and dog one each, and fox is never wrong.
MISTAKES = {
    ("ant", "bee"): 3, ("ant", "cat"): 2, ("ant", "fox"): 1, ("bee", "ant"): 1, ("cat", "fox"): 2,
    ("cat", "elk"): 2, ("cat", "bee"): 1, ("dog", "elk"): 4, ("elk", "ant"): 1,
}  # fmt: skip
ROWS = [pair for pair, count in (MISTAKES | {(name, name): 5 for name in ANGLES}).items() for _ in range(count)]


@pytest.fixture
def graph(tmp_path):
    return write_graph(tmp_path / "circle.json", UNTIED)


@pytest.fixture
def redundancy(skcl):
    def run(*arguments):
        outcome = skcl("redundancy", *arguments, "--json")
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    return run


def write_predictions(folder, rows=ROWS):
    (folder / "predictions.csv").write_text("label,prediction\n" + "".join(f"{a},{b}\n" for a, b in rows))
    return folder / "predictions.csv"


def write_model(folder, counts=COUNTS, **options):
    indices = np.array([[list(counts).index(name) for name in pair] for pair in ROWS])
    return write_run(folder, counts=counts, predictions=indices.T, **options)


def test_overlap_by_hand(redundancy, graph, tmp_path):
    found = redundancy(write_model(tmp_path).path, "--graph", graph)
    assert (found["known"], found["edges"], found["chance"]) == (4, 12, 40)
    assert found["overlap"] == pytest.approx(100 / 3)
    assert {name: part["overlap"] for name, part in found["groups"].items()} == {"many": 75, "medium": 25, "few": 0}
    unknown = [(edge["class"], edge["neighbour"], edge["confused"]) for edge in found["unknown_edges"]]
    assert unknown[:2] == [("bee", "cat", 0), ("cat", "bee", 1)]
    assert len(unknown) == 8


def test_a_csv_file_gives_what_the_run_gives_in_any_order_and_spelling(redundancy, graph, tmp_path):
    run = write_model(tmp_path, dict(reversed(COUNTS.items())))
    predictions = write_predictions(tmp_path, [(a.upper(), b.title()) for a, b in reversed(ROWS)])
    (tmp_path / "counts.csv").write_text("Name;Count\n" + "".join(f"{a};{b}\n" for a, b in COUNTS.items()))
    shuffled = write_graph(tmp_path / "shuffled.json", dict(reversed(UNTIED.items())))
    from_file = redundancy("--predictions", predictions, "--graph", shuffled, "--counts", tmp_path / "counts.csv")
    assert from_file == redundancy(run.path, "--graph", graph)


def test_a_perfect_model_knows_no_edge_by_accident(redundancy, graph, tmp_path):
    found = redundancy("--predictions", write_predictions(tmp_path, [(n, n) for n in ANGLES]), "--graph", graph)
    assert (found["overlap"], found["correlation"], found["groups"]["few"]) == (0, None, None)
    assert (found["ceiling"], found["errors_on_edges"], found["verdict"][:10]) == (0, None, "No verdict")
    assert "no mistake on 6 classes" in found["caveats"][0]


def test_ceiling_and_errors_on_edges_by_hand(redundancy, graph, tmp_path):
    found = redundancy(write_model(tmp_path).path, "--graph", graph)
    # Ant and cat are taken for two classes or more, bee, dog and elk for one, and fox for none.
    assert found["ceiling"] == pytest.approx(100 * 7 / 12)
    assert found["ceiling_chance"] == pytest.approx(100 * 7 / 12 * 2 / 5)
    assert (found["errors"], found["errors_on_edges_chance"]) == (17, 40)
    assert found["errors_on_edges"] == pytest.approx(100 * (3 + 2 + 1 + 1 + 4) / 17)
    assert (found["groups"]["few"]["ceiling"], found["groups"]["few"]["errors_on_edges"]) == (25, 0)


def one_error_a_class(classes, share_on_edges, generator):
    similarity, confusion = generator.random((classes, classes)), 9 * np.eye(classes, dtype=int)
    rows = np.arange(classes)
    targets = (rows + generator.integers(1, classes, classes)) % classes
    confusion[rows, np.where(rows < share_on_edges * classes, top_neighbours(similarity, 1)[:, 0], targets)] = 1
    return measure(similarity, confusion, 2, {})


def test_the_verdict_judges_the_overlap_by_its_ceiling():
    generator = np.random.default_rng(0)
    found = one_error_a_class(100, 1, generator)
    assert (found.overall.percent, found.overall.ceiling, found.overall.errors_on_edges) == (50, 50, 100)
    assert verdict(found).startswith("Largely known")
    assert verdict(one_error_a_class(100, 0.2, generator)).startswith("Partly known")


def test_a_random_graph_is_seldom_called_known():
    generator = np.random.default_rng(0)
    verdicts = [verdict(one_error_a_class(40, 0, generator)) for _ in range(400)]
    assert 0 < sum(not text.startswith("Not shown") for text in verdicts) <= 0.05 * 400


def test_the_interval_of_errors_on_edges_covers_the_true_share():
    generator, classes, covered = np.random.default_rng(0), 40, 0
    labels = np.repeat(np.arange(classes), 10)
    similarity = np.roll(np.eye(classes), 1, axis=1)
    for _ in range(300):
        # An image has one rival, the neighbour for 30% of them. Each seed falls for it on most hard images.
        rival = (labels + np.where(generator.random(len(labels)) < 0.3, 1, 2)) % classes
        wrong = (generator.random(len(labels)) < 0.4) & (generator.random((10, len(labels))) < 0.8)
        low, high = errors_on_edges(similarity, 1, labels, np.where(wrong, rival, labels)).ci95
        covered += low <= 30 <= high
    assert 0.92 <= covered / 300 <= 0.99
    assert errors_on_edges(similarity, 1, labels, labels[None]) is None


def test_a_count_column_is_used_and_others_are_listed(redundancy, graph, tmp_path):
    counted = "".join(f"{a},{b},{ROWS.count((a, b)):.3E},x\n" for a, b in dict.fromkeys(ROWS))
    (tmp_path / "counted.csv").write_text("label,prediction,Count,model\n" + counted + "fox,elk,0,x\n")
    found = redundancy("--predictions", tmp_path / "counted.csv", "--graph", graph)
    assert found["caveats"].pop(0) == "These columns of counted.csv are passed over: model."
    assert found == redundancy("--predictions", write_predictions(tmp_path), "--graph", graph)


def test_numbered_names_find_their_classes(redundancy, graph, tmp_path):
    numbered = {name: f"{number:03}.{name.title()}" for number, name in enumerate(COUNTS, start=14)}
    (counts := tmp_path / "counts.csv").write_text(
        "name,count\n" + "".join(f"{numbered[a]},{b}\n" for a, b in COUNTS.items())
    )
    predictions = write_predictions(tmp_path, [(numbered[a], numbered[b]) for a, b in ROWS])
    found = redundancy("--predictions", predictions, "--graph", graph, "--counts", counts)
    assert found == redundancy(write_model(tmp_path).path, "--graph", graph)


def test_classes_without_test_images_are_told(redundancy, graph, tmp_path):
    rows = [("ant", "bee"), ("ant", "cat"), ("ant", "dog"), ("bee", "ant"), ("cat", "cat")]
    found = redundancy("--predictions", write_predictions(tmp_path, rows), "--graph", graph, "--k", 1)
    assert (found["known"], found["edges"], found["chance"]) == (2, 3, pytest.approx(100 / 3))
    for part in ("left out: elk, fox", "do not count: dog", "For 1 class, the last of the top-1 confusions ties"):
        assert part in " ".join(found["caveats"])


def test_correlation_is_pearsons_and_unrelated_mistakes_meet_chance():
    generator, classes = np.random.default_rng(0), 600
    similarity = generator.random((classes, classes), np.float32)
    unrelated = generator.integers(0, 1000, (classes, classes))
    found = measure(similarity, unrelated, 30, {})
    assert found.overall.percent == pytest.approx(found.chance, abs=0.5)

    confusion, head = unrelated + (500 * similarity).astype(int), np.arange(classes) < 100
    found = measure(similarity, confusion, 2, {"many": head, "few": np.zeros(classes, bool)})
    shares, others = confusion / confusion.sum(axis=1, keepdims=True), ~np.eye(classes, dtype=bool)
    for part, pairs in ((found.overall, others), (found.groups["many"], others & head[:, None])):
        assert part.correlation == pytest.approx(np.corrcoef(similarity[pairs], shares[pairs])[0, 1])
    assert found.groups["few"] is None


def test_a_run_uses_its_own_graph_and_says_what_it_is(redundancy, tmp_path):
    run = write_model(tmp_path, variant="skcl", done=3, changes={"neighbours": 1}, fields=WITH_GRAPH)
    write_graph(run.graph_file, UNTIED)
    found = redundancy(tmp_path)
    assert (found["k"], found["known"]) == (1, 3)
    assert "unfinished" in found["caveats"][0]
    assert "trained with a graph" in found["caveats"][1]


def test_a_baseline_on_cifar_uses_the_shipped_graph(redundancy, tmp_path):
    run = write_run(tmp_path, counts=dict.fromkeys(shipped_graph("cifar100").class_names, 50), family="cifar100")
    found = redundancy(run.path)
    assert (found["edges"], round(found["chance"], 1)) == (200, 2.0)


def test_the_plot_and_tables_keep_names_as_text(skcl, tmp_path):
    names = [r"a_$\b$", "=1+1", "<script>", "[red]x"]
    graph = write_graph(tmp_path / "graph.json", dict(zip(names, (0, 10, 80, 100), strict=True)))
    predictions = write_predictions(tmp_path, [(names[0], names[1]), *((name, name) for name in names)])
    outcome = skcl("redundancy", "--predictions", predictions, "--graph", graph, "--k", 1, "--out", tmp_path / "out")
    assert all(name in outcome.out for name in names)
    assert "errors (1 of 1) fall on an edge, against 33.3% by chance. The overlap is 25.0%" in outcome.out
    assert (tmp_path / "out/redundancy.png").read_bytes()[1:4] == b"PNG"
    assert "\n'=1+1," in (tmp_path / "out/unknown-edges.csv").read_text()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("ant", "bee"), ("wasp", "bee")], "the graph lacks: wasp"),
        ([(0, 1), (1, 1)], "never by position"),
        ([("ant", "bee"), ("bee", "")], "line 3: the prediction is empty"),
        ([], "names 0 classes"),
    ],
)
def test_bad_predictions(skcl, graph, tmp_path, rows, message):
    outcome = skcl("redundancy", "--predictions", write_predictions(tmp_path, rows), "--graph", graph)
    assert outcome.status == 2
    assert message in outcome.err


def test_mistakes_in_the_command(skcl, graph, tmp_path):
    run, predictions = write_model(tmp_path), write_predictions(tmp_path)
    unfit = write_run(tmp_path, seed=1, predictions=([0, 1], [0, 6]))
    (counts := tmp_path / "counts.csv").write_text("name,count\nant,5\n")
    (nameless := tmp_path / "nameless.csv").write_text("name,count\n,5\n,7\n")
    for arguments, message in (
        ([], "Give one of the two"),
        ([run.path], "add --graph"),
        ([tmp_path], "holds 2 runs"),
        ([predictions], "use --predictions"),
        ([unfit.path, "--graph", graph], "is damaged"),
        ([run.path, "--graph", graph, "--k", 0], "1 or more"),
        (["--predictions", predictions], "needs --graph"),
        (["--predictions", predictions, "--graph", graph, "--counts", counts], "no count for: bee"),
        (["--predictions", predictions, "--graph", graph, "--counts", nameless], "line 2: the name is empty"),
    ):
        outcome = skcl("redundancy", *arguments)
        assert outcome.status == 2
        assert message in outcome.err
