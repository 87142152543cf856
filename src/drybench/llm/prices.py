"""What a call costs, and the most that it can cost."""

from dataclasses import dataclass
from typing import Any

from drybench.errors import UserError
from drybench.llm.settings import ModelSettings
from drybench.llm.types import Message

_TEMPLATE_TOKENS = 512
_TOKENS_PER_MESSAGE = 16
_ANTHROPIC_WRITE_FACTOR = {None: 1.0, "5m": 1.25, "1h": 2.0}


@dataclass(frozen=True)
class Usage:
    input: int
    """Cached tokens included."""
    output: int
    """Reasoning included."""
    cache_read: int = 0
    cache_write: int = 0
    charged_usd: float | None = None
    """What a gateway says that it charged."""


@dataclass(frozen=True)
class _Rates:
    input: float
    output: float
    cache_read: float
    cache_write: float


def input_bound(messages: list[Message]) -> int:
    """No token is shorter than a byte, and a chat template adds some of its own."""
    sizes = (len(message["content"].encode(errors="surrogatepass")) for message in messages)
    return _TEMPLATE_TOKENS + sum(size + _TOKENS_PER_MESSAGE for size in sizes)


class Tariff:
    """A model's prices, from the config or else from genai-prices."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self.source = "config"
        if settings.price is None:
            import genai_prices

            self._listing = _look_up(settings)
            self.source = (
                f"genai-prices {genai_prices.__version__}: {self._listing.provider.id}/{self._listing.model.id}"
            )

    def cost(self, usage: Usage) -> float:
        rates = self._rates(usage.input)
        plain = max(0, usage.input - usage.cache_read - usage.cache_write)
        cached = usage.cache_read * rates.cache_read + usage.cache_write * rates.cache_write
        computed = (plain * rates.input + cached + usage.output * rates.output) / 1e6
        return usage.charged_usd if usage.charged_usd and computed else computed

    def worst_case(self, input_tokens: int, output_tokens: int) -> float:
        rates = self._rates(input_tokens)
        dearest = max(rates.input, rates.cache_read, rates.cache_write)
        return (input_tokens * dearest + output_tokens * rates.output) / 1e6

    def _rates(self, input_tokens: int) -> _Rates:
        settings = self._settings
        given = settings.price.model_dump(exclude_none=True) if settings.price else self._listed_rates(input_tokens)
        write_factor = _ANTHROPIC_WRITE_FACTOR[settings.cache_ttl] if settings.provider == "anthropic" else 1
        return _Rates(**{"cache_read": given["input"], "cache_write": given["input"] * write_factor, **given})

    def _listed_rates(self, input_tokens: int) -> dict[str, float]:
        """Listed prices depend on the date, the time of day and the length of the input."""
        from datetime import UTC, datetime

        prices = vars(self._listing.model.get_prices(datetime.now(UTC)))
        for_an_hour = self._settings.provider == "anthropic" and self._settings.cache_ttl == "1h"
        names = {name: f"{name}_mtok" for name in ("input", "output", "cache_read", "cache_write")}
        if for_an_hour:
            names["cache_write"] = "cache_write_1h_mtok"
        return {rate: _tier(prices[name], input_tokens) for rate, name in names.items() if prices.get(name) is not None}


def _tier(price: Any, input_tokens: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if input_tokens > tier.start]
    return float(reached[-1] if reached else getattr(price, "base", price))


def _look_up(settings: ModelSettings) -> Any:
    from genai_prices import Usage as ListedUsage
    from genai_prices import calc_price

    places: list[dict[str, Any]] = [{"provider_api_url": settings.base_url}] if settings.base_url else []
    places.append({"provider_id": "google" if settings.provider == "gemini" else settings.provider})
    for place in places:
        try:
            listing = calc_price(ListedUsage(), settings.name, **place)
        except LookupError:
            continue
        if all(vars(listing.model_price).get(name) is not None for name in ("input_mtok", "output_mtok")):
            return listing
    raise UserError(
        f"no price is known for model '{settings.name}'. Check the name, or give `price: {{input: ..., output: ...}}` "
        "in USD per million tokens (both 0 for a free model)"
    )
