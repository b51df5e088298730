"""As much of Label Studio's API as push and fetch use. test_label_studio.py has the real one."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

LEGACY, PERSONAL = "legacy-secret", "personal.secret.token"
PAGE = 2  # items, so that every listing has several pages


class Studio:
    def __init__(self):
        self.projects, self.tasks, self.uploads, self.requests = [], [], [], []
        self.ids, self.access = count(1), "access-secret"
        self.instead = None  # a status, a body and headers that answer every request
        self.drop_at = None  # the number of a request that is carried out, and never answered

    def answer(self, method, path, query, body, authorization):
        if path == "/api/token/refresh/":
            known = json.loads(body) == {"refresh": PERSONAL}
            return (200, {"access": self.access}) if known else (401, {"detail": body.decode()})
        if authorization not in (f"Token {LEGACY}", f"Bearer {self.access}"):
            return 401, {"detail": f"Invalid: {authorization}"}
        start = PAGE * (int(query.get("page", 1)) - 1)
        number, _, action = path.removeprefix("/api/projects/").partition("/")
        number = query.get("project", number)
        project = next((each for each in self.projects if str(each["id"]) == number), None)
        tasks = [task for task in self.tasks if str(task["project"]) == number]
        match method, action:
            case _ if path == "/api/tasks/":
                return 200, {"total": len(tasks), "tasks": tasks[start : start + PAGE]}
            case "GET", "" if not project:
                page = [parsed(each) for each in self.projects[start : start + PAGE]]
                return 200, {"count": len(self.projects), "results": page}
            case "POST", "":
                return 201, parsed(self.add_project(**json.loads(body)))
            case _, "":
                project.update(json.loads(body or "{}"))
                return 200, parsed(project)
            case _, "import" if query.get("commit_to_project") == "false":
                name = re.search(rb'filename="(.*?)"', body)[1].decode()
                self.uploads.append({"file": f"upload/{number}/0a1b2c3d-{name}", "size": 1})
                return 201, {}
            case _, "import":
                for task in json.loads(body):
                    self.tasks.append(
                        task | self._new() | {"project": int(number), "annotations": []}
                    )
                return 201, {}
            case _, "file-uploads":
                return 200, [u for u in self.uploads if u["file"].startswith(f"upload/{number}/")]
            case _, "export":
                return 200, tasks

    def add_project(self, **fields):
        shown = {"show_collab_predictions": True, "model_version": ""}
        self.projects.append(fields | shown | self._new())
        return self.projects[-1]

    def _new(self):
        number = next(self.ids)
        return {"id": number, "created_at": f"time {number}"}


def parsed(project):
    view = ElementTree.fromstring(project["label_config"])
    tools = {
        tool.get("name"): {
            "type": tool.tag,
            "to_name": [tool.get("toName")],
            "inputs": [{"value": view.find("Image").get("value")[1:]}],
            "labels": [label.get("value") for label in tool],
        }
        for tool in view.iterfind("*[@toName]")
    }
    return project | {"parsed_label_config": tools}


@contextmanager
def serving():
    studio = Studio()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url, body = (
                urlsplit(self.path),
                self.rfile.read(int(self.headers["Content-Length"] or 0)),
            )
            studio.requests.append((self.command, url.path))
            request = self.command, url.path, dict(parse_qsl(url.query)), body
            status, content, *headers = studio.instead or studio.answer(
                *request, self.headers["Authorization"]
            )
            if len(studio.requests) == studio.drop_at:
                return
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(
                content if isinstance(content, bytes) else json.dumps(content).encode()
            )

        do_GET = do_POST = do_PATCH = respond

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        studio.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield studio
        finally:
            server.shutdown()
