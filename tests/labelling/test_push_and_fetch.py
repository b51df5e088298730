import json
import shutil

import pytest
from typer.testing import CliRunner

from aldet import api
from aldet.commands.cli.app import app
from aldet.datasets.recognise import read_labels
from aldet.label_studio.fetch import fetch
from aldet.label_studio.push import push
from aldet.label_studio.server import Server
from aldet.records.errors import AldetError
from tests.labelling.making import coco_file, pool_of
from tests.labelling.mock_studio import LEGACY, PERSONAL, serving
from tests.writers import put

NAMES = ["a/1.jpg", "b/1.jpg", "b/1.tif", "café #2%.JPG", "e.png"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    pool = pool_of(folder / "pool", *NAMES)
    boxes = {name: [("car", 0.55 + n / 20), ("bus", 0.9)] for n, name in enumerate(NAMES)}
    found = coco_file(folder / "found.json", boxes)
    given = {"detections": found, "strategy": "entropy", "min_confidence": 0.5}
    api.select(pool, folder / "rounds/round1", images=3, **given)
    api.select(pool, folder / "rounds/round2", images=2, **given)
    return folder / "rounds"


@pytest.fixture
def campaign(made, tmp_path):
    return shutil.copytree(made, tmp_path / "cars")


@pytest.fixture
def studio(monkeypatch):
    with serving() as studio:
        monkeypatch.setenv("LABEL_STUDIO_URL", studio.url)
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", LEGACY)
        yield studio


def submit(task, **fields):
    result = task["predictions"][0]["result"]
    confirmed = {"result": result, "was_cancelled": False, "lead_time": 7.5, "parent_prediction": 1}
    task["annotations"].append(confirmed | {"updated_at": "2025-01-01"} | fields)


def pushed_names(studio):
    return [task["data"]["aldet_image"] for task in studio.tasks]


def test_batches_share_a_project_and_their_labels_find_their_images(studio, campaign, tmp_path):
    for name in ("round1", "round2", "round1"):
        output = CliRunner().invoke(app, ["push", str(campaign / name)]).output
    assert "Added 0 tasks to 'aldet: cars'" in output
    assert (len(studio.projects), len(studio.uploads), pushed_names(studio)) == (1, 5, NAMES)
    for task in studio.tasks:
        submit(task)
    out = tmp_path / "elsewhere/labels.json"
    output = CliRunner().invoke(app, ["fetch", str(campaign), "--out", str(out)]).output
    assert "Fetched 5 finished tasks" in output
    assert [t["annotations"][0]["lead_time"] for t in json.loads(out.read_text())] == [7.5] * 5
    frames = read_labels(out).frames
    assert [frame.name for frame in frames] == NAMES
    assert all(f.path.resolve().is_relative_to(campaign) and not f.attributes for f in frames)
    assert frames[0].sized((64, 36)).boxes[0].corners == pytest.approx((8, 4, 28, 20))


def test_a_push_that_stops_at_any_request_is_completed_by_the_next(made, tmp_path, studio):
    push(shutil.copytree(made, tmp_path / "whole") / "round1")
    for step in range(1, len(studio.requests) + 1):
        batch = shutil.copytree(made / "round1", tmp_path / f"{step}/round1")
        studio.__init__()
        studio.drop_at = step
        with pytest.raises(AldetError, match="does not answer"):
            push(batch)
        push(batch)
        assert (len(studio.projects), len(studio.uploads), pushed_names(studio)) == (
            1,
            3,
            NAMES[:3],
        )


def test_the_owners_changes_to_a_project_stay(studio, campaign):
    push(campaign / "round1")
    start = '<View><!-- </RectangleLabels> é --><Image name="i" value="$photo"/>'
    start += '<RectangleLabels name="b" toName="i"><Label value="car" hotkey="c"/>'
    end = "\n</RectangleLabels></View>"
    studio.projects[0] |= {"title": "Mine", "description": "", "label_config": start + end}
    config = campaign / "round2/label-studio-config.xml"
    put(config, config.read_text().replace("</Rect", '<Label value="a &amp; b"/></Rect'))
    moved = campaign.rename(campaign.with_name("moved"))
    assert "Left out: 2 pre-labels of classes that were removed" in push(moved / "round2").notes[0]
    (project,) = studio.projects
    assert project["label_config"] == start + '\n    <Label value="a &amp; b" />' + end
    (result,) = studio.tasks[-1]["predictions"][0]["result"]
    assert (result["from_name"], result["to_name"]) == ("b", "i")
    assert studio.tasks[-1]["data"]["photo"].startswith("/data/upload/1/")


def test_campaigns_of_one_name_stay_apart_unless_a_project_is_named(studio, made, tmp_path):
    for parent in "abc":
        push(shutil.copytree(made, tmp_path / parent / "cars") / "round1")
    assert len(studio.projects) == 3
    with pytest.raises(AldetError, match="3 projects that 'aldet: cars' could mean"):
        push(tmp_path / "c/cars/round2", project="aldet: cars")
    with pytest.raises(
        AldetError, match=r"no project that was pushed from (?s:.*) 1: 'aldet: cars'"
    ):
        fetch(tmp_path)
    push(tmp_path / "c/cars/round2", project="1")
    assert studio.tasks[-1]["project"] == 1


def test_an_image_that_is_offered_again_gets_no_second_task_unless_skipped(studio, campaign):
    again = shutil.copytree(campaign / "round1", campaign / "round3")
    tasks = again / "label-studio-tasks.json"
    put(tasks, tasks.read_text().replace("round1", "round3"))
    push(campaign / "round1")
    studio.tasks[1]["cancelled_annotations"] = 1
    assert (push(again).added, push(again).added) == (1, 0)
    assert pushed_names(studio) == [*NAMES[:3], NAMES[1]]


def test_a_task_that_corrects_another_is_pushed_and_its_labels_count(studio, campaign):
    audit = shutil.copytree(campaign / "round1", campaign / "audit")
    (audit / "batch.json").unlink()
    tasks = audit / "label-studio-tasks.json"
    content = json.loads(tasks.read_text().replace("round1", "audit"))
    results = content[0]["predictions"][0]["result"]
    crowd = {"type": "choices", "from_name": "flags", "value": {"choices": ["crowd"]}}
    results.append(results[0] | crowd)
    put(tasks, content)
    config = audit / "label-studio-config.xml"
    flags = '<Choices name="flags" toName="image"><Choice value="crowd" /></Choices>'
    put(config, config.read_text().replace("</View>", f"  {flags}\n</View>"))
    push(campaign / "round1")
    assert (push(audit).added, push(audit).added, len(studio.uploads)) == (3, 0, 3)
    assert studio.projects[0]["label_config"] == config.read_text()
    assert studio.tasks[3]["predictions"][0]["result"] == results
    submit(studio.tasks[0])
    submit(studio.tasks[3], updated_at="2025-01-02")
    (frame,) = read_labels(fetch(campaign).path).frames
    assert [box.crowd for box in frame.boxes] == [True, False]


def test_only_what_a_person_submitted_is_fetched(studio, campaign):
    push(campaign / "round1")
    push(campaign / "round2")
    with pytest.raises(AldetError, match="has been submitted"):
        fetch(campaign)
    submit(studio.tasks[0], was_cancelled=True)
    submit(studio.tasks[1], lead_time=None)
    studio.tasks[2]["drafts"] = studio.tasks[2]["predictions"]
    submit(studio.tasks[3], result=[])
    fetched = fetch(campaign / "round1")
    assert [line.split()[2] for line in fetched.notes] == ["1", "1", "2"]
    for file in (fetched.path, put(campaign / "by hand.json", studio.tasks)):
        assert [frame.name for frame in read_labels(file).frames] == [NAMES[3]]


@pytest.mark.parametrize(
    ("instead", "message"),
    [
        ((500, {"detail": f"Token {LEGACY} broke it"}), r"500 .*Token \*\*\* broke"),
        ((403, {"detail": "Not yours"}), "403 Forbidden: Not yours"),
        ((502, b"<html>"), "502 Bad Gateway"),
        ((200, b"<html>"), "does not answer as Label Studio"),
        ((200, b'[{"id": 1, "da'), "does not answer as Label Studio"),
        ((200, {"another": "service"}), "does not answer as Label Studio"),
    ],
)
def test_a_failing_server_leaves_the_fetched_file_whole(studio, campaign, instead, message):
    push(campaign / "round1")
    submit(studio.tasks[0])
    before = fetch(campaign).path.read_bytes()
    studio.instead = instead
    with pytest.raises(AldetError, match=message):
        fetch(campaign)
    assert (campaign / "label-studio.json").read_bytes() == before


def test_fetching_replaces_only_its_own_file_and_keeps_labels_that_vanish(studio, campaign):
    push(campaign / "round1")
    submit(studio.tasks[0])
    with pytest.raises(AldetError, match="not written by fetch"):
        fetch(campaign, put(campaign / "mine.json", studio.tasks))
    fetch(campaign)
    submit(studio.tasks[1])
    before = fetch(campaign).path.read_bytes()
    assert not list(campaign.glob("*.bak"))
    del studio.tasks[0]
    assert "label-studio.json.bak has them" in fetch(campaign).notes[-1]
    assert (campaign / "label-studio.json.bak").read_bytes() == before


@pytest.mark.parametrize("token", [LEGACY, PERSONAL])
def test_the_token_is_not_written_shown_or_redirected(studio, campaign, monkeypatch, token):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", f" {token}\r\n")
    push(campaign / "round1")
    submit(studio.tasks[0])
    fetch(campaign)
    assert not [f for f in campaign.rglob("*") if f.is_file() and b"secret" in f.read_bytes()]
    with serving() as other:
        studio.instead = 307, {}, ("Location", f"{other.url}/api/projects/")
        with pytest.raises(AldetError, match="redirects"):
            fetch(campaign)
        assert other.requests == []
    studio.instead = None
    for wrong in (f"{token}x", f"{token}\nx", f"{token}€"):
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", wrong)
        with pytest.raises(AldetError, match="LABEL_STUDIO_API_KEY") as raised:
            fetch(campaign)
        assert "secret" not in str(raised.value)


def test_an_expired_access_token_is_renewed(studio, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", PERSONAL)
    server = Server()
    for studio.access in ("first", "second"):
        assert server.call("GET", "projects/")["count"] == 0


def test_addresses_as_people_give_them(studio, monkeypatch):
    for end in ("", "/", "/projects/3/data?tab=1", "/api/"):
        assert Server(f"{studio.url}/tools{end}").url == f"{studio.url}/tools"
        assert Server(studio.url + end).url == studio.url
    monkeypatch.delenv("LABEL_STUDIO_URL")
    for wrong in (None, studio.url.removeprefix("http://"), studio.url.replace("//", "//me:pw@")):
        with pytest.raises(AldetError, match="Give Label Studio's address"):
            Server(wrong)


def test_a_damaged_batch_is_refused_before_anything_is_sent(studio, campaign):
    with pytest.raises(AldetError, match=r"has no label-studio-tasks\.json"):
        push(campaign)
    (campaign / "round1/images/b/1.jpg").write_bytes(b"edited")
    with pytest.raises(AldetError, match=r"b/1\.jpg is missing from .* or changed"):
        push(campaign / "round1")
    assert studio.requests == []
