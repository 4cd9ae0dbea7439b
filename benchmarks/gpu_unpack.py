"""Open a pack with the standard library alone, and print where its images are: python gpu_unpack.py PACK FOLDER"""

import json
import platform
import sys
import zipfile
from pathlib import Path

PACK_FORMAT = 1


def unpack(pack, folder):
    manifest = json.loads((pack / "pack.json").read_bytes())
    if manifest["format"] > PACK_FORMAT:
        raise ValueError(f"it is in pack format {manifest['format']}, from a newer skcl")
    python, machine = ".".join(platform.python_version_tuple()[:2]), platform.machine()
    if (manifest["python"], manifest["machine"]) != (python, machine):
        raise ValueError(f"it is for Python {manifest['python']} on {manifest['machine']}")
    for archive, target in [*((wheel, "libraries") for wheel in manifest["wheels"]), ("images.zip", "images")]:
        with zipfile.ZipFile(pack / archive) as opened:
            opened.extractall(folder / target / (manifest["data"] if target == "images" else ""))
    return folder / "images" / manifest["data"]


if __name__ == "__main__":
    try:
        print(unpack(*map(Path, sys.argv[1:])))
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        options = f"--python {sys.version_info[0]}.{sys.version_info[1]} --machine {platform.machine()}"
        print(
            f"error: Cannot use {sys.argv[1]}: {error}. Make it again: benchmarks/gpu_pack.py {options}",
            file=sys.stderr,
        )
        sys.exit(2)
