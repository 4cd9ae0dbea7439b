"""`skcl describe`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from tyro.conf import FlagCreatePairsOff, arg

from skcl.cli.console import say
from skcl.cli.data_options import ClassOptions
from skcl.data.class_names import codes_among
from skcl.data.layout import find_layout
from skcl.describe.descriptions_file import is_untouched_draft, open_sheet, record_draft, save_sheet
from skcl.describe.drafting import DEFAULT_MODEL, DEFAULT_PROMPT, load_drafter, prompt_for
from skcl.errors import listing
from skcl.output.text import printable


def run(
    folder: Annotated[Path, arg(metavar="FOLDER")],
    /,
    options: Annotated[ClassOptions, arg(name="")],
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
    layout = find_layout(options.spec(folder))
    sheet = open_sheet(out, layout.class_names, superclasses, layout.superclasses)
    open_rows = [row for row in sheet.wanted if not row["description"] or (redraft and is_untouched_draft(row))]
    notes = list(layout.notes)
    coded = codes_among([row["name"] for row in sheet.wanted])
    if codes := [row["name"] for row in (sheet.wanted if print_prompts else open_rows) if row["name"] in coded]:
        notes.append(
            f"Warning: These names are codes, so a model can only invent their descriptions: {listing(codes)}. "
            "Give their meanings with --class-names FILE, here and in training."
        )
    # Apart from the prompts, which may be piped to another program.
    for note in notes:
        print(printable(note), file=sys.stderr, flush=True)
    if print_prompts:
        for row in sheet.wanted:
            say(printable(prompt_for(prompt, row["name"])))
        return
    prompts = [prompt_for(prompt, row["name"]) for row in open_rows]
    if open_rows:
        say(f"Loading {model}, which is downloaded the first time.")
        draft = load_drafter(model)
        for number, (row, question) in enumerate(zip(open_rows, prompts, strict=True), start=1):
            record_draft(row, draft(question), model, question)
            # After every draft, so that an interrupted command loses none.
            save_sheet(sheet, out)
            say(printable(f"{number}/{len(open_rows)} {row['name']}: {row['description']}"))
    elif sheet.has_new_superclasses:
        save_sheet(sheet, out)
    say(f"{out}: {len(open_rows)} descriptions drafted by the model, and {len(sheet.wanted) - len(open_rows)} kept.")
    if empty := [row["name"] for row in open_rows if not row["description"]]:
        say(printable(f"The model gave no text for: {listing(empty)}. Write those yourself."))
    say(f"Read and correct them before any training. Next: skcl graph {shlex.quote(str(out))} --out graph.json")
