"""Fitting each subject alone, and keeping the finished fits so that an interrupted run can go on."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from causalgp import container
from causalgp.discovery import storage
from causalgp.discovery.fitting import Fitted, fit_panel
from causalgp.discovery.group.cohort import Cohort
from causalgp.discovery.settings import Settings
from causalgp.discovery.workers import ALONE, Workers
from causalgp.errors import InputError
from causalgp.tables.panel import Panel


def fit_subjects(cohort: Cohort, workers: Workers, folder: Path | None) -> dict[str, Fitted]:
    """A model for each subject. Those in `folder` are read; the others are fitted and written to it."""
    jobs = {name: (panel, cohort.settings_of(name)) for name, panel in cohort.panels.items()}
    paths = {name: folder / f"{fingerprint(*job)}.nc" for name, job in jobs.items()} if folder else {}
    if folder and folder.exists() and not folder.is_dir():
        raise InputError(f"resume is {folder}, which is a file. Name a folder.")
    models = {}
    for name, path in paths.items():
        with suppress(InputError):  # absent or damaged
            models[name] = storage.read(path)
    # Shortest first, so that a record that is too short is refused before the others are fitted.
    left = sorted((name for name in jobs if name not in models), key=lambda name: len(jobs[name][0].values))
    stage = f"Fitting subjects ({len(models)} kept from before)" if models else "Fitting subjects"
    for place, model in workers.each(_fit, [(f"{cohort.group} {name}", *jobs[name]) for name in left], stage):
        models[left[place]] = model
        if paths:
            storage.write(model, paths[left[place]])
    return {name: models[name] for name in jobs}


def fingerprint(panel: Panel, settings: Settings) -> str:
    """A digest of everything that a fit depends on."""
    arrays, attributes = panel.stored()
    described = [version("causalgp"), container.VERSION, asdict(settings), attributes]
    digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()[:32]


def _fit(subject: str, panel: Panel, settings: Settings) -> Fitted:
    try:
        return fit_panel(panel, settings, ALONE)
    except InputError as error:
        raise InputError(f"In {subject}: {error}") from None
