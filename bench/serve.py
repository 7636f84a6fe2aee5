#!/usr/bin/env python3
"""Measure `ortrun serve` on loopback.

    bench/serve.py speed MODEL.onnx PHOTOS     beside `ortrun infer` and a FastAPI server
    bench/serve.py memory MODEL PHOTO.jpg      over 20,000 requests, a tenth of them bad or abandoned

For speed, MODEL has a YOLOv8 head and a fixed input size, and this Python needs
fastapi, uvicorn, onnxruntime and opencv-python. The memory run needs Linux.
It exits 1 if an answer differs from infer's, or if memory grows by 10 % or more.
"""

import argparse
import collections
import contextlib
import http.client
import json
import os
import random
import re
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
CLIENTS = 12
Ask = Callable[[Path], Any]  # gives a photo's detections


class Server:
    """A child process that says on stderr where it listens. Each thread keeps one connection to it."""

    def __init__(self, *command: Any) -> None:
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        log = self.process.stderr
        assert log
        self.port = int(next(line for line in log if "listening on" in line).rsplit(":", 1)[1])
        threading.Thread(target=collections.deque, args=(log, 0), daemon=True).start()
        self.local = threading.local()

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def post(self, body: bytes, query: str = "") -> tuple[int, Any]:
        if time.monotonic() - getattr(self.local, "used", 0) > 2:  # uvicorn closes an idle connection
            self.local.connection = self.connect()
        self.local.connection.request("POST", "/v1/infer" + query, body)
        response = self.local.connection.getresponse()
        answer = json.load(response)
        self.local.used = time.monotonic()
        self.local.stages = dict(re.findall(r"(\w+);dur=([\d.]+)", response.getheader("Server-Timing", "")))
        return response.status, answer

    def ask(self, photo: Path) -> Any:
        return self.post(photo.read_bytes())[1]["detections"]

    def resident_mib(self) -> float:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGESIZE") / 2**20

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()


def start_ortrun(args: argparse.Namespace, *flags: str) -> Server:
    return Server(args.ortrun, "serve", "-m", args.model, "--listen", "127.0.0.1:0", *flags)


@contextlib.contextmanager
def infer_one_at_a_time(args: argparse.Namespace) -> Iterator[Ask]:
    """A loaded infer that gets one path at a time takes the model's own time plus decoding."""
    command = [args.ortrun, "infer", "-m", args.model, "--from", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(photo: Path) -> Any:
            assert process.stdin and process.stdout
            print(photo, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())["detections"]

        yield ask


def steady_rate(finished: list[float]) -> float:
    """Images a second, without the first ones, so that infer is not charged for its start."""
    times = sorted(finished)[CLIENTS - 1 :]
    return (len(times) - 1) / (times[-1] - times[0])


def infer_folder(args: argparse.Namespace, photos: list[Path]) -> tuple[float, list[Any]]:
    with subprocess.Popen([args.ortrun, "infer", "-m", args.model, *photos], stdout=subprocess.PIPE) as process:
        assert process.stdout
        lines = [(time.perf_counter(), line) for line in process.stdout]
    return steady_rate([at for at, _ in lines]), [json.loads(line)["detections"] for _, line in lines]


def many_clients(ask: Ask, photos: list[Path]) -> tuple[float, list[Any]]:
    with ThreadPoolExecutor(CLIENTS) as clients:
        answers = list(clients.map(lambda photo: (ask(photo), time.perf_counter()), photos))
    return steady_rate([at for _, at in answers]), [detections for detections, _ in answers]


def milliseconds(ask: Ask, photo: Path) -> float:
    start = time.perf_counter()
    ask(photo)
    return 1000 * (time.perf_counter() - start)


def overhead(server: Server, photo: Path) -> float:
    """The milliseconds of one request that went on neither decoding nor the model."""
    total = milliseconds(server.ask, photo)
    return total - float(server.local.stages["decode"]) - float(server.local.stages["predict"])


def speed(args: argparse.Namespace) -> bool:
    photos = sorted(args.input.glob("*.jpg"))[: args.photos]
    rates, latencies = collections.defaultdict(list), collections.defaultdict(list)
    same = True
    with contextlib.ExitStack() as stack:
        servers = {
            "ortrun serve": stack.enter_context(contextlib.closing(start_ortrun(args))),
            "ortrun serve --workers 1": stack.enter_context(contextlib.closing(start_ortrun(args, "--workers", "1"))),
            "FastAPI and onnxruntime": stack.enter_context(contextlib.closing(Server(sys.executable, Path(__file__).with_name("serve_peer.py"), args.model))),
        }
        tools = {"ortrun infer": stack.enter_context(infer_one_at_a_time(args))} | {name: server.ask for name, server in servers.items()}
        for ask in tools.values():
            ask(photos[0])
        for _ in range(args.rounds):
            answers = {}
            for name in random.sample(list(tools), len(tools)):
                rate, answers[name] = many_clients(tools[name], photos) if name in servers else infer_folder(args, photos)
                rates[name].append(rate)
            same = same and answers["ortrun serve"] == answers["ortrun infer"]
            for photo in photos[:16]:
                for name in random.sample(list(tools), len(tools)):
                    time.sleep(0.1)  # lets the last one's threads stop spinning
                    latencies[name].append(milliseconds(tools[name], photo))
        added = statistics.median(overhead(servers["ortrun serve"], photo) for photo in photos[:32])

    print(f"| | images a second, {CLIENTS} clients | against infer | median ms, one client |\n|---|---|---|---|")
    for name in tools:
        rate = statistics.median(rates[name])
        print(f"| {name} | {rate:.1f} | {rate / statistics.median(rates['ortrun infer']):.0%} | {statistics.median(latencies[name]):.1f} |")
    print(f"\none client waits a median of {added:.1f} ms longer than the server's own decoding and model take")
    print(f"the server's detections are exactly infer's: {same}")
    return same


def abandon(server: Server, photo: bytes, sent: int) -> None:
    """Send so many bytes of a photo, and leave without an answer."""
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"POST /v1/infer HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n" % len(photo) + photo[:sent])


def memory(args: argparse.Namespace) -> bool:
    photo = args.input.read_bytes()
    with infer_one_at_a_time(args) as ask:
        want = ask(args.input)

    with contextlib.closing(start_ortrun(args, "--max-body", "1")) as server:
        mistakes: list[Callable[[], Any]] = [
            lambda: server.post(photo[: len(photo) // 2])[0],
            lambda: server.post(b"some text, which is no picture")[0],
            lambda: server.post(photo, "?classes=unheard-of")[0],
            lambda: server.post(bytes(2**20 + 1))[0],
            lambda: abandon(server, photo, len(photo) // 2),
            lambda: abandon(server, photo, len(photo)),
        ]

        def request(number: int) -> str:
            if number % 10 == 9:
                return str(mistakes[number // 10 % len(mistakes)]() or "abandoned")
            status, answer = server.post(photo)
            return "good" if status == 200 and answer["detections"] == want else "wrong"

        outcomes: collections.Counter[str] = collections.Counter()
        resident = []  # after each thousand
        with ThreadPoolExecutor(CLIENTS) as clients:
            for first in range(0, args.requests, 1000):
                outcomes.update(clients.map(request, range(first, first + 1000)))
                resident.append(server.resident_mib())

    growth = max(resident) / resident[0] - 1
    print("outcomes:", dict(outcomes))
    print("resident MiB after each thousand:", *(f"{mib:.1f}" for mib in resident))
    print(f"greatest growth after the first thousand: {growth:.1%}")
    return growth < 0.1 and set(outcomes) == {"good", "400", "413", "415", "abandoned"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["speed", "memory"])
    parser.add_argument("model")
    parser.add_argument("input", type=Path)
    parser.add_argument("--ortrun", default="ortrun")
    parser.add_argument("--photos", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--requests", type=int, default=20_000)
    args = parser.parse_args()
    passed = speed(args) if args.measure == "speed" else memory(args)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
