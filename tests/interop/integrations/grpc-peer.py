"""The service `check.Echo` and its checks, on grpcio.

    grpc-peer.py serve [SPEED]
    grpc-peer.py ADDR CASE

Every message is a BytesValue. Say and Chat answer each with itself, except that "fail" and
"fail padded" give an error status, and "hang" waits until the call is cancelled. NextEvent reports on
such a call. Join gives its messages as one, and Split gives its message in pieces.

Only this server knows two more messages. "restart GRACE PAUSE" stops it, with so many seconds for the running
calls, and starts it again after the pause. "once ..." fails if it has come before.

SPEED scales the server's ping policy, for a client whose clock runs that many times too fast.
"""

import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
from google.protobuf.wrappers_pb2 import BytesValue

METHODS = {
    "Say": "unary_unary",
    "Join": "stream_unary",
    "Split": "unary_stream",
    "Chat": "stream_stream",
    "NextEvent": "unary_unary",
}
FAILURE = (grpc.StatusCode.NOT_FOUND, "100% übel")
LARGE = 3_000_000
DEFAULT_MIN_PING_INTERVAL_MS = 300_000


def encode(value):
    return BytesValue(value=value).SerializeToString()


def decode(message):
    return BytesValue.FromString(message).value


def pattern(length):
    return (bytes(range(251)) * (length // 251 + 1))[:length]


def pieces(whole):
    return (whole[start : start + 1000] for start in range(0, len(whole), 1000))


class Echo:
    def __init__(self):
        self.events = queue.Queue()
        self.restarts = queue.Queue()
        self.seen = set()

    def answer(self, message, context):
        if message == b"fail":
            context.abort(*FAILURE)
        if message == b"fail padded":
            context.abort(grpc.StatusCode.NOT_FOUND, "no such user: ")
        if message.startswith(b"restart "):
            self.restarts.put(map(float, message.split()[1:]))
        if message.startswith(b"once "):
            if message in self.seen:
                context.abort(grpc.StatusCode.ALREADY_EXISTS, "served twice")
            self.seen.add(message)
        if message == b"hang":
            ended = threading.Event()
            context.add_callback(ended.set)
            self.events.put(b"hanging")
            ended.wait()
            self.events.put(b"cancelled")
        return message

    def Say(self, message, context):
        answer = self.answer(message, context)
        context.send_initial_metadata([item for item in context.invocation_metadata() if item.key == "x-token"])
        return answer

    def Join(self, messages, _):
        return b"".join(messages)

    def Split(self, message, _):
        return pieces(message)

    def Chat(self, messages, context):
        return (self.answer(message, context) for message in messages)

    def NextEvent(self, *_):
        return self.events.get()


def serve(speed=1):
    echo = Echo()
    handlers = {
        name: getattr(grpc, f"{shape}_rpc_method_handler")(getattr(echo, name), decode, encode)
        for name, shape in METHODS.items()
    }
    service = grpc.method_handlers_generic_handler("check.Echo", handlers)
    options = [("grpc.http2.min_ping_interval_without_data_ms", DEFAULT_MIN_PING_INTERVAL_MS // speed)]
    port = 0
    while True:
        server = grpc.server(ThreadPoolExecutor(8), [service], options=options)
        port = server.add_insecure_port(f"127.0.0.1:{port}")
        server.start()
        print(f"listening 127.0.0.1:{port}", flush=True)
        grace, pause = echo.restarts.get()
        server.stop(grace).wait()
        time.sleep(pause)


def unary(echo):
    for length in (0, 5, LARGE):
        token = ("x-token", str(length))
        answer, call = echo.Say.with_call(pattern(length), metadata=[token])
        assert token in call.initial_metadata()
        assert answer == pattern(length)


def many_at_once(echo):
    calls = [echo.Say.future(pattern(length)) for length in range(500)]
    for length, call in enumerate(calls):
        assert call.result() == pattern(length)


def client_streaming(echo):
    assert echo.Join(pieces(pattern(LARGE))) == pattern(LARGE)


def server_streaming(echo):
    assert list(echo.Split(pattern(LARGE))) == list(pieces(pattern(LARGE)))


def both_streaming(echo):
    outbox, answers = start_chat(echo)
    for length in (0, 5, LARGE, 5):
        outbox.put(pattern(length))
        assert next(answers) == pattern(length)
    outbox.put(None)
    assert list(answers) == []


def error_status(echo):
    expect_failure(echo.Say.future(b"fail"))


def error_in_stream(echo):
    outbox, answers = start_chat(echo)
    outbox.put(b"fail")
    expect_failure(answers)


def cancel_unary(echo):
    cancel_once_hanging(echo, echo.Say.future(b"hang"))


def cancel_stream(echo):
    outbox, answers = start_chat(echo)
    outbox.put(b"hang")
    cancel_once_hanging(echo, answers)


def deadline(echo):
    assert echo.Say(b"in time", timeout=30) == b"in time"
    assert echo.Say.future(b"hang", timeout=0.5).code() == grpc.StatusCode.DEADLINE_EXCEEDED
    assert [echo.NextEvent(b""), echo.NextEvent(b"")] == [b"hanging", b"cancelled"]


def start_chat(echo):
    """Gives a call that has had one answer, and is open both ways. None in the outbox ends it."""
    outbox = queue.Queue()
    outbox.put(b"first")
    answers = echo.Chat(iter(outbox.get, None))
    assert next(answers) == b"first"
    return outbox, answers


def expect_failure(call):
    assert (call.code(), call.details()) == FAILURE, call


def cancel_once_hanging(echo, call):
    assert echo.NextEvent(b"") == b"hanging"
    assert call.cancel()
    assert echo.NextEvent(b"") == b"cancelled"


def check(address, case):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        calls = {name: getattr(channel, shape)(f"/check.Echo/{name}", encode, decode) for name, shape in METHODS.items()}
        globals()[case.replace("-", "_")](SimpleNamespace(**calls))


if sys.argv[1] == "serve":
    serve(*map(int, sys.argv[2:]))
else:
    check(*sys.argv[1:])
