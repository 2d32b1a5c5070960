"""Kills rank 0 in each attempt at the place that FAULTS names for that attempt."""

import hashlib
import json
import os
import signal

ATTEMPT = int(os.environ.get("TRAINYARD_ATTEMPT", 1))
PLANNED = json.loads(os.environ.get("FAULTS", "[]"))[ATTEMPT - 1 : ATTEMPT]


def after(step):
    for place, name in PLANNED:
        if place == step and os.environ["RANK"] == "0":
            os.kill(os.getpid(), signal.Signals[name])


def digest(model):
    return hashlib.sha256(b"".join(weights.detach().numpy().tobytes() for weights in model.parameters())).hexdigest()[
        :16
    ]
