"""Rendering an explanation as lines of text."""

import textwrap
import time
from collections.abc import Iterator

from trainyard.api.text import plain
from trainyard.cli.terminal.output import COLOURS
from trainyard.client.manifests import yaml_text
from trainyard.views import summaries
from trainyard.views.explanation import Explanation

MAX_EVENTS = 30


def lines(explanation: Explanation) -> Iterator[tuple[str, str | None]]:
    """Yield each line with its colour."""
    status, timeline = explanation.job.status, explanation.timeline
    yield explanation.headline, COLOURS.get(status.phase)
    yield from ((_indented(fact), None) for fact in explanation.facts)
    if explanation.merged:
        yield "\nThe job with its template", "cyan"
        yield _indented(yaml_text.dump([explanation.merged])), None
    yield f"\nTimeline ({summaries.attempts(status)})", "cyan"
    if len(timeline) > MAX_EVENTS:
        yield f"  ({len(timeline) - MAX_EVENTS} earlier entries: see -o yaml)", None
    for event in timeline[-MAX_EVENTS:]:
        at = time.strftime("%b %d %H:%M:%S", time.localtime(event.time))
        what = ": ".join(filter(None, [event.reason, " ".join(event.message.split())]))
        yield f"  {at}  {what}", "yellow" if event.warning else None
    if status.last_failure:
        yield f"\nLast failure ({summaries.culprit(status.last_failure)})", "cyan"
        yield _indented(explanation.traceback), None
    if explanation.advice:
        yield "\nWhat to try", "cyan"
        yield from ((f"  - {line}", None) for line in explanation.advice)


def _indented(text: str) -> str:
    return textwrap.indent(plain(text).rstrip(), "  ")
