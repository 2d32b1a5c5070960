"""Judges a soak's history. It imports nothing of the product, and nothing that needs a cluster.

A rule yields one pair for each case that it has judged: whether it holds, and what is wrong otherwise.
"""

from tests.soak.checker import attempts, blame, calls, checkpoints, endings, keeping, surroundings
from tests.soak.checker.history import History

RULES = {
    "no attempt joins another": attempts.ranks_share_their_attempt,
    "Running means that every node has started": attempts.running_means_started,
    "no pod or attempt is doubled": attempts.nothing_is_doubled,
    "each restart has a fault of its own, and names it": blame.each_count_has_its_fault,
    "only failures use up maxFailures": blame.budget_is_kept,
    "every job ends as it should": endings.jobs_end_as_they_should,
    "Succeeded means that every rank finished": endings.succeeded_means_finished,
    "a finished job never changes": endings.finished_is_final,
    "a finished or suspended job frees its pods": endings.pods_are_freed,
    "a partial group gives its pods back": endings.partial_groups_give_way,
    "every job gets a status soon": endings.every_job_is_answered,
    "a superseded attempt commits nothing": checkpoints.claims_only_advance,
    "a checkpoint is complete or invisible": checkpoints.listed_means_whole,
    "no sample is lost or repeated": checkpoints.samples_are_taken_once,
    "a step has the same samples at any size": checkpoints.steps_have_the_same_samples,
    "the weights are those of an undisturbed run": checkpoints.weights_are_the_same,
    "no artifact is half a file": keeping.artifacts_are_whole,
    "artifacts never go back, and are never overwritten": keeping.sets_only_advance,
    "no log line is missing without a word": keeping.no_line_is_missing_silently,
    "only a fault loses log lines": keeping.lines_are_lost_only_by_faults,
    "looking at a job changes nothing": keeping.looking_changes_nothing,
    "a call gets its own answer, or names its fault": calls.calls_are_answered,
    "no credential shows": surroundings.no_credential_shows,
    "nothing is left behind": surroundings.nothing_is_left,
    "the operator's memory is flat": surroundings.memory_is_flat,
    "there were enough faults": surroundings.enough_faults,
    "every feature met a fault": surroundings.everything_was_tried,
}


def broken(history, rule):
    """Return the rule's number of cases, and its complaints. A rule that finds no case counts as broken."""
    cases = list(rule(history)) or [(False, "the history has no case of it")]
    return len(cases), [wrong for holds, wrong in cases if not holds]


def verdict(records):
    """Return whether every rule holds, and a report."""
    history, lines, passed = History(records), [], True
    for title, rule in RULES.items():
        cases, wrongs = broken(history, rule)
        lines.append(f"{'BROKEN' if wrongs else 'holds':<7}{cases:>7,} cases  {title}")
        lines += [f"{'':<16}{wrong}" for wrong in wrongs[:20]]
        passed &= not wrongs
    return passed, "\n".join([*surroundings.summary(history), *lines])
