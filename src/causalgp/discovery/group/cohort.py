"""The subjects' records, and what the user's rules mean for each."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from causalgp.discovery.rules import Rules, rules_for
from causalgp.discovery.settings import Settings
from causalgp.errors import InputError
from causalgp.tables.frames import split_groups
from causalgp.tables.panel import Panel, to_panels
from causalgp.tables.read.frames import as_frame


def traits_of(data: Any, group: str) -> pd.DataFrame:
    """By subject, as text: the columns that differ between subjects but never within one."""
    parts = split_groups(data, group)
    fixed = pd.DataFrame([part.nunique() <= 1 for part in parts.values()]).all()
    traits = {
        column: [next((as_text(value) for value in part[column].dropna()), None) for part in parts.values()]
        for column in fixed.index[fixed]
    }
    table = pd.DataFrame(traits, pd.Index(parts, name="subject"), dtype=object)
    return table[[column for column in table if table[column].nunique() > 1]]


def as_text(value: object) -> str:
    """A subject's name or label. Whole numbers have no decimals, whatever their type."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


@dataclass(frozen=True)
class Cohort:
    group: str  # the column that names the subjects
    panels: dict[str, Panel]
    traits: pd.DataFrame
    settings: Settings
    names: tuple[str, ...]  # the series that at least one subject can use
    rules: Rules
    targets: tuple[str, ...]  # every series is fitted: what leads to these may show in no one subject

    @classmethod
    def of(cls, data: Any, group: str, settings: Settings) -> Cohort:
        frame, traits = as_frame(data), traits_of(data, group)
        if len(traits) < 2:
            raise InputError(f"{group!r} names only one subject. Give more, or leave out group= (--group).")
        if set(frame) <= {group, *traits}:
            raise InputError(
                f"No column changes within a {group}. Name the column of subjects in group= (--group)."
            )
        panels = to_panels(frame.drop(columns=list(traits)), group, dict(settings.kinds), settings.periods)
        whole = _union(list(panels.values()))
        targets = tuple(name for each in settings.targets for name in whole.columns_of(each, "targets"))
        return cls(group, panels, traits, settings, whole.names, rules_for(settings, whole), targets)

    def settings_of(self, subject: str) -> Settings:
        """The settings without rules on series that this subject lacks, such as a valve that never moved."""
        panel = self.panels[subject]
        return replace(self.settings, targets=()).without(
            set(panel.left_out) - {coding.source for coding in panel.codings.values()}
        )


def _union(panels: list[Panel]) -> Panel:
    """A panel with every subject's names, to resolve the rules against."""
    fullest = sorted(panels, key=lambda panel: -len(panel.names))
    names = tuple(dict.fromkeys(name for panel in fullest for name in panel.names))
    measured = {name for panel in panels for name in panel.names if name not in panel.drivers}
    return replace(
        fullest[0],
        names=names,
        drivers=frozenset(names) - measured,
        codings={name: coding for panel in fullest for name, coding in panel.codings.items()},
        left_out={name: why for name, why in fullest[0].left_out.items() if name not in names},
    )
