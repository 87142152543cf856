"""A transcript from elsewhere, as journal events."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from drybench.episodes.journal import Event
from drybench.llm.types import Reply


def transcript_events(transcript: Any) -> Iterator[Event]:
    """Reads SciGym's `{"Iteration 0": {user, assistant}}` and lists of `{role, content}`; keeps the rest as text."""
    if not transcript:
        return
    turns = _turns(transcript)
    if not turns:
        text = transcript if isinstance(transcript, str) else json.dumps(transcript, indent=1, default=str)
        yield {"event": "note", "title": "Transcript", "number": 0, "content": text}
    for number, turn in enumerate(turns):
        place = {"conversation": "0", "turn": number, "role": "main"}
        system = {"system": str(turn.get("system") or "")} if number == 0 else {}
        yield {"event": "message", **place, "text": str(turn.get("user") or ""), **system}
        if turn.get("assistant") is not None:
            yield {"event": "reply", **place, **asdict(Reply(str(turn["assistant"])))}


def _turns(transcript: Any) -> list[dict[str, Any]]:
    if isinstance(transcript, str):
        try:
            transcript = json.loads(transcript)
        except (ValueError, RecursionError):
            return []
    entries = list(transcript.values()) if isinstance(transcript, dict) else transcript
    if not isinstance(entries, list) or not all(isinstance(entry, dict | None) for entry in entries):
        return []
    turns: list[dict[str, Any]] = [{}]
    for entry in filter(None, entries):
        messages = {str(entry["role"]): entry.get("content")} if "role" in entry else entry
        for role in ("system", "user", "assistant"):
            if role in messages:
                if role in turns[-1] or "assistant" in turns[-1]:
                    turns.append({})
                turns[-1][role] = messages[role]
    return [turn for turn in turns if turn]
