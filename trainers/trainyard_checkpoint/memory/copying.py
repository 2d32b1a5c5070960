"""Copying a snapshot's pieces: some at once, and the optimizers' while the next step computes its gradients."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from trainyard_checkpoint.memory.budget import Budget
from trainyard_checkpoint.memory.holdings import Held, bits, sample_of

Pair = tuple[Held, torch.Tensor]
"""A live piece, and the view of a segment that it is copied into."""


def _copy(pairs: Sequence[Pair]) -> None:
    if pairs:
        torch._foreach_copy_([view for _, view in pairs], [held.data for held, _ in pairs], non_blocking=True)


def _by_kind(pairs: Sequence[Pair]) -> list[list[Pair]]:
    groups: dict[object, list[Pair]] = {}
    for pair in pairs:
        groups.setdefault((pair[0].data.device, pair[0].data.dtype), []).append(pair)
    return list(groups.values())


class _Gpu:
    """Copies from one GPU on a stream of its own, and times what the training stream loses by a snapshot."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._side = device, torch.cuda.Stream(device)  # type: ignore[no-untyped-call, unused-ignore]
        self._timed: list[tuple[Any, Any]] = []

    def in_line(self, work: Callable[[Any], object]) -> None:
        """Call `work` with the training stream, and time what it puts there."""
        stream = torch.cuda.current_stream(self._device)
        began = stream.record_event(torch.cuda.Event(enable_timing=True))  # type: ignore[no-untyped-call, unused-ignore]
        work(stream)
        self._timed.append((began, stream.record_event(torch.cuda.Event(enable_timing=True))))  # type: ignore[no-untyped-call, unused-ignore]

    def beside(self, work: Callable[[], object]) -> Any:
        """Do the work on the side stream, after all that training has queued so far. Return the event of its end."""
        self._side.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(self._side):
            work()
        return self._side.record_event(torch.cuda.Event(blocking=True))  # type: ignore[no-untyped-call, unused-ignore]

    def lost_seconds(self) -> float:
        """Return the time of the timed work that has finished since the last call."""
        done = [pair for pair in self._timed if pair[1].query()]
        del self._timed[: len(done)]
        return float(sum(began.elapsed_time(ended) for began, ended in done)) / 1000


class Copy:
    """The copy of one snapshot. Making it copies the pieces in `now`, and `finish` copies those in `late`."""

    def __init__(self, now: Sequence[Pair], late: Sequence[Pair], gpus: dict[torch.device, _Gpu]) -> None:
        self._late, self._groups = late, _by_kind(late)
        self._versions = self._read_versions()
        self._samples = [torch.cat([held.sample for held, _ in group]) for group in self._groups]  # type: ignore[misc]
        self._touched: set[str] | None = None
        self._lock, self._copied = threading.Lock(), threading.Event()
        self._events: list[tuple[_Gpu, Any]] = []
        _copy([pair for pair in now if not pair[0].data.is_cuda])
        for device, gpu in gpus.items():
            self._start_on(gpu, device, [pair for pair in now if pair[0].data.device == device])

    def finish(self) -> None:
        """Copy the late pieces, and return once every piece is in the segments."""
        try:
            _copy([pair for pair in self._late if not pair[0].data.is_cuda])
        finally:
            self._copied.set()
        for _, event in self._events:
            event.synchronize()

    def hold_training(self) -> None:
        """Keep the optimizer from changing a piece that has not been copied yet."""
        self._copied.wait()
        self._note_touched()
        for gpu, event in self._events:
            gpu.in_line(lambda stream, event=event: stream.wait_event(event))  # type: ignore[misc]

    def spoilt(self) -> set[str]:
        """Return the paths of the late tensors that were seen to change while they were copied. Call after `finish`."""
        found = set(self._note_touched())
        for group, before in zip(self._groups, self._samples):
            copied = [sample_of(view) for _, view in group]
            if not torch.equal(torch.cat(copied), before):
                earlier = torch.split(before, [len(sample) for sample in copied])
                found.update(held.path for (held, _), a, b in zip(group, earlier, copied) if not torch.equal(a, b))
        return found

    def _start_on(self, gpu: _Gpu, device: torch.device, now: Sequence[Pair]) -> None:
        def late() -> None:
            _copy([pair for pair in self._late if pair[0].data.device == device])
            for number, sample in enumerate(self._samples):
                if sample.device == device:
                    sample.record_stream(torch.cuda.current_stream(device))
                    self._samples[number] = sample.to("cpu", non_blocking=True)

        gpu.in_line(lambda _: _copy(now))
        self._events.append((gpu, gpu.beside(late)))

    def _read_versions(self) -> list[int]:
        return [held.whole._version for held, _ in self._late]  # type: ignore[union-attr]

    def _note_touched(self) -> set[str]:
        """Compare torch's counts of in-place changes, once: when the copy ends, or before the optimizer steps."""
        with self._lock:
            if self._touched is None:
                changes = zip(self._late, self._versions, self._read_versions())
                self._touched = {held.path for (held, _), before, after in changes if before != after}
            return self._touched


class Overlap:
    """Knows which tensors stay unchanged until the optimizer's next step, and makes that step wait for their copy.

    In a check, tensors are copied at once, and compared with their copies in full just before the optimizer steps.
    """

    def __init__(self, budget: Budget, steady: Sequence[str], changing: Sequence[str]) -> None:
        self._budget, self.steady, self.changing = budget, set(steady), set(changing)
        self._copy: Copy | None = None
        self._checked: list[Pair] = []
        self._gpus: dict[torch.device, _Gpu] = {}
        self._hook: Any = None

    def start(self, pairs: Sequence[Pair], at_once: bool, check: bool) -> Copy:
        self.end()
        self._hook = self._hook or register_optimizer_step_pre_hook(self._before_optimizer)
        now: list[Pair] = []
        late: list[Pair] = []
        for pair in pairs:
            held = pair[0]
            may_wait = held.whole is not None and held.path not in self.changing
            trusted = may_wait and held.path in self.steady and not check
            (late if trusted and not at_once else now).append(pair)
            if may_wait and not trusted:
                self._checked.append(pair)
        for device in {held.data.device for held, _ in pairs if held.data.is_cuda} - self._gpus.keys():
            self._gpus[device] = _Gpu(device)
        self._budget.charge(sum(gpu.lost_seconds() for gpu in self._gpus.values()))
        self._copy = Copy(now, late, self._gpus)
        return self._copy

    def end(self) -> None:
        """Wait for the copy, and finish the check if this is one."""
        (copy, self._copy), (checked, self._checked) = (self._copy, None), (self._checked, [])
        if copy is None:
            return
        began = time.monotonic()
        copy.hold_training()
        if not checked:
            self._budget.charge(time.monotonic() - began)
            return
        differing = {h.path for h, view in checked if not torch.equal(bits(h.data), bits(view).to(h.data.device))}
        self.changing |= differing
        self.steady |= {held.path for held, _ in checked}
        self._budget.note_check(time.monotonic() - began)

    def close(self) -> None:
        self._copy, self._checked = None, []
        if self._hook:
            self._hook.remove()

    def _before_optimizer(self, _: object, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """End the overlap now or, if the optimizer is given a closure as under Lightning, after that has run."""
        if getattr(torch.compiler, "is_compiling", bool)() or self._copy is None:
            return None
        closure = arguments[1] if len(arguments) == 2 else named.get("closure")
        if not callable(closure):
            self.end()
            return None

        def closure_then_end() -> Any:
            loss = closure()
            self.end()
            return loss

        if len(arguments) == 2:
            return (arguments[0], closure_then_end), named
        return arguments, {**named, "closure": closure_then_end}
