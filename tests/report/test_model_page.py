import base64
import io
import os
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from skcl import Scores, UserError
from skcl.comparison.evaluation import EvaluationResult
from skcl.report.model_findings import rare_classes
from skcl.report.model_page import MOST_MISTAKES, MOST_SUSPECTS, check_page_folder, model_page

NAMES = ["<script>document.title='x'</script>", '"><img src=x onerror=alert(1)>', "{{ 7 * 7 }} " + "long" * 30, "none"]
COLOURS = np.array([[220, 30, 30], [30, 220, 30], [30, 30, 220]], np.uint8)


@pytest.fixture
def case(tmp_path):
    """Each image has its true class's colour. Image 1 is blue with the red label, and two green ones are hard."""
    labels = np.repeat([0, 1, 2], [12, 4, 3])
    truth = labels.copy()
    truth[1] = 2
    logits = 6.0 * np.eye(4)[truth]
    logits[[12, 13], 0] = 7
    paths = [tmp_path / f"<i>{index}&.jpg" for index in range(len(labels))]
    tags = Image.Exif()
    tags[0x0112], tags[0x013B] = 6, "private"
    for path, label in zip(paths, truth, strict=True):
        Image.new("RGB", (600, 300), tuple(COLOURS[label])).save(path, exif=tags, comment="private")
    return Scores(logits, labels, class_names=NAMES, class_counts=[120, 4, 3, 1]), paths


def pictures(html):
    return [base64.b64decode(text) for text in re.findall(r"base64,([^\"]+)", html)]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_in_a_browser(case, tmp_path):
    from playwright.sync_api import sync_playwright

    (file := tmp_path / "page.html").write_bytes(model_page(*case, [1, 12, 13], subject=NAMES[0], notes=NAMES[:2]))
    for path in case[1]:
        path.unlink()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
        assert page.title() == "How good is the model?" and page.locator("script, i, [onerror]").count() == 0
        # (11/12 + 2/4 + 3/3) / 3, and the two rare classes.
        assert "81%" in page.inner_text(".answer") and "75%" in page.inner_text(".finding")
        assert page.locator("#confusions tbody tr").first.inner_text().split("\t")[2].strip() == "2 of 4"
        weak = page.locator("#classes table").first.inner_text()
        assert NAMES[1] in weak and NAMES[2] not in weak and NAMES[2] in page.inner_text("#classes")
        assert "<i>1&.jpg" in page.locator("#suspects figure").first.inner_text()
        sizes = page.eval_on_selector_all("img", "all => all.map(one => [one.naturalWidth, one.naturalHeight])")
        assert sizes == [[100, 200]] * 6
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_pictures_are_those_of_the_mistakes_and_hold_no_tags(case):
    html = model_page(*case).decode()
    colours = [np.asarray(Image.open(io.BytesIO(jpeg))).mean(axis=(0, 1)) for jpeg in pictures(html)]
    assert np.allclose(colours, COLOURS[[1, 1, 2]], atol=5)
    assert 'id="suspects"' not in html and str(case[1][0].parent) not in html
    assert not any(b"private" in jpeg for jpeg in pictures(html))


def test_a_file_that_is_gone_or_oddly_named_costs_only_its_picture(case):
    scores, paths = case
    paths[1] = paths[1].with_name(os.fsdecode(b"gone\xff.jpg"))
    assert len(pictures(model_page(scores, paths).decode())) == 2


def test_without_a_mistake_or_a_probability():
    html = model_page(Scores([0, 1], [0, 1]), np.zeros((2, 8, 8, 3), np.uint8)).decode()
    assert "no mistake" in html and not pictures(html)


def test_its_size_is_bounded():
    generator = np.random.default_rng(0)
    scores = Scores(generator.normal(size=(4000, 800)), np.arange(4000) % 700, class_counts=np.arange(800) % 150 + 1)
    noise = generator.integers(256, size=(200, 200, 3), dtype=np.uint8)
    html = model_page(scores, [noise] * 4000, range(4000)).decode()
    assert len(pictures(html)) == MOST_MISTAKES + MOST_SUSPECTS and len(re.sub(r"base64,[^\"]+", "", html)) < 150_000


@pytest.mark.parametrize(
    ("counts", "accuracy"),
    [([50, 30, 19, 5], 50), ([90, 80, 70, 60], 0), ([9, 8, 7, 2], 0), ([9, 9, 9, 9], None)],
)
def test_the_rare_classes_are_rarer_than_the_others(counts, accuracy):
    scores = Scores([0, 1, 2, 0], [0, 1, 2, 3], class_counts=counts)
    rare = rare_classes(scores, EvaluationResult.of(scores))
    assert (rare and rare.accuracy.value) == accuracy


def test_it_never_goes_into_a_models_folder(tmp_path):
    (tmp_path / "export").mkdir()
    (tmp_path / "export/export.json").touch()
    (tmp_path / "link").symlink_to(tmp_path / "export")
    for folder in ("export", "link/page", "new/page"):
        with pytest.raises(UserError, match="model's folder"):
            check_page_folder(tmp_path / folder, tmp_path / "new")
    check_page_folder(tmp_path / "new-report", tmp_path / "new")
