"""`duel web` on a free port of this machine. As a program, it runs that command, visits it, and stops it."""

import json
import re
import signal
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection


class Site:
    def __init__(self, port, api=None):
        self.port, self.api, self.url = port, api, f"http://127.0.0.1:{port}/"

    def restart(self):
        """The server forgets all that it would if it were stopped."""
        self.api.__init__(self.api.menu, self.api.seed)

    def send(self, path, body=None, headers=None):
        """The status, headers and bytes of the response to a GET, or with a body to a POST."""
        sent = json.dumps(body) if isinstance(body, dict) else body
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=300)) as connection:
            connection.request("GET" if body is None else "POST", path, sent, headers or {})
            response = connection.getresponse()
            return (
                response.status,
                {name: text for name, text in response.getheaders() if name != "date"},
                response.read(),
            )

    def ask(self, path, body=None, status=200):
        found, _, content = self.send(f"/api/{path}", body)
        assert found == status, content
        return json.loads(content)

    def refusal(self, path, body=None, status=400):
        return self.ask(path, body, status)["error"]

    def begin(self, path, **body):
        """The path of the game that this request makes."""
        return f"games/{self.ask(path, body)['key']}"

    def hint(self, path, status=200):
        return self.ask(f"{path}/hint", {"seen": len(self.ask(path)["frames"])}, status)

    def mistakes(self, path, agent, status=200):
        return self.ask("mistakes", {"replay": self.ask(f"{path}/replay"), "agent": agent}, status)

    def move(self, path, typed, status=200):
        return self.ask(f"{path}/moves", {"typed": typed, "seen": len(self.ask(path)["frames"])}, status)

    def finish(self, path):
        """Play the last move on offer, until there is none. Returns the state."""
        state = self.ask(path)
        while state["moves"]:
            state = self.move(path, state["moves"][-1]["name"])
        return state


@contextmanager
def serving(games=None, guests=(), seed=0):
    from duel_cli.web.api import Api
    from duel_cli.web.menu import Menu
    from duel_cli.web.server import listen, web_server

    api = Api(Menu(games, guests), seed)
    with listen(0) as listener:
        server = web_server(api)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield Site(listener.getsockname()[1], api)
        finally:
            server.should_exit = True
            thread.join()


def visit(*arguments):
    """What the command printed, and the games on its menu."""
    command = [sys.executable, "-m", "duel_cli", "web", *arguments, "--no-open", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = ""
            while not (found := re.search(r"http://127\.0\.0\.1:(\d+)/", printed)):
                line = process.stdout.readline()
                assert line, "duel web ended before it gave its address"
                printed += line
            site = Site(int(found[1]))
            assert b"js/main.js" in site.send("/")[2]
            assert site.send("/js/main.js")[0] == 200
            games = site.ask("menu")["games"]
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    return printed, games


if __name__ == "__main__":
    visit(*sys.argv[1:])
