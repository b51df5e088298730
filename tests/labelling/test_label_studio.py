"""The steps of docs/label-studio.md, with a real Label Studio on loopback and Chromium."""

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

from aldet import api
from aldet.datasets.examine import validated
from aldet.datasets.recognise import read_labels
from aldet.labelling.exports import coco_data_set
from tests.making import shell
from tests.writers import put

pytestmark = pytest.mark.label_studio

EMAIL, PASSWORD = "test@example.com", "only-for-this-test"
LEGACY_TOKEN = "0123456789abcdef" * 2
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Where Label Studio has drawn the image, and each box as fractions of it.
DRAWN = """() => {
  const stage = window.Konva?.stages.at(-1);
  const boxes = (stage?.find("Rect") ?? []).filter(rect => rect.name().includes("_transformable"));
  const image = stage?.findOne("Image")?.getClientRect({relativeTo: stage});
  if (!boxes.length || !image || image.width < 100) return null;
  const [w, h] = [image.width, image.height], {x, y} = stage.content.getBoundingClientRect();
  return {
    frame: [x, y, x + w, y + h],
    boxes: boxes.map(r => [r.x()/w, r.y()/h, (r.x() + r.width())/w, (r.y() + r.height())/h]),
  };
}"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The only folder whose files the server can see."""
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def server(served):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(served),
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "LABEL_STUDIO_BASE_DATA_DIR": str(served / ".label-studio"),
    }
    command = [os.environ["LABEL_STUDIO"], "start", "--no-browser", "--internal-host=127.0.0.1"]
    command += [f"--port={port}", f"--username={EMAIL}", f"--password={PASSWORD}"]
    command += [f"--user-token={LEGACY_TOKEN}", "--enable-legacy-api-token"]
    with subprocess.Popen(command, env=os.environ | settings) as process:
        try:
            for _ in range(1200):
                assert process.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def page(server):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
        )
        page = browser.new_page(base_url=server, viewport={"width": 1400, "height": 900})
        page.set_default_timeout(120_000)
        page.goto("/user/login/")
        page.fill("#email", EMAIL)
        page.fill("#password", PASSWORD)
        with page.expect_navigation():
            page.click("button[type=submit]")
        yield page


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """BCCD's images, with ten images' true boxes standing in for a detector's."""
    (annotations,) = Path(os.environ["BCCD"]).resolve().glob("**/Annotations")
    folder, frames = tmp_path_factory.mktemp("given"), read_labels(annotations).frames[:10]
    (folder / "pool").mkdir()
    for frame in frames:
        shutil.copy(frame.path, folder / "pool")
    found = [(f.path.name, *f.size, [box._replace(score=0.8) for box in f.boxes]) for f in frames]
    detections = coco_data_set(found, ["Platelets", "RBC", "WBC"], {})
    return {"pool": folder / "pool", "detections": put(folder / "found.json", detections)}


def send(page, method, url, data=None):
    response = page.request.fetch(url, method=method, data=data)
    assert response.ok, response.text()
    return response.json()


def grey(image):
    return np.asarray(image.convert("L").resize((32, 24))).ravel()


def look(page, pool, pick, screenshot):
    """The editor must show this image with its pre-labels."""
    for _ in range(10):  # the editor fits the image to its panel after loading it
        page.wait_for_timeout(1500)
        drawn = page.wait_for_function(DRAWN).json_value()
        shown = Image.open(io.BytesIO(page.screenshot(path=screenshot))).crop(drawn["frame"])
        likeness = np.corrcoef(grey(shown), grey(Image.open(pool / pick.image)))[0, 1]
        if likeness > 0.8:
            break
    assert likeness > 0.8
    corners = np.multiply(drawn["boxes"], [pick.width, pick.height] * 2)
    assert len(corners) == len(pick.boxes)
    for box in pick.boxes:  # they are drawn in another order
        assert np.abs(corners - box.corners).max(axis=1).min() < 1


def press(page, button):
    with page.expect_response(lambda r: "/annotations" in r.url and r.request.method == "POST"):
        page.get_by_role("button", name=button).first.click()


def assert_confirmed(labels, picks):
    frames = validated(read_labels(labels).frames, "the exported")
    assert [frame.name for frame in frames] == [pick.image for pick in picks]
    for frame, pick in zip(frames, picks, strict=True):
        for ours, theirs in zip(pick.boxes, frame.boxes, strict=True):
            assert theirs.category == ours.category
            assert theirs.corners == pytest.approx(ours.corners, abs=0.01)


def test_pushing_and_fetching(server, page, given, tmp_path, monkeypatch):
    picks = api.select(out=tmp_path / "round1", images=5, **given).picks
    monkeypatch.setenv("LABEL_STUDIO_URL", server)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", send(page, "POST", "/api/token/")["token"])
    output = shell(tmp_path, "aldet", "push", "round1")
    assert "Added 5 tasks" in output
    assert "Added 0 tasks" in shell(tmp_path, "aldet", "push", "round1")
    project = int(output.split("/")[-2])
    address = f"/api/projects/{project}/"

    page.goto(f"/projects/{project}/data?labeling=1")  # as "Label All Tasks" does
    for pick, button in zip(picks, ["Submit", "Submit", "Skip"], strict=False):
        look(page, given["pool"], pick, tmp_path / f"shown-{pick.image}.png")
        with page.expect_response(lambda response: "next_task" in response.url):
            press(page, button)
    page.goto("about:blank")
    *_, drafted, unseen = send(page, "GET", f"/api/tasks/?project={project}")["tasks"]
    send(page, "POST", f"/api/tasks/{drafted['id']}/drafts", {"result": [], "lead_time": 3})
    action = f"/api/dm/actions?id=predictions_to_annotations&project={project}"
    send(page, "POST", action, {"selectedItems": {"all": False, "included": [unseen["id"]]}})

    output = shell(tmp_path, "aldet", "fetch")
    assert "Fetched 2 finished tasks" in output
    for reason in ("that were skipped", "that have not been submitted", "whose pre-labels were"):
        assert f"Left out: 1 tasks {reason}" in output
    labels = tmp_path / "label-studio.json"
    assert_confirmed(labels, picks[:2])
    assert all(task["annotations"][0]["lead_time"] > 1 for task in json.loads(labels.read_text()))

    # The owner renames the project and edits its interface. The next batch has a new class.
    config = send(page, "GET", address)["label_config"].replace('"RBC"', '"RBC" background="red"')
    config = config.replace("</View>", '<Header value="Größe"/><!-- mine --></View>')
    send(page, "PATCH", address, {"title": "Blood", "description": "", "label_config": config})
    second = api.select(out=tmp_path / "round2", images=2, labels=labels, **given)
    assert sum(skip.reason == "already labelled" for skip in second.skipped) == 2
    offered = tmp_path / "round2/label-studio-config.xml"
    added = '<Label value="a &lt;b&gt; &amp; c" />'
    offered.write_text(offered.read_text().replace("</Rect", f"{added}</Rect"))
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LEGACY_TOKEN)
    assert "Added 2 tasks to 'Blood'" in shell(tmp_path, "aldet", "push", "round2")
    now = send(page, "GET", address)
    assert now["label_config"].replace(f"\n    {added}", "") == config
    assert now["parsed_label_config"]["label"]["labels"][-1] == "a <b> & c"
    tasks = send(page, "GET", f"/api/tasks/?project={project}")["tasks"]
    assert [t["data"]["aldet_image"] for t in tasks] == [p.image for p in picks + second.picks]

    # The images of deleted tasks are still there, as after a push that stopped midway.
    assert page.request.delete(f"/api/tasks/{tasks[-1]['id']}/").ok
    assert "Added 1 tasks" in shell(tmp_path, "aldet", "push", "round2")
    assert len(send(page, "GET", f"{address}file-uploads?all=true")) == 7

    before = labels.read_bytes()
    shell(tmp_path, "aldet", "fetch")
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "not.the.token")
    assert "refuses LABEL_STUDIO_API_KEY" in shell(tmp_path, "aldet", "fetch", fails=True)
    assert labels.read_bytes() == before
    export = ["export", "--labels", labels, "--format=coco", "--out=data"]
    assert "Wrote 2 images" in shell(tmp_path, "aldet", *export)


def test_importing_by_hand(page, given, served):
    (pick,) = api.select(out=served / "round1", images=1, **given).picks
    config = (served / "round1/label-studio-config.xml").read_text()
    project = send(page, "POST", "/api/projects/", {"title": "BCCD", "label_config": config})["id"]
    storage = {"project": project, "path": str(served / "round1/images")}
    send(page, "POST", "/api/storages/localfiles/", storage)
    tasks = json.loads((served / "round1/label-studio-tasks.json").read_text())
    send(page, "POST", f"/api/projects/{project}/import", tasks)
    (task,) = send(page, "GET", f"/api/tasks/?project={project}")["tasks"]
    page.goto(f"/projects/{project}/data?task={task['id']}")
    look(page, given["pool"], pick, served / "shown.png")
    press(page, "Submit")
    export = send(page, "GET", f"/api/projects/{project}/export?exportType=JSON")
    assert_confirmed(put(served / "export1.json", export), [pick])
