"""A model server with a number of slots and a time for each call, which takes little CPU.

It speaks Ollama's API, and answers committees, groups and lattices. `/counts` gives its figures.
"""

import argparse
import asyncio
import json
import math
import random
import re
import sys
import time
import zlib

FIXED = {
    "/api/version": {"version": "0.24.0"},
    "/api/tags": {"models": [{"model": "toy:latest", "digest": "a" * 64, "size": 10**9}]},
    "/api/show": {"template": "{{ .Prompt }}"},
}
# A real model's 20 likeliest tokens include many that are no answer.
STRAY = [(f"word{number}", -20.0 - number) for number in range(17)]


def answer_to(body: dict) -> dict:
    prompt, options = body["messages"][-1]["content"], body["options"]
    if "Sum" in prompt:
        words = [f"I add them up step by step. Answer: {number}" for number in (4, 5, 6)]
    elif "Question" in prompt:
        words = ["A", "B", "C"]
    else:
        words = ["k", "z"] if re.search(r"^\w{3} [kz]$", prompt, re.MULTILINE) else ["yes", "no"]
    own = random.Random(zlib.crc32(prompt.encode()))
    weights = sorted(((own.uniform(1, 2), word) for word in words), reverse=True)
    top = [(word, math.log(weight / sum(w for w, _ in weights))) for weight, word in weights]
    said = top[0][0]
    if temperature := options["temperature"]:
        chances = [math.exp((logprob - top[0][1]) / temperature) for _, logprob in top]
        said = random.Random(options["seed"]).choices(top, chances)[0][0]
    answer = {"message": {"role": "assistant", "content": said}, "done": True}
    if body.get("logprobs"):
        listed = [{"token": token, "logprob": logprob} for token, logprob in top + STRAY]
        answer["logprobs"] = [listed[0] | {"top_logprobs": listed}]
    lengths = {"prompt_eval_count": len(prompt.split()), "eval_count": len(said.split())}
    return answer | lengths | {"done_reason": "stop"}


class StandIn:
    def __init__(self, slots: int, seconds: float, rate: float) -> None:
        self._slots, self._seconds, self._rate = asyncio.Semaphore(slots), seconds, rate
        # A second's worth of calls may come at once.
        self._allowance, self._counted_at = rate, time.monotonic()
        self._flying = 0
        self._counts = dict.fromkeys(("answered", "refused", "most_in_flight"), 0)

    def _is_allowed(self) -> bool:
        now = time.monotonic()
        self._allowance = min(self._rate, self._allowance + (now - self._counted_at) * self._rate)
        self._counted_at = now
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True

    async def _chat(self, body: dict) -> tuple[int, dict]:
        counts = self._counts
        if self._rate and not self._is_allowed():
            counts["refused"] += 1
            return 429, {"error": "too many requests"}
        self._flying += 1
        counts["most_in_flight"] = max(counts["most_in_flight"], self._flying)
        async with self._slots:
            await asyncio.sleep(self._seconds)
        self._flying -= 1
        counts["answered"] += 1
        return 200, answer_to(body)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                length = re.search(r"(?i)content-length: (\d+)", head)
                body = await reader.readexactly(int(length[1])) if length else b""
                if (path := head.split()[1]) == "/api/chat":
                    status, answer = await self._chat(json.loads(body))
                else:
                    status, answer = 200, FIXED.get(path, self._counts)
                text = json.dumps(answer)
                head = f"HTTP/1.1 {status} -\r\nContent-Length: {len(text)}\r\n\r\n"
                writer.write((head + text).encode())
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            writer.close()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slots", type=int)
    parser.add_argument("seconds", type=float)
    parser.add_argument("rate", type=float, help="calls a second above which it answers 429, or 0")
    stand_in = StandIn(**vars(parser.parse_args()))
    server = await asyncio.start_server(stand_in.serve, "127.0.0.1", 0, backlog=1024)
    print(f"127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)  # so that it ends with its benchmark


if __name__ == "__main__":
    asyncio.run(main())
