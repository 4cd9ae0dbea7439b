import pytest

from skcl.comparison.score_table import read_score_table
from skcl.errors import UserError

HEADER = "variant,dataset,epochs,seed,last10,few\n"


def read(tmp_path, text):
    (tmp_path / "scores.csv").write_text(text, encoding="utf-8")
    return read_score_table(tmp_path / "scores.csv", "scores.csv").arms


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "bcl,cifar10-lt,300,0,83.27,\nbcl,cifar10-lt,300,1,83.5,\n",
        "My runs\n\nSeed;Variant;Data set;Epochs;Last-10;Few\n"
        "0;BCL;CIFAR-10-LT;300;83,27;—\n;;\n1;bcl;cifar10-lt;300;83,5\n",
        HEADER + 'bcl,cifar10-lt,300.0,0.0,83.27 %,NaN\nbcl,cifar10-lt,300,1,"83,50",N/A\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    [arm] = read(tmp_path, text)
    assert (str(arm), arm.context.dataset) == ("bcl@300", "cifar10-lt")
    assert (arm.by_seed("last10"), arm.by_seed("few")) == ({0: 83.27, 1: 83.5}, {})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("bcl,d,300,0,50.1±0.2,", "line 2: last10 is '50.1±0.2'"),
        ("bcl,d,300,0,5010,", "from 0 to 100"),
        ("bcl,d,300,mean,50,", "line 2: seed is 'mean'"),
        ("bcl,d,1.000,0,50,", "epochs is '1.000'"),
        (",d,300,0,50,", "the variant is empty"),
        ("bcl,d,300,0,50,\nbcl,d,300,0,51,", "line 3: seed 0 of bcl@300 has other figures at .*line 2"),
        ("bcl,d,300,0,0.51,0.3", "fractions"),
        ("", "holds no accuracy"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, HEADER + rows)


def test_a_users_names_may_vary_in_case_and_accent_form_but_not_in_separators(tmp_path):
    rows = "Mix_1_10,Bérbères,9,0,50\nmix_1_10,be\u0301rbe\u0300res,9,1,50\nmix_11_0,BÉRBÈRES,9,0,50"
    found = [(arm.name, arm.context.dataset, len(arm.runs)) for arm in read(tmp_path, HEADER + rows)]
    assert found == [("Mix_1_10", "Bérbères", 2), ("mix_11_0", "Bérbères", 1)]


def test_repeated_and_empty_rows_are_listed(tmp_path):
    [arm] = read(tmp_path, HEADER + "bcl,d,300,0,50,\nbcl,d,300,0,50,\nbcl,d,300,1,,")
    assert list(arm.runs) == [0]
    assert [(seed, problem.state) for seed, problem in arm.left_out] == [(0, "duplicate"), (1, "missing")]
