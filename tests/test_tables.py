import pytest

from skcl.errors import UserError
from skcl.tables import read_rows, whole_number

ROWS = [{"name": "érable", "top_k": "a, b", "note": ""}, {"name": "oak", "top_k": "2", "note": ""}]


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_rows(path, ("name", "top_k"), ("note",)))


@pytest.mark.parametrize(
    "text",
    [
        'name,top_k\nérable,"a, b"\noak,2\n',
        '\ufeffname,top_k\r\nérable,"a, b"\r\noak,2',
        'name,top_k\rérable,"a, b"\roak,2\r',
        "Top-K;other;NAME\na, b;x;érable\n2;y;oak\n",
        "name\ttopk\n érable \ta, b\t\noak\t2\n",
        "sep=;\nMy trees\n\nname;top k;note\n;;\nérable;a, b\n\noak;2;\n",
        '"name" ,"top_k" ,note\n"érable" ,"a, b"  ,"" \noak,"2" \n',
        'name, top_k\nérable, "a, b"\nName,Top_k\noak, 2\n',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    assert [cells for _, cells in read(tmp_path, text)] == ROWS


def test_quotes_within_a_cell_keep_their_spaces(tmp_path):
    [(_, cells)] = read(tmp_path, 'name,top_k\n"say ""oak"" , twice" ,1\n')
    assert cells["name"] == 'say "oak" , twice'


def test_line_numbers_are_the_files(tmp_path):
    assert [line for line, _ in read(tmp_path, 'Title\nname,top_k\n\na,"two\nlines"\nb,1\n')] == [4, 6]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column named name, top_k"),
        ("name,size\n", "no column named top_k"),
        ("name,top_k,Name\n", "'name' twice"),
        ("name,top_k\na,1\nb,1,5\n", "line 3: more cells"),
        ('name,top_k\na,"open\nb,1\n', "line 2: .*double quotes"),
        ("name,top_k\né,1\n".encode("cp1252"), "CSV UTF-8"),
        ("name,top_k\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"Cannot read .*absent\.csv"):
        list(read_rows(tmp_path / "absent.csv", ("name",)))


@pytest.mark.parametrize(
    "text",
    [
        "300",
        "300.0",
        "300,00",
        "+300",
        "0300",
        "3.000E+02",
        "3,00E+02",
        "3e2",
        "3.000000000000000000e+02",
        "300.000000",
    ],
)
def test_whole_numbers(text):
    assert whole_number(text, "epochs", "here") == 300


@pytest.mark.parametrize("text", ["", "-1", "2.5", "1.000", "1,000", "many", "1.55E+01", "1e999999999", "1e-2"])
def test_a_doubtful_whole_number_is_not_guessed(text):
    with pytest.raises(UserError, match="here: epochs is"):
        whole_number(text, "epochs", "here")


def test_an_error_that_quotes_escape_codes_stays_text(tmp_path):
    with pytest.raises(UserError) as refusal:
        whole_number("many", "\x1b[2J\x9bepochs", "here")
    assert r"\x1b[2J\x9bepochs" in refusal.value.for_command_line and str(refusal.value).isprintable()
