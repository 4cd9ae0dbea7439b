"""What gpu_check.sh needs on a machine that has torch, torchvision and NumPy, and no network.

python benchmarks/gpu_pack.py --data FOLDER
"""

import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from importlib.metadata import version
from pathlib import Path

from gpu_unpack import PACK_FORMAT
from image_files import image_files
from timing import run_main

from skcl.data.loading import load_dataset
from skcl.data.spec import DataSpec
from skcl.errors import UserError
from skcl.patchset.git import git

ROOT = Path(__file__).resolve().parents[1]
MIB = 2**20
WITH_REQUIREMENTS = ("tyro", "rich", "pydantic")
# Without their requirements: writing TensorBoard's files takes only these, and its server's are large.
ALONE = ("tensorboard", "protobuf", "absl-py", "packaging", "safetensors")


def download_wheels(folder, python, machine):
    """In the versions that are installed here."""
    platforms = [f"--platform=manylinux{glibc}_{machine}" for glibc in ("2014", "_2_17", "_2_28")]
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--only-binary=:all:"]
    command += [f"--python-version={python}", *platforms, f"--dest={folder}"]
    for options, names in (([], WITH_REQUIREMENTS), (["--no-deps"], ALONE)):
        if subprocess.run([*command, *options, *(f"{name}=={version(name)}" for name in names)]).returncode:
            raise UserError(f"pip could not get the wheels for Python {python} on {machine}; its reason is above.")


def project_bytes():
    """Of the files that git tracks or would track. That leaves out upstream/, which is not ours to pass on."""
    names = git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    return sum((ROOT / name).stat().st_size for name in names if (ROOT / name).is_file())


def main(
    data: str = "cifar100-lt",
    out: Path = ROOT / "gpu-pack",
    python: str = "3.12",
    machine: str = "x86_64",
    limit: float = 64,
):
    """Pack the missing libraries and the images.

    Args:
        data: A download, or a folder of images.
        out: An earlier pack there is replaced.
        python: The other machine's version.
        machine: Its processor, as `uname -m` names it.
        limit: The most MiB that the pack and the project may take together.
    """
    if out.exists() and not (out / "pack.json").exists():
        raise UserError(f"{out} exists and is not a pack. Choose another --out.")
    dataset = load_dataset(DataSpec(data))
    with tempfile.TemporaryDirectory() as scratch:
        (pack := Path(scratch, "pack")).mkdir()
        download_wheels(pack, python, machine)
        wheels = sorted(wheel.name for wheel in pack.iterdir())
        with zipfile.ZipFile(pack / "images.zip", "w") as archive:
            for name, content in image_files(dataset.splits, dataset.class_names):
                archive.writestr(name, content)
        manifest = {"format": PACK_FORMAT, "python": python, "machine": machine, "data": dataset.name, "wheels": wheels}
        (pack / "pack.json").write_text(json.dumps(manifest, indent=1))
        (pack / ".gitignore").write_text("*\n")
        sizes = {
            f"{len(wheels)} wheels": sum((pack / wheel).stat().st_size for wheel in wheels),
            "the images": (pack / "images.zip").stat().st_size,
            "the project": project_bytes(),
        }
        parts = ", ".join(f"{name} {size / MIB:.1f}" for name, size in sizes.items())
        if (total := sum(sizes.values()) / MIB) > limit:
            raise UserError(f"That is {total:.1f} MiB ({parts}), over the limit of {limit:g}. Raise --limit.")
        if out.exists():
            shutil.rmtree(out)
        shutil.move(pack, out)
    print(f"{out}: {total:.1f} MiB in all ({parts}).")
    print("Copy it with the project, and run there: bash benchmarks/gpu_check.sh --minutes 10")


if __name__ == "__main__":
    run_main(main)
