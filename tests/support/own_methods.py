"""A user's method, written to `mine.py` in the current folder."""

import textwrap
from pathlib import Path

HEAD = "import random, numpy as np, skcl, torch\nfrom torch.nn.functional import cross_entropy\n"
LOSS = """
    def loss(self, outputs, batch):
        return cross_entropy(outputs.logits, batch.labels)
"""


def mine(body, base="skcl.Method", head=""):
    members = textwrap.indent(textwrap.dedent(LOSS) + textwrap.dedent(body), "    ")
    Path("mine.py").write_text(f"{HEAD}{head}\nclass Mine({base}):{members}")
    return "mine.py:Mine"


def marked_line():
    (number,) = (n for n, line in enumerate(Path("mine.py").read_text().splitlines(), 1) if line.endswith("# here"))
    return f"mine.py:{number}"
