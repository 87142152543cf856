import json
import ssl
import subprocess
import sys

import pytest
from genai_prices import Usage, calc_price
from hypothesis import given
from hypothesis import strategies as st
from support import provider as served
from support.calls import HELLO, Log, connect, converse
from support.needs import program
from support.provider import Provider, Say, error, in_turn

from drybench.errors import Unfinished, UserError
from drybench.llm.answers import split_thoughts, well_formed
from drybench.llm.client import preflight
from drybench.llm.settings import ModelSettings
from drybench.llm.spending import spent_usd

KEY = "dummy-key-0123456789"
FREE = {"input": 0, "output": 0}


def settings(**given):
    return ModelSettings.parse({"provider": "openai", "name": "m"} | given, "model")


def test_only_what_is_set_is_sent(provider, ledger):
    thinking = {"type": "enabled", "budget_tokens": 2048}
    cases = [
        ("openai", {}, {"max_completion_tokens": 16_384}),
        ("gemini", {"effort": "low"}, {"max_completion_tokens": 16_384, "reasoning_effort": "low"}),
        (
            "openai",
            {"temperature": 0, "seed": 0, "output_limit_parameter": "max_tokens", "extra_body": {"top_k": 5}},
            {"temperature": 0, "seed": 0, "max_tokens": 16_384, "top_k": 5},
        ),
        ("anthropic", {}, {"max_tokens": 16_384, "stream": True, "cache_control": {"type": "ephemeral"}}),
        (
            "anthropic",
            {"cache_ttl": None, "effort": "high", "thinking": 2048, "max_output_tokens": 64_000},
            {"max_tokens": 64_000, "stream": True, "output_config": {"effort": "high"}, "thinking": thinking},
        ),
    ]
    for sdk, overrides, sent in cases:
        reply = connect(provider.model(sdk, **overrides), ledger).complete(HELLO, Log())
        assert provider.log[-1].parameters == reply.details["sent"] == {"model": "scripted"} | sent
        assert provider.log[-1].messages == HELLO


@pytest.mark.parametrize("ttl", ["5m", "1h"])
def test_cached_and_reasoning_tokens_cost_what_the_provider_bills(sdk, ttl, provider, ledger):
    provider.reply = in_turn(Say("An answer. " * 30, reasoning="A thought. " * 30))
    price = {"input": 3, "output": 15, "cache_read": 0.3}
    replies = converse(connect(provider.model(sdk, price=price, cache_ttl=ttl), ledger), ["data " * 1000] * 4)
    for reply, request in zip(replies, provider.log, strict=True):
        assert (reply.input_tokens, reply.output_tokens) == (request.input_tokens, request.output_tokens)
        assert reply.cost_usd == pytest.approx(request.cost_usd)
    assert provider.log[-1].cache_read_tokens > 0.7 * provider.log[-1].input_tokens
    assert spent_usd(ledger.folder) == pytest.approx(provider.bill_usd)


@pytest.mark.parametrize("read", [5000, 300_000])
@pytest.mark.parametrize(("sdk", "name"), [("anthropic", "claude-sonnet-4-5"), ("openai", "gpt-5.6")])
def test_listed_prices_agree_with_genai_prices(sdk, name, read, provider, ledger):
    cache = {"cached_tokens": read, "cache_write_tokens": 700}
    usage = {"prompt_tokens": read + 800, "completion_tokens": 50, "prompt_tokens_details": cache}
    usage |= {"input_tokens": 100, "output_tokens": 50}
    usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": 700}
    provider.reply = in_turn(Say("OK", usage=usage))
    reply = connect(provider.model(sdk, name=name, price=None), ledger).complete(HELLO, Log())
    listed = Usage(input_tokens=read + 800, cache_read_tokens=read, cache_write_tokens=700, output_tokens=50)
    assert reply.cost_usd == pytest.approx(float(calc_price(listed, name, provider_id=sdk).total_price))
    assert reply.details["price"].startswith("genai-prices ")


def test_the_worst_case_covers_a_token_for_every_byte(provider, ledger):
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 40_020, "output_tokens": 100}
    provider.reply, log = in_turn(Say("OK", usage=usage)), Log()
    client = connect(provider.model("anthropic", max_output_tokens=100), ledger)
    reply = client.complete([{"role": "user", "content": "🧬" * 10_000}], log)
    assert reply.cost_usd <= log.attempts[0] < 1.05 * reply.cost_usd


def test_thinking_that_gemini_leaves_out_is_billed(provider, ledger):
    provider.reply = in_turn(Say("OK", usage={"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 915}))
    assert connect(provider.model("gemini"), ledger).complete(HELLO, Log()).output_tokens == 905


def test_a_gateways_own_charge_stands(provider, ledger):
    provider.reply = in_turn(Say("OK", usage={"prompt_tokens": 10, "completion_tokens": 5, "cost": 0.004}))
    assert connect(provider.model(), ledger).complete(HELLO, Log()).cost_usd == 0.004


def test_a_reply_without_usage_costs_its_worst_case(sdk, provider, ledger):
    provider.reply, log = in_turn(Say("OK", usage={})), Log()
    reply = connect(provider.model(sdk), ledger).complete(HELLO, log)
    assert reply.cost_usd == log.attempts[0] == spent_usd(ledger.folder) > 0


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    "say",
    [
        Say("Act.", reasoning="Why."),
        Say("Act.", reasoning="Why.", reasoning_field="reasoning_content"),
        Say("\n<think>Why.</think>\n\nAct."),
        Say("Why.\n</think>\n\nAct."),
    ],
)
def test_reasoning_is_kept_apart(say, stream, provider, ledger):
    provider.reply, provider.chunk_chars = in_turn(say), 3
    reply = connect(provider.model(stream=stream), ledger).complete(HELLO, Log())
    assert (reply.text, reply.reasoning) == ("Act.", "Why.")


def test_think_tags_that_are_cut_short_or_only_mentioned():
    assert split_thoughts("<think>I could submit") == ("I could submit", "")
    assert split_thoughts("Use <think>this</think>\nform") == ("", "Use <think>this</think>\nform")


def test_the_answer_is_taken_from_reasoning_only_if_asked(sdk, provider, ledger):
    provider.reply = in_turn(Say(None, reasoning="Act."))
    for asked, text in [(False, ""), (True, "Act.")]:
        assert connect(provider.model(sdk, answer_from_reasoning=asked), ledger).complete(HELLO, Log()).text == text


def test_a_refusal_is_retried_as_often_as_asked(sdk, provider, ledger):
    provider.reply, log = in_turn(served.REFUSAL), Log()
    assert connect(provider.model(sdk, retry_refusals=2), ledger).complete(HELLO, log).ending == "refused"
    assert (len(provider.log), len(log.failures), len(log.replies)) == (3, 2, 1)
    assert spent_usd(ledger.folder) == pytest.approx(provider.bill_usd)


@pytest.mark.parametrize(("highest", "limits"), [(None, [10]), (30, [10, 20, 30]), (500, [10, 20, 40])])
def test_an_exhausted_output_limit_is_raised_only_if_asked(highest, limits, provider, ledger):
    provider.reply = in_turn("word" * 35)
    client = connect(provider.model(max_output_tokens=10, raise_output_limit_to=highest), ledger)
    assert client.complete(HELLO, Log()).ending == ("stop" if highest == 500 else "length")
    assert [request.parameters["max_completion_tokens"] for request in provider.log] == limits


def test_odd_replies_do_not_break_later_requests(sdk, provider, ledger):
    provider.reply, provider.chunk_chars = in_turn("a\ud800b\0c\u2028", "", "\ud83e\uddec", "OK"), 1
    replies = converse(connect(provider.model(sdk, stream=True), ledger), ["\udc00\0", "b", "c", "d"])
    assert [reply.text for reply in replies] == ["a\ufffdb?c\u2028", "", "🧬", "OK"]


@given(st.text(st.characters(categories=["Cs", "Cc", "L", "So"])))
def test_well_formed_text_encodes_and_stays_as_it_is(text):
    assert b"\0" not in well_formed(text).encode()
    assert well_formed(well_formed(text)) == well_formed(text)


def test_keys_and_hosts_are_not_recorded_even_if_echoed(sdk, provider, ledger, monkeypatch):
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")
    echo = f"{KEY} or sk-abc***6789 at {provider.url}/v1 on 127.0.0.1"
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "key": KEY}
    provider.reply = in_turn(error(500, "x", echo), Say(KEY, reasoning=KEY, usage=usage), error(401, "x", echo))
    client, log = connect(provider.model(sdk, api_key_env="MY_KEY"), ledger), Log()
    client.complete(HELLO, log)
    with pytest.raises(Unfinished) as raised:
        client.complete(HELLO, log)
    assert KEY in str(provider.log[0].headers)
    recorded = f"{vars(log)} {raised.value} {client.settings.public()}"
    assert not any(private in recorded for private in (KEY, "sk-abc", "127.0.0.1"))


@pytest.mark.parametrize("sdk", ["openai", "anthropic", "gemini"])
def test_ones_own_server_is_not_sent_the_usual_keys(sdk, provider, ledger, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, f"Authorization: Bearer {KEY}")
    connect(provider.model(sdk), ledger).complete(HELLO, Log())
    assert KEY not in str(provider.log[0].headers)


@pytest.mark.parametrize("ending", ["/v1/", "/v1/chat/completions", "/v1/messages"])
def test_base_url_as_people_paste_it(sdk, ending, provider, ledger):
    connect(provider.model(sdk, base_url=provider.url + ending), ledger).complete(HELLO, Log())
    assert provider.log[0].path == ("/v1/messages" if sdk == "anthropic" else "/v1/chat/completions")


def test_the_proxy_variable_is_honoured(sdk, provider, ledger, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with Provider(in_turn("From the proxy.")) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert connect(provider.model(sdk), ledger).complete(HELLO, Log()).text == "From the proxy."
    assert proxy.log[0].path.startswith(provider.url)


def test_the_certificate_variable_is_honoured(sdk, ledger, tmp_path, monkeypatch):
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert"
    command = [program("openssl"), *options.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with Provider(tls=tls) as provider:
        with pytest.raises(Unfinished, match="set SSL_CERT_FILE"):
            connect(provider.model(sdk), ledger).complete(HELLO, Log())
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert connect(provider.model(sdk), ledger).complete(HELLO, Log()).text == "OK"
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent"))
        with pytest.raises(UserError, match="SSL_CERT_FILE"):
            connect(provider.model(sdk), ledger)


def test_a_probe_is_tiny_and_counted(sdk, provider, ledger):
    provider.reply = in_turn("On and on. " * 1000)
    assert connect(provider.model(sdk), ledger).probe().output_tokens <= 256
    assert spent_usd(ledger.folder) == pytest.approx(provider.bill_usd)


def test_preflight_needs_a_key_and_a_price(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(UserError, match="OPENAI_API_KEY"):
        preflight(settings(price=FREE))
    with pytest.raises(UserError, match="no price is known for model 'm'"):
        preflight(settings(base_url="http://127.0.0.1:1"))
    preflight(settings(base_url="http://127.0.0.1:1", price=FREE))


def test_identity_holds_only_what_determines_replies():
    incidental = {"base_url": "http://127.0.0.1:1", "api_key_env": "K", "concurrency": 3, "price": FREE}
    incidental |= {"timeout_s": 5, "max_attempts": 2, "cache_ttl": "1h", "stream": True}
    assert settings(**incidental).identity() == {"provider": "openai", "name": "m"}
    telling = {"temperature": 0, "max_output_tokens": 9, "seed": 0, "effort": "low", "extra_body": {"top_p": 0.5}}
    telling |= {"retry_refusals": 1, "raise_output_limit_to": 99, "answer_from_reasoning": True}
    assert settings(**telling).identity() == {"provider": "openai", "name": "m"} | telling
    assert json.loads(json.dumps(settings(**incidental).public()))["price"]["input"] == 0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"provider": "antropic"}, "did you mean 'anthropic'"),
        ({"temprature": 1}, "did you mean 'temperature'"),
        ({"max_tokens": 1}, "did you mean 'max_output_tokens'"),
        ({"base_url": "localhost:8080"}, "model.base_url: must be an address"),
        ({"base_url": "http://localhost:port"}, "model.base_url"),
        ({"api_key_env": KEY}, "not the key itself"),
        ({"api_key": KEY}, "did you mean 'api_key_env'"),
        ({"price": {"input": 1}}, "model.price.output"),
        ({"provider": "gemini", "seed": 1}, "does not take 'seed'"),
        ({"provider": "anthropic", "thinking": 20_000}, "below max_output_tokens"),
        ({"extra_body": {"n": 5}}, "cannot set 'n'"),
    ],
)
def test_bad_settings_are_named(given, message):
    with pytest.raises(UserError, match=message) as raised:
        settings(**given)
    assert KEY not in str(raised.value)


def test_no_sdk_is_imported_before_it_is_needed():
    code = (
        "import sys, drybench.llm.client; print({'openai', 'anthropic', 'httpx2', 'genai_prices'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
