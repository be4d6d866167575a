"""Ollama's and OpenAI's APIs in front of a toy model with known odds, and faults to inject."""

import contextlib
import gzip
import json
import math
import random
import re
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

COUPLINGS = (0.3, 0.1, 0.15, 0.05)
FIELD = 0.1
BETA, BIAS = 1.5, 0.3
# The calls with which one command makes sure that an unusable "Hmm." is the toy model's own.
CHECKS = 2


class Said(NamedTuple):
    """What `FakeServer.reply` may return in place of plain text."""

    text: str
    thinking: str = ""
    cut_off: bool = False
    # For each token of the text, itself and a list of (token, log-probability).
    places: list | None = None


def neighbours(prompt, labels=("yes", "no")):
    words = re.findall(rf"\b({'|'.join(labels)})\b", prompt)[-4:]
    return [1 if word == labels[0] else -1 for word in words]


def friends(prompt):
    """The names and opinions in a group's prompt."""
    return re.findall(r"^(\w{3}) ([kz])$", prompt, re.MULTILINE)


def group_tokens(prompt):
    """At T = 1, ½ logit P(k) = BETA·m + BIAS, and a little more towards the first in the list."""
    spins = [1 if label == "k" else -1 for _, label in friends(prompt)]
    pull = BETA * sum(spins) / len(spins) + BIAS + 0.05 * spins[0]
    return sorted([("k", pull - 5), ("z", -pull - 5), ("Hmm", -7)], key=lambda each: -each[1])


def toy_tokens(prompt):
    """At temperature T, ½ logit P(yes) = (FIELD + COUPLINGS · spins) / T."""
    if friends(prompt):
        return group_tokens(prompt)
    pull = FIELD + sum(j * s for j, s in zip(COUPLINGS, neighbours(prompt), strict=False))
    scores = {"yes": pull, "Yes": pull - 1, "no": -pull, " No": -pull - 1, "Hmm": -2.0}
    total = math.log(sum(map(math.exp, scores.values())))
    return sorted(((t, s - total) for t, s in scores.items()), key=lambda each: -each[1])


def drawn(tokens, temperature, rng):
    """`tokens` has the likeliest first."""
    if not temperature:
        return tokens[0][0]
    weights = [math.exp((logprob - tokens[0][1]) / temperature) for _, logprob in tokens]
    return rng.choices(tokens, weights)[0][0]


def toy_reply(prompt, options):
    return drawn(toy_tokens(prompt), options["temperature"], random.Random(options["seed"])) + "."


def usable_reply(prompt, options):
    """The toy model without its unusable reply, so that no call goes to checking the server."""
    return toy_reply(prompt, options).replace("Hmm", "z" if friends(prompt) else "no")


def toy_choice(up, down, labels=("yes", "no")):
    """A step for `scripted` with the toy model's odds on two tokens.

    In a lattice's prompt, the last four of `labels` are taken for the neighbours.
    """

    def step(prompt, _):
        if friends(prompt):
            pull = dict(group_tokens(prompt))["k"] + 5
        else:
            spins = neighbours(prompt, labels)
            pull = FIELD + sum(j * s for j, s in zip(COUPLINGS, spins, strict=False))
        total = math.log(2 * math.cosh(pull))
        return [(up, pull - total), (down, -pull - total)]

    return step


def scripted(*steps, thinking=""):
    """A `FakeServer.reply` that generates a token at each step, until its tokens are used up.

    A step is a token, a list of (token, log-probability), or a function of the prompt and the
    tokens so far that gives either. An empty step adds nothing. Each word of `thinking` takes
    a token.
    """

    def reply(prompt, options):
        rng, places, words = random.Random(options["seed"]), [], thinking.split()
        limit = options.get("num_predict") or options.get("max_tokens") or math.inf
        cut_off = len(words) > limit
        for step in steps:
            top = step(prompt, [token for token, _ in places]) if callable(step) else step
            if top and len(words) + len(places) >= limit:
                cut_off = True
            elif top:
                top = [(top, 0.0)] if isinstance(top, str) else sorted(top, key=lambda t: -t[1])
                places.append((drawn(top, options["temperature"], rng), top))
        thought = " ".join(words[: min(limit, len(words))])
        return Said("".join(token for token, _ in places), thought, cut_off, places)

    return reply


class FakeServer:
    def __init__(self):
        self.version = "0.24.0"
        self.models = {"toy:latest": "a" * 64}
        self.loaded = []
        # Gives the lines of the answer to a pull, from the model's name.
        self.pull = lambda name: [{"error": "pull model manifest: file does not exist"}]
        self.owner = "llamacpp"
        self.key = None
        self.tokens = toy_tokens
        self.reply = toy_reply
        # May return what the server itself says to a call, in place of any model.
        self.notice = lambda: None
        self.delay = 0.0
        # Drops every question about itself, as a proxy does while its server restarts.
        self.deaf = False
        self.context = 10**6
        # Each is used up by one chat call: a status, a body as bytes or as an object, "drop",
        # "half", "garbage", "undone", "silent", "endless", "trickle" or "bomb".
        self.faults = []
        # Answers to its questions about itself, by path, in place of the true ones. Each is a
        # body, a pair of a status and a body, or a function of the request's body that gives one.
        self.about = {}
        # May return a pair of a status and a body, with which a chat call is refused.
        self.refuse = lambda body: None
        # The target and the headers of the last request. A proxy's client sends a whole URL.
        self.last_target, self.last_headers = "", {}
        # Sent with a faulty status.
        self.headers = {}
        # Chat calls wait while this is clear.
        self.open = threading.Event()
        self.open.set()
        self.requests = []
        self.in_flight = self.most_in_flight = 0
        self._lock = threading.Lock()
        self._connections = set()
        self._port = 0

    @property
    def host(self):
        return f"127.0.0.1:{self._port}"

    def start(self):
        handler = type("Handler", (_Handler,), {"fake": self})
        self._http = _Server(("127.0.0.1", self._port), handler)
        self._port = self._http.server_port
        threading.Thread(target=self._http.serve_forever, args=(0.2,), daemon=True).start()

    def stop(self):
        with contextlib.suppress(OSError):  # this wakes the server, which would sleep on
            self._http.socket.shutdown(socket.SHUT_RDWR)
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self.stop()

    def chat(self, body):
        with self._lock:
            self.requests.append(body)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        self.open.wait()
        time.sleep(self.delay)
        prompt = body["messages"][-1]["content"]
        said = self.notice()
        if said is None:
            said = "Hello" if prompt == "Say hello." else self.reply(prompt, body["options"])
        said = said if isinstance(said, Said) else Said(said)
        answer = {
            "message": {"role": "assistant", "content": said.text, "thinking": said.thinking},
            "done": True,
            "done_reason": "length" if said.cut_off else "stop",
        }
        if body.get("logprobs") and self.tokens:
            first = self.tokens(prompt)
            answer["logprobs"] = [
                {
                    "token": token,
                    "logprob": dict(top).get(token, 0.0),
                    "top_logprobs": [{"token": t, "logprob": v} for t, v in top],
                }
                for token, top in ([(first[0][0], first)] if said.places is None else said.places)
            ]
        with self._lock:
            self.in_flight -= 1
        read, written = min(self.context, len(prompt.split())), len(said.text.split())
        return answer | {"prompt_eval_count": read, "eval_count": written}


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, address):
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.fake._connections.add(self.connection)
        super().handle()

    def send(self, data, status=200, cut=None, **headers):
        body = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body[:cut])
        self.close_connection = cut is not None

    def send_for_ever(self, part, pause):
        self.send_response(200)
        self.end_headers()
        while True:  # until the client hangs up
            self.wfile.write(part)
            time.sleep(pause)

    def send_lines(self, lines):
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        for line in lines:
            self.wfile.write(line if isinstance(line, bytes) else f"{json.dumps(line)}\n".encode())

    def complete(self, body):
        given = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.fake.key not in (None, given):
            self.fake.requests.append(body)
            return self.send({"error": {"message": f"Incorrect API key: {given}"}}, 401)
        defaults = {"seed": len(self.fake.requests), "temperature": 1.0}
        answer = self.fake.chat(body | {"options": defaults | body})
        answer["message"]["reasoning_content"] = answer["message"].pop("thinking")
        choice = {
            "message": answer["message"],
            "logprobs": {"content": answer.get("logprobs")},
            "finish_reason": answer["done_reason"],
        }
        read, written = answer["prompt_eval_count"], answer["eval_count"]
        usage = {"prompt_tokens": read, "completion_tokens": written}
        return self.send({"choices": [choice], "usage": usage})

    def parse_request(self):
        if parsed := super().parse_request():
            self.fake.last_target, self.fake.last_headers = self.path, self.headers
            self.path = urlsplit(self.path)._replace(scheme="", netloc="").geturl()
        return parsed

    def tell(self, answer, body=None):
        answer = answer(body) if callable(answer) else answer
        status, data = answer if isinstance(answer, tuple) else (200, answer)
        self.send(data, status)

    def do_GET(self):
        if self.fake.deaf:
            self.close_connection = True
            return
        models = [{"model": n, "digest": d, "size": 10**9} for n, d in self.fake.models.items()]
        answers = {
            "/api/version": {"version": self.fake.version},
            "/api/tags": {"models": models},
            "/v1/models": {"data": [{"id": "toy", "owned_by": self.fake.owner}]},
            "/props": {"build_info": self.fake.version, "chat_template": "chatml"},
            "/version": {"version": self.fake.version},
            "/api/ps": {"models": self.fake.loaded},
        }
        self.tell((answers | self.fake.about).get(self.path, (404, b"not found")))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            return self.tell(self.fake.about.get(self.path, {"template": "{{ .Prompt }}"}), body)
        if self.path == "/api/pull":
            return self.send_lines(self.fake.pull(body["model"]))
        if refusal := self.fake.refuse(body):
            return self.tell(refusal)
        with self.fake._lock:
            fault = self.fake.faults.pop(0) if self.fake.faults else None
        broken = {"message": {"role": "assistant", "content": "yes"}, "done": False}
        match fault:
            case None if self.path.startswith("/v1"):
                self.complete(body)
            case None:
                self.send(self.fake.chat(body))
            case "drop":
                self.close_connection = True
            case "half":
                self.send(broken, cut=10)
            case "garbage":
                self.send(b"<html>hello</html>")
            case "undone":
                self.send(broken)
            case "silent":
                self.rfile.read()
            case "endless":
                self.send_for_ever(b" " * 2**20, 0)
            case "trickle":
                self.send_for_ever(b" ", 0.01)
            case "bomb":
                self.send(gzip.compress(b" " * 2**26, 1), Content_Encoding="gzip")
            case bytes() | dict():
                self.send(fault)
            case _:
                self.send({"error": "injected fault"}, fault, **self.fake.headers)
        return None
