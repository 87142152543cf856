import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import provider as served
from support.calls import HELLO, Log, connect, converse
from support.processes import wait_until
from support.provider import Fault, Say, error, in_turn

from drybench.errors import Unfinished
from drybench.llm.faults import classify
from drybench.llm.spending import spent_usd


def gemini_429(message, quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "0.01s"}]
    message = f"You exceeded your current quota, please check your plan and billing details. {message}"
    return Fault(status=429, body=[{"error": {"code": 429, "message": message, "details": details}}])


@pytest.mark.parametrize("stream", [True, False])
def test_every_transient_fault_is_retried_and_counted(sdk, stream, provider, ledger):
    faults = [*served.TRANSIENT.values(), gemini_429("limit: 10", "RequestsPerMinute")]
    provider.reply = in_turn(*faults, "Done.")
    client, log = connect(provider.model(sdk, stream=stream, max_attempts=20, retry_wait_s=0), ledger), Log()
    reply = client.complete(HELLO, log)
    assert (reply.text, log.replies, client.stopped) == ("Done.", [reply], None)
    assert len(log.attempts) == len(provider.log) == len(faults) + 1
    plain_status = [fault.kind == "status" and fault.status != 200 for fault in faults]
    assert [cost for _, cost in log.failures] == [0 if plain else log.attempts[0] for plain in plain_status]
    assert spent_usd(ledger.folder) == pytest.approx(reply.cost_usd + sum(cost for _, cost in log.failures))


@pytest.mark.parametrize("kind", served.SLOW)
def test_a_silent_or_trickling_server_is_given_up_on(sdk, kind, provider, ledger):
    provider.reply, log = in_turn(served.SLOW[kind]), Log()
    with pytest.raises(Unfinished, match="no reply after 1 attempts"):
        connect(provider.model(sdk, timeout_s=0.1, max_attempts=1), ledger).complete(HELLO, log)
    assert [cost for _, cost in log.failures] == log.attempts == [spent_usd(ledger.folder)]


def test_retries_are_bounded_and_leave_the_model_running(sdk, provider, ledger):
    provider.reply = in_turn(*[served.OVERLOADED] * 3, "Back.")
    client = connect(provider.model(sdk, max_attempts=3), ledger)
    with pytest.raises(Unfinished, match="3 attempts.*Overloaded"):
        client.complete(HELLO, Log())
    assert len(provider.log) == 3
    assert client.complete(HELLO, Log()).text == "Back."


def test_retry_after_is_waited_for(sdk, provider, ledger):
    provider.reply = in_turn(served.rate_limit(0.2), "OK")
    connect(provider.model(sdk, retry_wait_s=0), ledger).complete(HELLO, Log())
    assert provider.log[1].time - provider.log[0].time >= 0.2


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
        ({"retry-after": "Sat, 02 Jan 2027 10:00:30 GMT", "date": "Sat, 02 Jan 2027 10:00:00 GMT"}, 30),
        ({"retry-after": "soon"}, 0),
        ({"retry-after": "nan"}, 0),
    ],
)
def test_forms_of_retry_after(headers, seconds):
    assert classify(429, {}, headers).retry_after_s == seconds


STOPS = {
    "key was refused": served.BAD_KEY,
    "access was refused": error(403, "permission_error"),
    "no credit": served.NO_CREDIT,
    "model's name": served.UNKNOWN_MODEL,
    "temperature is not supported": served.BAD_REQUEST,
    "HTTP 422: Bad field": error(422, "validation", "Bad field"),
    "quota.*exceeded": served.QUOTA,
    "quota.*Spent": error(429, "rate_limit_error", "Spent", details={"error_code": "enforced_spend_limit_reached"}),
    "quota.*limit: 250": gemini_429("limit: 250", "GenerateRequestsPerDayPerProjectPerModel"),
    "quota.*limit: 0": gemini_429("limit: 0, model: pro", "RequestsPerMinute"),
    "no credit.*200": Fault(status=200, error={"code": 402, "message": "Insufficient credits"}),
    "asks to wait 86400 s": served.rate_limit(86_400),
    "redirects": Fault(status=307, headers={"location": "/elsewhere"}),
    "lower max_output_tokens": error(400, "BadRequestError", "This model's maximum context length is 8192 tokens."),
}


@pytest.mark.parametrize("reason", STOPS)
def test_a_lasting_fault_stops_the_model_after_one_request(sdk, reason, provider, ledger):
    provider.reply = in_turn(STOPS[reason], "OK")
    client = connect(provider.model(sdk), ledger)
    for _ in range(2):
        with pytest.raises(Unfinished, match=reason) as raised:
            client.complete(HELLO, Log())
        assert str(raised.value) == client.stopped
    assert len(provider.log) == 1


def test_stopping_ends_waits_for_slots_and_retries_but_not_other_models(provider, ledger):
    go = threading.Event()
    replies = in_turn(served.rate_limit(500), served.BAD_KEY, "OK")
    provider.reply = lambda messages: (len(provider.log) == 1 or go.wait(60)) and replies(messages)
    client = connect(provider.model(concurrency=1), ledger)
    with ThreadPoolExecutor(6) as threads:
        calls = [threads.submit(client.complete, HELLO, Log()) for _ in range(6)]
        wait_until(lambda: len(provider.log) == 2)
        go.set()
    assert {str(call.exception()) for call in calls} == {client.stopped}
    assert len(provider.log) == 2
    assert connect(provider.model(name="other"), ledger).complete(HELLO, Log()).text == "OK"


def test_an_oversized_request_ends_only_its_episode(sdk, provider, ledger):
    provider.reply = in_turn(error(413, "request_too_large", "Too large."), "OK")
    client = connect(provider.model(sdk), ledger)
    with pytest.raises(Unfinished, match="Too large"):
        client.complete(HELLO, Log())
    assert client.complete(HELLO, Log()).text == "OK"


@pytest.mark.parametrize("bound", [{"max_attempts": 3}, {"max_attempts": 10**6, "unreachable_s": 0.05}])
def test_an_unreachable_server_stops_the_model_and_costs_nothing(sdk, bound, provider, ledger):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url, log = f"http://127.0.0.1:{not_listening.getsockname()[1]}", Log()
        client = connect(provider.model(sdk, base_url=url, **bound), ledger)
        with pytest.raises(Unfinished, match="cannot be reached"):
            client.complete(HELLO, log)
    assert client.stopped and "127.0.0.1" not in client.stopped + str(log.failures)
    assert spent_usd(ledger.folder) == 0


def test_a_web_page_in_place_of_a_model_stops_it(sdk, provider, ledger):
    provider.reply = in_turn(served.TRANSIENT["200 that is not JSON"])
    client = connect(provider.model(sdk, max_attempts=2), ledger)
    with pytest.raises(Unfinished, match="check base_url"):
        client.complete(HELLO, Log())
    assert client.stopped


OUTCOMES = [
    (served.REFUSAL, "refused"),
    (served.POLICY, "refused"),
    (error(400, "invalid_request_error", code="bio_policy"), "refused"),
    (served.EMPTY, "stop"),
    (Say(None, "length", reasoning="Hmm"), "length"),
    (Say(ending="model_context_window_exceeded"), "context_full"),
    (Say(ending="something_new"), "stop"),
    (error(400, "invalid_request_error", code="context_length_exceeded"), "context_full"),
    (error(400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"), "context_full"),
    (error(400, "BadRequestError", "This model's maximum context length is 32768 tokens."), "context_full"),
    (error(500, "exceed_context_size_error"), "context_full"),
]


def test_refusals_empty_replies_and_a_full_context_are_replies(sdk, provider, ledger):
    client = connect(provider.model(sdk), ledger)
    for outcome, ending in OUTCOMES:
        provider.reply, log = in_turn(outcome), Log()
        reply = client.complete(HELLO, log)
        assert (reply.text, reply.ending, log.replies, log.failures) == ("", ending, [reply], [])
    assert len(provider.log) == len(OUTCOMES)
    assert spent_usd(ledger.folder) == pytest.approx(provider.bill_usd)


def test_endings_that_gateways_invent(provider, ledger):
    provider.reply = in_turn(Say("Half", "error"), Say("", None), Say("", "content-filter"))
    reply = connect(provider.model(), ledger).complete(HELLO, Log())
    assert (reply.ending, reply.details["ending"], len(provider.log)) == ("refused", "content-filter", 3)


def test_a_refusal_in_its_own_field(provider, ledger):
    choice = {"message": {"content": None, "refusal": "I will not."}, "finish_reason": "stop"}
    provider.reply = in_turn(Fault(status=200, body={"choices": [choice]}))
    reply = connect(provider.model(), ledger).complete(HELLO, Log())
    assert (reply.ending, reply.text) == ("refused", "I will not.")


@pytest.mark.parametrize("expected", [None, "v1"])
def test_a_change_of_model_stops_it_and_is_paid_but_not_kept(sdk, expected, provider, ledger):
    provider.reply = in_turn(Say("One", model="v1"), Say("Two", model="v2"))
    client, log = connect(provider.model(sdk), ledger), Log()
    client.complete(HELLO, Log())
    if expected:  # as after a restart
        client = connect(provider.model(sdk), ledger)
    with pytest.raises(Unfinished, match="'v2', not from 'v1'"):
        client.complete(HELLO, log, expected_model=expected)
    assert client.stopped and not log.replies
    assert log.failures[0][1] == pytest.approx(provider.log[1].cost_usd)


def test_input_that_stops_growing_is_flagged(provider, ledger, caplog):
    counts = [3000, 4096, 4096, 3900]
    provider.reply = in_turn(*(Say("OK", usage={"prompt_tokens": n, "completion_tokens": 1}) for n in counts))
    replies = converse(connect(provider.model(), ledger), "abcd")
    assert [reply.details.get("input_truncated", False) for reply in replies] == [False, False, True, True]
    assert caplog.text.count("dropping history") == 1


def test_a_server_that_ignores_the_output_limit_is_stopped(provider, ledger):
    provider.reply = in_turn(Say("Long", usage={"prompt_tokens": 9, "completion_tokens": 90_000}))
    client = connect(provider.model(), ledger)
    assert client.complete(HELLO, Log()).cost_usd == spent_usd(ledger.folder) > 1
    assert "output_limit_parameter" in client.stopped


def test_a_journal_that_cannot_be_written_releases_the_reservation(provider, ledger):
    class Full(Log):
        def attempt(self, *_):
            raise Unfinished("the disk is full")

    client = connect(provider.model(concurrency=1), ledger)
    with pytest.raises(Unfinished, match="disk is full"):
        client.complete(HELLO, Full())
    assert not provider.log
    assert client.complete(HELLO, Log()).cost_usd == spent_usd(ledger.folder)


def test_other_calls_wait_too_when_rate_limits_go_on(provider, ledger):
    provider.reply = in_turn(served.rate_limit(0), served.rate_limit(0.2), "OK")
    client = connect(provider.model(max_attempts=1), ledger)
    for _ in range(2):
        with pytest.raises(Unfinished):
            client.complete(HELLO, Log())
    client.complete(HELLO, Log())
    assert provider.log[2].time - provider.log[1].time >= 0.2


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["error", "code", "type", "message"]), inner),
    max_leaves=6,
)


@given(st.sampled_from([200, 400, 429, 503]), JSON, st.text(max_size=10))
def test_any_error_body_is_classified(status, body, retry_after):
    fault = classify(status, body, {"retry-after": retry_after})
    assert f"HTTP {status}" in fault.message
    if fault.kind == "transient":
        assert fault.billed == (status == 200)
