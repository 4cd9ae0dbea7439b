from pathlib import Path

ROOT = Path(__file__).parents[2]
UPSTREAM = ROOT / "upstream"
