"""Hidden causes and noisy sensors that all subjects share, found in their pooled spectrum."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from causalgp.discovery.group.records import SEEN, Record, likely
from causalgp.discovery.hidden.comparison import Comparison, favoured, links_of
from causalgp.discovery.hidden.correction import Correction
from causalgp.discovery.hidden.parts import HiddenParts, allowed_by, has_triangle
from causalgp.discovery.hidden.priors import MOST_MISFIT
from causalgp.discovery.hidden.reduced import Reduced
from causalgp.discovery.hidden.spectrum import Spectrum
from causalgp.discovery.rules import Rules
from causalgp.discovery.workers import Workers
from causalgp.gp.regression import LEAST_ROWS
from causalgp.scm.model import SCM
from causalgp.scm.terms import Order, Term
from causalgp.scm.unoriented import RIVALS

GAP = 10  # blank steps between two subjects
SLIGHT = 0.05  # sensor noise under this share of a series' own misleads no equation


@dataclass(frozen=True)
class SharedParts:
    parts: HiddenParts
    subjects: dict[int, Reduced]  # by place, of those that have every series

    @property
    def suspect(self) -> set[tuple[str, str]]:
        """The pairs that a hidden cause explains better than a link does, if not by enough to be assumed."""
        rivals = (each.has for each in favoured(self.parts.rivals))
        return {pair for has in rivals for pair in self.parts.pairs(has.confounded & ~has.edges.any(0))}

    def corrected(self, records: Sequence[Record], order: Order) -> list[Record]:
        """The records with the offsets under which equations in this order are unbiased."""
        if not (parts := self.parts and self.parts.in_order(order)):
            return list(records)
        offsets = {i: Correction.of(parts, each, _units(each)).offsets for i, each in self.subjects.items()}
        return [
            replace(r, design=replace(r.design, offsets=offsets.get(i, {}))) for i, r in enumerate(records)
        ]


def shared_parts(
    records: Sequence[Record], names: list[str], rules: Rules, hinted: set[tuple[Term, str]], workers: Workers
) -> SharedParts | None:
    """None if nothing hints at such parts, if no system fits, or if most subjects lack a series."""
    whole = [i for i, record in enumerate(records) if set(record.terms) == set(names)]
    if len(names) < 2 or 2 * len(whole) < len(records):
        return None
    # The same terms in all: otherwise their average would be no one's.
    terms = {name: {Term(name, 1), Term(name, 2)} for name in names}
    for term, effect in hinted:
        terms[effect] |= {term} if term.lag else {Term(term.cause, 1)}
    subjects = workers.map(_reduced, [(records[i], names, terms) for i in whole])
    spectrum, restless = _pooled_spectrum(subjects), np.logical_and.reduce([s.restless for s in subjects])
    allowed = allowed_by(names, spectrum.lagged, restless, rules)
    linked = {(term.cause, effect) for term, effect in hinted if term.cause != effect}
    comparison = Comparison(spectrum, allowed, suspected=has_triangle(linked))
    if not comparison.hints_at_hidden and not comparison.hints_at_sensors:
        return None
    parts = HiddenParts(names, allowed, comparison.rivals())
    if spectrum.misfit(restless, parts.best.likelihood.ratio) > MOST_MISFIT:
        return None
    # The spectrum is blind to a measured common cause that acts along a curve or with a changing sign. The
    # subjects' own fits are not: they leave three series linked to each other only if it is unmeasured.
    sharing = {pair for rival in parts.rivals for pair in parts.pairs(rival.has.confounded)}
    if np.mean([record.confounded for record in records]) < SEEN and not has_triangle(linked & sharing):
        parts = parts.without_hidden_causes()
    if parts and not parts.confounded and _only_effects_misread(parts):
        parts = parts.exact()
    return SharedParts(parts, dict(zip(whole, subjects)))


def own_doubts(models: Sequence[SCM]) -> dict[tuple[str, str], str]:
    """The pairs that several subjects' own fits put down to a hidden cause or to sensor noise."""
    seen: Counter[tuple[tuple[str, str], str]] = Counter()
    for model in models:
        own = {
            ((cause, effect), link.grounds)
            for effect, equation in model.equations.items()
            for cause, link in equation.links.items()
            if link.listed and link.grounds in RIVALS
        }
        sharing = (pair for cause in model.hidden for pair in permutations(cause.loadings, 2))
        absent = (p for p in sharing if p[0] not in {term.cause for term in likely(model.equations[p[1]])})
        seen.update(own | {(pair, "hidden cause") for pair in absent})
    return dict(key for key, count in seen.most_common()[::-1] if count >= SEEN * len(models))


def _only_effects_misread(parts: HiddenParts) -> bool:
    """Noise in the reading of a mere effect looks like a spread response, which keeps its total better."""
    has, system = parts.best.has, parts.best.system
    has = has.like(has.values.copy())
    has.sensors[system.sensors < SLIGHT * system.noises] = False
    passed_on = parts.pairs(has.edges.any(0) & has.misread)
    return not passed_on and links_of(parts.best.system) >= links_of(parts.exact().best.system)


def _reduced(record: Record, names: list[str], terms: dict[str, set[Term]]) -> Reduced:
    fitter = record.fitter()
    offered = {name: _measured_lags(record, name, terms[name]) for name in names}
    fits = {name: fitter.fit(name, dict.fromkeys(offered[name], np.inf), None, False) for name in names}
    design = replace(record.design, series={name: record.design.series[name] for name in names})
    return Reduced(design, {name: replace(fit, state=None) for name, fit in fits.items()})


def _measured_lags(record: Record, effect: str, terms: set[Term]) -> list[Term]:
    """The allowed lagged terms, but for those whose blanks would leave the equation too few rows."""
    rows, kept = record.design.series[effect].present, list[Term]()
    for term in record.candidates(effect, terms):
        left = rows & record.design.regressor(term, effect)[1]
        if term.lag and left.sum() > LEAST_ROWS + len(kept):
            rows = left
            kept.append(term)
    return kept


def _units(subject: Reduced) -> np.ndarray:
    return np.nanmean(abs(subject.residuals), axis=0).clip(1e-9)


def _pooled_spectrum(subjects: Sequence[Reduced]) -> Spectrum:
    """As of one long record, with each subject in the units of its own residuals."""
    lags, size = max(len(each.lagged) for each in subjects), len(subjects[0].fits)
    lagged, residuals, scales, gap = np.zeros((lags, size, size)), [], [], np.full((GAP, size), np.nan)
    rows = sum(len(each.residuals) for each in subjects)
    for each in subjects:
        units = _units(each)
        lagged[: len(each.lagged)] += each.lagged * units / units[:, None] * len(each.residuals) / rows
        residuals += [each.residuals / units, gap]
        scales += [each.scales / np.nanmean(each.scales, axis=0), gap]
    slowest = sum(each.slowest + 1 for each in subjects)
    return Spectrum.of(lagged, np.vstack(residuals), np.vstack(scales), slowest)
