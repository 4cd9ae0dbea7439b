"""`skcl describe`."""

import shlex
from pathlib import Path
from typing import Annotated

from tyro.conf import FlagCreatePairsOff, arg

from skcl.analysis.output.text import printable
from skcl.cli.console import say
from skcl.data.layout import find_layout
from skcl.data.spec import DataSpec
from skcl.describe.descriptions_file import is_untouched_draft, open_sheet, record_draft, save_sheet
from skcl.describe.drafting import DEFAULT_MODEL, DEFAULT_PROMPT, load_drafter, prompt_for
from skcl.errors import listing


def run(
    folder: Annotated[Path, arg(metavar="FOLDER")],
    /,
    out: Annotated[Path, arg(metavar="FILE")] = Path("descriptions.csv"),
    superclasses: Annotated[Path | None, arg(metavar="FILE")] = None,
    model: Annotated[str, arg(metavar="MODEL")] = DEFAULT_MODEL,
    prompt: Annotated[str, arg(metavar="TEXT")] = DEFAULT_PROMPT,
    redraft: FlagCreatePairsOff[bool] = False,
    print_prompts: FlagCreatePairsOff[bool] = False,
) -> None:
    """Draft a description of each class with a local language model. Descriptions that exist are kept.

    Args:
        folder: An image folder. Only the names of its classes are used.
        out: The descriptions file to write or complete.
        superclasses: A CSV file with the columns name and superclass.
        model: An instruction-tuned model on Hugging Face, or a local folder.
        prompt: What the model is asked; {name} stands for the class.
        redraft: Also replace earlier drafts, except those that you have edited.
        print_prompts: Only print the prompts, one a line, for use with any other model.
    """
    sheet = open_sheet(out, find_layout(DataSpec(str(folder))).class_names, superclasses)
    if print_prompts:
        for row in sheet.wanted:
            say(printable(prompt_for(prompt, row["name"])))
        return
    open_rows = [row for row in sheet.wanted if not row["description"] or (redraft and is_untouched_draft(row))]
    prompts = [prompt_for(prompt, row["name"]) for row in open_rows]
    if open_rows:
        say(f"Loading {model}, which is downloaded the first time.")
        draft = load_drafter(model)
        for number, (row, question) in enumerate(zip(open_rows, prompts, strict=True), start=1):
            record_draft(row, draft(question), model, question)
            # After every draft, so that an interrupted command loses none.
            save_sheet(sheet, out)
            say(printable(f"{number}/{len(open_rows)} {row['name']}: {row['description']}"))
    elif superclasses:
        save_sheet(sheet, out)
    say(f"{out}: {len(open_rows)} descriptions drafted by the model, and {len(sheet.wanted) - len(open_rows)} kept.")
    if empty := [row["name"] for row in open_rows if not row["description"]]:
        say(printable(f"The model gave no text for: {listing(empty)}. Write those yourself."))
    say(f"Read and correct them before any training. Next: skcl graph {shlex.quote(str(out))} --out graph.json")
