"""The two models, and their prompts. One call that is refused or too long costs only that call."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from drybench.agents.autoscilab.settings import PROMPTS, AutoSciLabSettings
from drybench.agents.autoscilab.spaces.space import Space
from drybench.agents.autoscilab.textbook import ENZYME_LAWS
from drybench.agents.contract import Context, ContextFull, Conversation, Refused
from drybench.labs.display import display_table
from drybench.labs.open_lab import OpenLab
from drybench.labs.templates import Templates

_MAX_TABLE_CHARS = 30_000


class Advisers:
    def __init__(self, lab: OpenLab, context: Context, space: Space) -> None:
        settings: AutoSciLabSettings = context.settings
        primer = ENZYME_LAWS if settings.primer and lab.name == "chem" else {}
        self._context = context
        self._prompts = Templates(
            settings.prompts, PROMPTS, brief=lab.brief, protocol=lab.protocol, kind=space.kind, axes=space.axes
        )
        self._system = self._prompts.render("autoscilab_system", primer=primer)
        self._rows = dict.fromkeys(("main", "small"), settings.shown_rows)
        self._answered = False
        self._failure: Exception | None = None

    def ask(self, role: str, template: str, space: Space, samples: int = 1, **values: Any) -> list[str]:
        """The replies that came. After a full context, this model's prompts show half as many rows."""
        table = space.table()
        shown = table.tail(self._rows[role]).reset_index(drop=True)
        prompt = self._prompts.render(
            template, table=display_table(shown, _MAX_TABLE_CHARS), rows=len(table), shown=len(shown), **values
        )
        conversations = [self._context.model(role).conversation(self._system) for _ in range(samples)]
        with ThreadPoolExecutor(samples) as pool:
            futures = [pool.submit(_reply, conversation, prompt) for conversation in conversations]
        results = [future.result() for future in futures]
        failures = [result for result in results if isinstance(result, Exception)]
        for failure in failures:
            self._context.note("No reply", {"model": role, "reason": str(failure)[:500]})
        if any(isinstance(failure, ContextFull) for failure in failures):
            self._rows[role] = max(len(shown) // 2, 1)
        if role == "main":
            self._answered |= not failures
            self._failure = next(iter(failures), self._failure)
        return [result for result in results if isinstance(result, str)]

    def require_an_answer(self) -> None:
        """If the main model never answered, the episode's score must not be counted as its work."""
        if self._failure and not self._answered:
            raise self._failure


def _reply(conversation: Conversation, prompt: str) -> str | Exception:
    try:
        return conversation.say(prompt).text
    except (Refused, ContextFull) as failure:
        return failure
