"""The `skcl` command: argument parsing and printing only."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from skcl import __version__
from skcl.errors import RunFailed, UserError, unknown

# Each command is the function `run` of the module `skcl.cli.<name>`, imported only when it is used.
COMMANDS = {
    "demo": "Train BCL and SKCL on embedded digits, and compare them",
    "inspect": "Show what would be trained on, and the time and memory to expect",
    "fit": "Make a model from a folder of photographs, and say how good it is",
    "train": "Train on the native engine",
    "variants": "List the variants, and what each changes",
    "official": "Train on the patched ConCutMix code (what run_official.sh calls)",
    "sweep": "Run a whole study, on this machine or on Slurm",
    "tune": "Tune each method with as many trials, and test the winners",
    "rescore": "Apply a post-hoc method to finished runs, with no training",
    "describe": "Draft a description of each class with a local language model",
    "graph": "Build a language graph from class descriptions",
    "compare": "Say whether two variants differ beyond seed noise",
    "report": "Write a page of findings, tables and figures",
    "redundancy": "Measure how much of a graph a model already knows",
    "probe": "Say whether a language graph would help on your images",
    "predict": "Classify images with a trained run",
    "evaluate": "Score a model on new labelled images, and show its mistakes",
    "export": "Write a run's model as safetensors, to take away",
}


def let_idle_threads_sleep() -> None:
    """Call it before torch loads. Threads that spin while they wait make a step many times slower on shared cores."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def main(arguments: Sequence[str] | None = None) -> None:
    """A user's mistake gives one message and exit status 2; a run that fails gives status 1."""
    let_idle_threads_sleep()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _dispatch(list(sys.argv[1:] if arguments is None else arguments))
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (UserError, RunFailed, OSError) as error:
        print(f"error: {error.for_command_line if isinstance(error, UserError) else error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, RunFailed) else 2)
    except KeyboardInterrupt:
        print("\nStopped. Run the same command again to go on.", file=sys.stderr)
        sys.exit(130)


def _dispatch(arguments: list[str]) -> None:
    if not arguments or arguments[0] in ("-h", "--help"):
        rows = "\n".join(f"  {name:<11} {purpose}" for name, purpose in COMMANDS.items())
        print(f"usage: skcl COMMAND [options]\n\n{rows}\n\n`skcl COMMAND --help` gives a command's options.")
    elif arguments[0] == "--version":
        print(f"skcl {__version__}")
    elif arguments[0] in COMMANDS:
        import tyro

        command = import_module(f"skcl.cli.{arguments[0]}").run
        tyro.cli(command, args=arguments[1:], prog=f"skcl {arguments[0]}", config=(tyro.conf.OmitArgPrefixes,))
    else:
        raise unknown("command", arguments[0], COMMANDS)
