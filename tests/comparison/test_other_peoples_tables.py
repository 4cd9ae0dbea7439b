"""A table means what was read, or is refused."""

import csv
import io
import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skcl.comparison.difference import compare as compare_arms
from skcl.comparison.lookup import find_pair
from skcl.comparison.score_table import read_score_table
from skcl.errors import UserError
from tests.support.comparing import caveat_text

EXPORT = """\
"Name","State","Runtime","config.seed","config.lr","train/acc","val/loss","val/acc"
"bcl","finished","900","0","0.1","99","1.9","50.0"
"bcl","finished","900","1","0.1","99","1.9","51.0"
"bcl","finished","900","2","0.1","99","1.9","50.5"
"skcl","finished","900","0","0.1","99","1.9","51.3"
"skcl","finished","900","1","0.1","99","1.9","52.6"
"skcl","crashed","40","2","0.1","40","3.1","32.6"
"skcl","failed","1","","","","",""
"""


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "scores.csv").write_text(text, encoding="utf-8")
        return "skcl@9", "bcl@9", tmp_path / "scores.csv"

    return write


def test_fractions_among_percentages_are_refused_until_the_unit_is_given(table, refusal, compare):
    asked = table("variant,epochs,seed,last10\nbcl,9,0,0.5026\nskcl,9,0,51.0\n")
    assert "fractions, at line 2 (last10 0.5026), with percentages, at line 3" in refusal(*asked)
    assert compare(*asked, "--unit", "fraction")["difference"] == pytest.approx(0.74)
    assert compare(*asked, "--unit", "percent")["b"]["mean"] == 0.5026
    assert compare(*table("variant,epochs,seed,few\nbcl,9,0,0.5%\nskcl,9,0,51\n"))["b"]["mean"] == 0.5


@pytest.mark.parametrize(
    ("column", "mine", "theirs", "named"),
    [
        ("data", "birds", "cars", "data differs (birds and cars)"),
        ("imbalance", "10", "0.01", "imbalance differs (10 and 100)"),
        ("batch_size", "64", "128.0", "batch_size differs (64 and 128)"),
        ("config.lr", "1e-1", "0.05", "learning_rate differs (0.1 and 0.05)"),
        ("Arch", "ResNet50", "resnet32", "backbone differs (resnet50 and resnet32)"),
    ],
)
def test_a_column_on_the_budget_is_used(table, compare, column, mine, theirs, named):
    found = compare(*table(f"variant,epochs,seed,best,{column},gpu\nskcl,9,0,51,{mine},a\nbcl,9,0,50,{theirs},b\n"))
    assert found["equal_budget"] is False
    assert named in caveat_text(found, "budget_differs")
    assert found["caveats"][-1] == "These columns of scores.csv are passed over: gpu."


def test_rows_of_unlike_budgets_are_never_pooled(table, refusal, compare):
    *_, path = table(
        "variant,epochs,seed,best,imbalance\nskcl,9,0,51,100\nskcl,9,1,61,10\nbcl,9,0,50,100\nbcl,9,1,9,100"
    )
    assert "skcl+imbalance=100@9" in refusal("skcl@9", "bcl@9", path)
    assert compare("skcl+imbalance=100@9", "bcl@9", path)["difference"] == 1


@pytest.mark.parametrize(
    ("columns", "mine", "theirs", "equal"),
    [("gpu", "a", "a", None), ("dataset,recipe", "d,r", "d,r", True), ("dataset,recipe,bs", "d,r,64", "d,r,", None)],
)
def test_a_budget_that_the_file_cannot_show_is_unknown(table, compare, columns, mine, theirs, equal):
    found = compare(*table(f"variant,epochs,seed,last10,{columns}\nskcl,9,0,51,{mine}\nbcl,9,0,50,{theirs}\n"))
    assert found["equal_budget"] is equal
    assert any("budgets are equal is unknown" in caveat for caveat in found["caveats"]) is (equal is None)


def test_a_trackers_export_is_read_with_the_options_that_its_refusal_shows(table, refusal, compare, skcl, undrawn):
    *_, path = table(EXPORT)
    options = shlex.split(re.search("--column .*", refusal("skcl", "bcl", path))[0])
    assert options == ["--column", "variant=Name", "--column", "last10=val/acc"]
    found = compare("skcl", "bcl", path, *options)
    assert (found["n"], found["difference"], found["equal_budget"]) == (2, pytest.approx(1.45), None)
    printed = skcl("report", path, "--out", path.with_name("report"), *options).out
    for text in (" ".join(found["caveats"]), printed + path.with_name("report").joinpath("report.md").read_text()):
        for words in ("Its state is 'crashed'", "Its state is 'failed'", "passed over: Runtime, train/acc, val/loss"):
            assert words in text
    assert compare("skcl@300", "bcl@300", path, *options)["a"]["epochs"] is None


def test_runs_without_seeds_are_compared_unpaired(table, refusal, compare):
    asked = table("variant,epochs,best\nskcl,9,51\nskcl,9,53\nbcl,9,50\nbcl,9,50\n")
    assert "--unpaired" in refusal(*asked)
    assert compare(*asked, "--unpaired")["difference"] == 2


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("epoch", "{epoch}"),
        ("Step", "{epoch}00"),
        ("_step", "{epoch}"),
        ("global_step", "{epoch}00"),
        ("iteration", "{epoch}00"),
        ("run,epoch", "{variant}-1,{epoch}"),
        ("seed,epoch", "0,{epoch}"),
    ],
)
def test_the_rows_of_a_log_are_never_counted_as_runs(table, refusal, heading, row):
    rows = [
        f"{variant},9,{row.format(variant=variant, epoch=epoch)},{start + epoch / 10}\n"
        for variant, start in (("bcl", 50), ("skcl", 53))
        for epoch in range(1, 51)
    ]
    assert "one row for each run" in refusal(*table(f"variant,epochs,{heading},top1\n{''.join(rows)}"), "--unpaired")


def test_a_state_column_that_means_something_else(table, refusal, compare):
    asked = table("variant,epochs,seed,best,status\nskcl,9,0,51,published\nbcl,9,0,50,published\n")
    assert "says published" in refusal(*asked)
    assert compare(*asked, "--column", "state=")["difference"] == 1


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("last10", "OURS=THEIRS"),
        ("val/acc=last10", "skcl's name first"),
        ("last10=val/ac", "no column named val/ac. It has: Name"),
        ("last10=val/loss", "an error or a loss"),
    ],
)
def test_mistakes_in_column(table, refusal, option, message):
    assert message in refusal(*table(EXPORT), "--column", "variant=Name", "--column", option)


@st.composite
def saved_tables(draw):
    """A table as someone might have saved it, the true difference, and whether a refusal would be fair."""
    seeds = draw(st.integers(1, 3))
    hundredths = draw(st.lists(st.integers(101, 10_000), min_size=2 * seeds, max_size=2 * seeds))
    forms = {
        "plain": lambda x: f"{x / 100}",
        "comma": lambda x: f"{x / 100}".replace(".", ","),
        "sign": lambda x: f"{x / 100} %",
        "exponent": lambda x: f"{x / 100:.4E}",
        "fraction": lambda x: f"{x / 10_000}",
    }
    used = draw(st.lists(st.sampled_from(list(forms)), min_size=2 * seeds, max_size=2 * seeds))
    case = st.sampled_from([str.lower, str.upper, str.title])
    epochs = st.sampled_from(["300", "300.0", "3.00E+02"])
    rows = [
        [draw(case)("skcl" if i < seeds else "bcl"), draw(epochs), i % seeds, forms[form](x), draw(case)("finished"), 7]
        for i, (x, form) in enumerate(zip(hundredths, used, strict=True))
    ]
    header = [draw(case)(name) for name in ("variant", "epochs", "seed", "last-10", "state", "notes")]
    rows += draw(st.lists(st.sampled_from([[""] * 6, header, ["skcl", 12, 0, 0.3, "crashed", 7]]), max_size=2))
    order, text = draw(st.permutations(range(6))), io.StringIO()
    separator, quoting = draw(st.sampled_from(",;\t|")), draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer = csv.writer(
        text, delimiter=separator, quoting=quoting, lineterminator=draw(st.sampled_from(["\n", "\r\n"]))
    )
    writer.writerows([row[i] for i in order] for row in [header, *draw(st.permutations(rows))])
    body = text.getvalue().replace(f'"{separator}', '"' + draw(st.sampled_from(["", " "])) + separator)
    above = draw(st.sampled_from(["", "\ufeff", "Accuracy by method, seed and name\n\n"]))
    return above + body, (sum(hundredths[:seeds]) - sum(hundredths[seeds:])) / 100 / seeds, "fraction" in used


@given(saved_tables())
@settings(max_examples=150, derandomize=True, database=None, deadline=None)
def test_any_saved_table_gives_the_clean_ones_answer_or_a_fair_refusal(tmp_path_factory, saved):
    text, difference, doubtful = saved
    path = tmp_path_factory.getbasetemp() / "generated.csv"
    path.write_bytes(text.encode())
    try:
        found = compare_arms(*find_pair(read_score_table(path, "mine"), "skcl@300", "bcl@300", {}))
    except UserError as error:
        assert doubtful and "--unit" in str(error)
    else:
        assert found.estimate.mean == pytest.approx(difference, abs=1e-9)
