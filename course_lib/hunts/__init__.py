"""Bug hunts: a pipeline, a symptom, and a fault to find. This module lists them."""

import hashlib
import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache

from course_lib.hunts import pipelines as _pipelines
from course_lib.hunts.guided import GUIDES
from course_lib.hunts.hunt import Hunt
from course_lib.hunts.parts import Pipeline


@cache
def pipelines() -> dict[str, Pipeline]:
    """By topic."""
    names = sorted(module.name for module in pkgutil.iter_modules(_pipelines.__path__))
    return {
        name: importlib.import_module(f"{_pipelines.__name__}.{name}").PIPELINE for name in names
    }


@cache
def hunts() -> dict[str, Hunt]:
    """By id."""
    return {hunt.id: hunt for topic in pipelines() for hunt in _hunts_on(topic)}


def _hunts_on(topic: str) -> Iterator[Hunt]:
    pipeline = pipelines()[topic]
    faults = {fault.name: fault for fault in pipeline.faults}
    guides = [guide for guide in GUIDES if guide.pipeline == topic]
    for guide in guides:
        yield Hunt(f"hunt-{guide.topic}", guide.topic, pipeline, [faults[guide.fault]], guide.cells)
    unguided = [(name,) for name in faults if all(name != guide.fault for guide in guides)]
    for names in [*unguided, *pipeline.pairs]:
        # A digest gives nothing away, and stays the same as other faults are added.
        code = hashlib.sha256(" ".join([topic, *names]).encode()).hexdigest()[:4]
        yield Hunt(f"hunt-{topic}-{code}", topic, pipeline, [faults[name] for name in names])
