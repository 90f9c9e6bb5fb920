"""An OpenAI-compatible server on 127.0.0.1 that classifies by the sample model, and can fail."""

import json
import math
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mihakk.attack.sample import sample_model

PROMPT = 'Answer as in {"class": "good"}.\n<text>{text}</text>'


class Service(ThreadingHTTPServer):
    """`fault` gets a request's number and text, and may give a status to fail with, or a reply."""

    request_queue_size = 64

    def __init__(self, gives_scores, fault):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.gives_scores, self.fault, self.lock = gives_scores, fault, threading.Lock()
        self.requests = self.busy = self.most_busy = 0
        self.answered = []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, {"object": "list", "data": [{"id": "sample", "object": "model"}]})

    def do_POST(self):
        service, asked = (
            self.server,
            json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
        )
        text = re.search("<text>(.*)</text>", asked["messages"][0]["content"], re.S)[1]
        with service.lock:
            service.requests, service.busy = service.requests + 1, service.busy + 1
            service.most_busy = max(service.most_busy, service.busy)
            fault = service.fault(service.requests, text)
        time.sleep(0.005)
        with service.lock:
            service.busy -= 1
        if isinstance(fault, int) or (asked.get("logprobs") and not service.gives_scores):
            status = fault if isinstance(fault, int) else 400
            return self.send(status, {"error": {"message": self.headers["Authorization"]}})
        service.answered.append(text)
        shares = sample_model().predict_proba([text])[0]
        words = [
            {"token": word, "logprob": math.log(share), "bytes": None}
            for word, share in zip((" Bad", "good"), shares, strict=True)
        ]
        best = words[shares.argmax()]
        choice = {"message": {"role": "assistant", "content": fault or f"{best['token']}."}}
        if asked.get("logprobs"):
            choice["logprobs"] = {"content": [best | {"top_logprobs": words}]}
        self.send(200, {"choices": [choice | {"index": 0, "finish_reason": "stop"}]})

    def send(self, status, content):
        body = json.dumps(content).encode()
        self.send_response(status)
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (headers | {"retry-after-ms": 1}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(gives_scores=True, fault=lambda number, text: None):
    sample_model()
    with Service(gives_scores, fault) as service:
        threading.Thread(target=service.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield service
        finally:
            service.shutdown()
