"""The live screen that trainyard watch shows in a terminal."""

import contextlib
import threading
import time
from collections.abc import Iterator

from rich.console import Console, ConsoleOptions, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from trainyard.api.model import epoch
from trainyard.api.text import duration, plain
from trainyard.cli.terminal import curve
from trainyard.cli.terminal.output import COLOURS
from trainyard.client import Client, Event, Job, KeptJob, Pod, Status, TrainyardError
from trainyard.client.following import Update
from trainyard.views import summaries, tables
from trainyard.views.series import Series

MAX_WIDTH = 120
MAX_PODS = 6
MAX_EVENTS = 3
NARROW = 70
HISTORY_SECONDS = 10


def run(client: Client, name: str, console: Console) -> Status:
    board = Dashboard(client.get(name))
    loader = threading.Thread(target=_load_history, args=(board,), daemon=True)
    loader.start()
    with Live(board, console=console, refresh_per_second=2):
        for update in client.follow(name, logs=False):
            board.note(update)
        loader.join(HISTORY_SECONDS)
    return board.job.status


def show_kept(kept: KeptJob, console: Console) -> Status:
    """Draw the screen once, from the job's history."""
    board = Dashboard(kept.job)
    board.begin_with(Series.of(kept.metrics()))
    console.print(board)
    return kept.job.status


def _load_history(board: "Dashboard") -> None:
    with contextlib.suppress(TrainyardError):  # the curve then begins now, as its axis shows
        board.begin_with(Series.of(KeptJob.of(board.job).metrics()))


def _line(text: str, style: str = "") -> Text:
    return Text(plain(text).replace("\n", " "), style, no_wrap=True, overflow="ellipsis")


class Dashboard:
    """The screen for one job. Another thread draws it, so its attributes are replaced and never changed in place."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._pods: dict[str, Pod] = {}
        self._events: list[Event] = []
        self._series, self._lock = Series(), threading.Lock()

    def begin_with(self, history: Series) -> None:
        """Put the curve of the job's history before the points that have been seen."""
        with self._lock:
            seen = self._series.points if self._series.metric == history.metric else ()
            later = tuple(point for point in seen if history.points and point[0] > history.points[-1][0])
            self._series = Series(history.metric, history.points + later) if history.points else self._series

    def note(self, update: Update) -> None:
        if isinstance(update, Pod):
            self._pods = {name: pod for name, pod in (self._pods | {update.name: update}).items() if not pod.gone}
        elif isinstance(update, Event):
            self._events = [*self._events, update][-MAX_EVENTS:]
        elif isinstance(update, Job):
            with self._lock:
                self.job, self._series = update, self._series.extended(update.status.progress)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        width = min(options.max_width, MAX_WIDTH)
        above, below = [*self._heading(), *self._progress(width)], [*self._pod_table(width), *self._history()]
        used = sum(len(console.render_lines(part, options)) for part in (*above, *below))
        height = min(8, console.height - used - 4)
        drawn = curve.draw(self._series, width, height) if height >= 2 and not options.ascii_only else []
        chart = [Text(), _line(self._series.metric, "dim"), *(_line(row, "cyan") for row in drawn)] if drawn else []
        yield from (*above, *chart, *below)

    def _heading(self) -> Iterator[RenderableType]:
        job, status = self.job, self.job.status
        age = (epoch(status.completion_time) if status.completion_time else time.time()) - job.created
        phase = (str(status.phase), f"bold {COLOURS.get(status.phase, '')}")
        yield Text.assemble((job.name, "bold"), "  ", phase, "  ", duration(max(0, age)))
        yield Text(plain(status.message or status.reason)[:400])
        goodput = status.time and status.time.goodput_percent
        restarts = f"{summaries.counted(status.restarts, 'restart')}: {summaries.attempts(status)}"
        yield Text(restarts + (f", goodput {goodput:.0f}%" if goodput else ""), "dim")
        if size := summaries.size(job.spec, status):
            yield Text(size, "dim")

    def _progress(self, width: int) -> Iterator[RenderableType]:
        status = self.job.status
        if not (progress := status.progress):
            return
        words = "  ".join(filter(None, [summaries.steps(progress), summaries.eta(progress)]))
        yield Text()
        if progress.percent is not None and width - len(words) >= 12:
            row = Table.grid(padding=(0, 2))
            row.add_row(ProgressBar(100, progress.percent, width - len(words) - 2, complete_style="cyan"), Text(words))
            yield row
        else:
            yield Text(words)
        if measures := summaries.measures(progress):
            yield Text(plain("   ".join(measures)))
        if status.saved:
            yield _line(f"checkpoint {status.saved.uri}", "dim")

    def _pod_table(self, width: int) -> Iterator[RenderableType]:
        if self.job.status.finished or not self._pods:
            return
        pods = tables.pods(self.job, self._pods.values(), MAX_PODS)
        pods = pods if width >= NARROW else pods.without("POD")
        table = Table(box=None, pad_edge=False, header_style="dim")
        for heading in pods.headings:
            table.add_column(heading, no_wrap=True)
        for row in pods.rows:
            table.add_row(*map(_line, row))
        yield from (Text(), table)
        if pods.omitted:
            yield Text(f"and {pods.omitted} more", "dim")

    def _history(self) -> Iterator[RenderableType]:
        if self._events:
            yield Text()
        for event in self._events:
            at = time.strftime("%H:%M:%S", time.localtime(event.time))
            yield _line(f"{at} {event.reason}: {event.message}", "yellow" if event.warning else "dim")
