import csv
import io
import json

import pytest
from markdown_it import MarkdownIt

from skcl.errors import UserError
from skcl.output.folder import write_outputs
from skcl.output.table import Table, as_csv, as_latex, as_markdown
from skcl.output.text import for_latex, printable

NAMES = ["<script>", "=1+1", "a_$b$", "a|b", "*x* _y_ `z`", "[a](b)", "a\\", "R&amp;D", "~~gone~~", "érable"]


def name_table(names):
    return Table("t", "Names", "", {"Name": "text", "Gain": "gain"}, [[name, -0.5] for name in names])


def test_markdown_renders_names_as_text():
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(as_markdown(name_table(NAMES)))
    cells = [tokens[index + 1].children for index, token in enumerate(tokens) if token.type == "td_open"]
    assert [[(part.type, part.content) for part in cell] for cell in cells[::2]] == [[("text", name)] for name in NAMES]


def test_csv_has_no_formula_and_bare_numbers():
    rows = list(csv.reader(io.StringIO(as_csv(name_table(["=1+1", "@a", "+b", "-c", " =d", 'a,"b'])))))
    assert [row[0] for row in rows[1:]] == ["'=1+1", "'@a", "'+b", "'-c", "' =d", 'a,"b']
    assert rows[1][1] == "-0.50"


def test_csv_gives_each_number_a_cell():
    table = Table("t", "", "", {"Top-1": "spread", "CI": "interval"}, [[(50.851, 0.8), (-1, 2)], [(3, None), None]])
    assert as_csv(table) == "Top-1,Top-1 SD,CI low,CI high\n50.85,0.80,-1.00,2.00\n3.00,,,\n"


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("a_$b$", r"a\_\$b\$"),
        ("<script>", r"\textless{}script\textgreater{}"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("50% & #1", r"50\% \& \#1"),
        ("[2]--a", "{[}2{]}-{}-a"),
    ],
)
def test_latex_escapes(text, escaped):
    assert for_latex(text) == escaped
    assert f"\n{escaped} & $-$0.50 \\\\\n" in as_latex(name_table([text]))


def test_a_long_latex_table_can_break_across_pages():
    assert r"\begin{longtable}" in as_latex(name_table(["a"] * 60))
    assert r"\begin{longtable}" not in as_latex(name_table(["a"] * 6))


def test_control_characters_are_shown_and_not_obeyed():
    assert printable("é\x1b[2J\nb") == r"é\x1b[2J\nb"


def test_only_the_commands_own_files_are_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_outputs(tmp_path, "report", {"a.md": b"1", "tables/b.md": b"1"})
    write_outputs(tmp_path, "report", {"a.md": b"2"})
    with pytest.raises(UserError, match=r"notes\.txt, which `skcl report` did not write"):
        write_outputs(tmp_path, "report", {"a.md": b"3", "notes.txt": b"3"})
    with pytest.raises(UserError, match="is an input"):
        write_outputs(tmp_path, "report", {"c.md": b"4"}, inputs=[tmp_path / "a.md"])
    with pytest.raises(UserError, match="takes a folder"):
        write_outputs(tmp_path / "notes.txt", "report", {})
    found = {path.name: path.read_text() for path in tmp_path.rglob("[!.]*.*")}
    assert found == {"a.md": "2", "notes.txt": "mine"}


def test_a_manifest_reaches_nothing_outside_its_folder(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/.skcl-report.json").write_text(json.dumps({"format": 1, "files": ["../thesis.tex"]}))
    write_outputs(tmp_path / "out", "report", {"a.md": b""})
    assert (tmp_path / "thesis.tex").read_text() == "mine"
