"""The steps of docs/labelling.md, with a real Label Studio on loopback and Chromium."""

import io
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from aldet.datasets.examine import validated
from aldet.datasets.recognise import read_labels
from aldet.labelling.batch import Batch
from aldet.records.files import load
from tests.making import ROOT, shell

pytestmark = pytest.mark.label_studio

EMAIL, PASSWORD = "test@example.com", "only-for-this-test"
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Where Label Studio has drawn the image, and each box as fractions of it.
DRAWN = """() => {
  const stage = window.Konva?.stages.at(-1);
  const boxes = (stage?.find("Rect") ?? []).filter(rect => rect.name().includes("_transformable"));
  if (!boxes.length || stage.width() < 100) return null;
  const [w, h] = [stage.width(), stage.height()];
  return {
    frame: stage.container().getBoundingClientRect().toJSON(),
    boxes: boxes.map(r => [r.x()/w, r.y()/h, (r.x() + r.width())/w, (r.y() + r.height())/h]),
  };
}"""


@pytest.fixture
def server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(tmp_path),
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "LABEL_STUDIO_BASE_DATA_DIR": str(tmp_path / ".label-studio"),
    }
    command = [os.environ["LABEL_STUDIO"], "start", "--no-browser", "--internal-host=127.0.0.1"]
    command += [f"--port={port}", f"--username={EMAIL}", f"--password={PASSWORD}"]
    with subprocess.Popen(command, env=os.environ | settings) as process:
        try:
            for _ in range(600):
                assert process.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture
def page(server):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
        )
        page = browser.new_page(base_url=server, viewport={"width": 1400, "height": 900})
        page.goto("/user/login/")
        page.fill("#email", EMAIL)
        page.fill("#password", PASSWORD)
        with page.expect_navigation():
            page.click("button[type=submit]")
        yield page


def post(page, url, data):
    response = page.request.post(url, data=data)
    assert response.ok, response.text()
    return response.json()


def grey(image):
    return np.asarray(image.convert("L").resize((32, 24))).ravel()


def test_a_round_trip(page, tmp_path):
    (annotations,) = Path(os.environ["BCCD"]).resolve().glob("**/Annotations")
    pool, labels = annotations.with_name("JPEGImages"), tmp_path / "labels"
    labels.mkdir()
    for file in sorted(annotations.glob("*.xml"))[:10]:
        shutil.copyfile(file, labels / file.name)
    select = ["aldet", "select", "--pool", pool, "--labels", labels, "--images=4"]
    shell(ROOT, *select, "--out", round1 := tmp_path / "round1")
    picks = {pick.image: pick for pick in load(round1 / "batch.json", Batch).picks}

    config = (round1 / "label-studio-config.xml").read_text()
    project = post(page, "/api/projects/", {"title": "BCCD", "label_config": config})["id"]
    post(page, "/api/storages/localfiles/", {"project": project, "path": str(round1 / "images")})
    tasks = json.loads((round1 / "label-studio-tasks.json").read_text())
    post(page, f"/api/projects/{project}/import", tasks)

    for task in page.request.get(f"/api/tasks/?project={project}").json()["tasks"]:
        pick = picks[task["data"]["aldet_image"]]
        page.goto(f"/projects/{project}/data?task={task['id']}")
        page.wait_for_function(DRAWN)
        page.wait_for_timeout(1500)  # the editor fits the image to its panel after loading it
        drawn = page.evaluate(DRAWN)
        page.screenshot(path=tmp_path / f"task-{task['id']}.png")
        frame = {key: drawn["frame"][key] for key in ("x", "y", "width", "height")}
        shown = Image.open(io.BytesIO(page.screenshot(clip=frame)))
        assert np.corrcoef(grey(shown), grey(Image.open(pool / pick.image)))[0, 1] > 0.6
        corners = np.multiply(drawn["boxes"], [pick.width, pick.height] * 2)
        assert len(corners) == len(pick.boxes)
        for box in pick.boxes:  # they are drawn in another order
            assert np.abs(corners - box.corners).max(axis=1).min() < 1
        with page.expect_response(lambda r: "/annotations" in r.url and r.request.method == "POST"):
            page.get_by_role("button", name="Submit").first.click()

    export = tmp_path / "export1.json"
    export.write_bytes(page.request.get(f"/api/projects/{project}/export?exportType=JSON").body())
    frames = validated(read_labels(export).frames, "the exported")
    assert {frame.name for frame in frames} == picks.keys()
    for frame in frames:
        for ours, theirs in zip(picks[frame.name].boxes, frame.boxes, strict=True):
            assert theirs.category == ours.category
            assert theirs.corners == pytest.approx(ours.corners, abs=0.01)

    output = shell(ROOT, *select, "--labels", export, "--out", tmp_path / "round2")
    assert "Note: 14 images with" in output
    second = load(tmp_path / "round2/batch.json", Batch).picks
    assert len({pick.image for pick in second} - picks.keys()) == 4
