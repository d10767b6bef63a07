"""The paper's two-step estimator (eq. 4 to 11), for a structure that is already chosen.

Step 1 fits each series to the past alone. Step 2 fits what is left of it to what is left of its
same-time causes, which gives B(t). Then A(t) = (I - B(t)) A'(t) and G(t) = (I - B(t)) G'(t).
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
from scipy import fft

from causalgp.discovery.design import Design
from causalgp.discovery.equations.columns import columns_of
from causalgp.discovery.terms import on_rows
from causalgp.gp.basis import Curves, Layout
from causalgp.gp.blocks.curve import Column
from causalgp.gp.likelihoods.target import Target
from causalgp.gp.refinement import Refined, Refinement, priors_together
from causalgp.gp.regression import regress
from causalgp.graph.walks import reach
from causalgp.scm.equation import Equation
from causalgp.scm.linear import LinearMechanism
from causalgp.scm.terms import Term, in_force

DRAWS = 400  # posterior draws that carry the uncertainty through the products


def two_step(
    design: Design, smoothness: str, equations: Mapping[str, Equation], seed: int
) -> dict[str, Equation]:
    """The same equations with their curves estimated in two steps."""
    terms = {name: equation.mechanism.terms for name, equation in equations.items()}
    parents = {name: [term.cause for term in terms[name] if term.lag == 0] for name in terms}
    problems = {}
    for name in terms:
        inherited = sorted({t for other in reach([name], parents.__getitem__) for t in terms[other] if t.lag})
        problems[name] = design.target(name), columns_of(design, name, dict.fromkeys(inherited, np.inf))
    first, left = _fit(problems, smoothness)
    problems = {}
    for name in terms:
        columns: dict[Hashable, Column] = {}
        for term in (term for term in terms[name] if term.lag == 0):
            acts = in_force(design.windows, term, name, design.steps)
            columns[term] = Column(np.nan_to_num(left[term.cause]) * acts, ~np.isnan(left[term.cause]))
        if columns:
            target = replace(
                design.target(name), values=np.nan_to_num(left[name]), present=~np.isnan(left[name])
            )
            problems[name] = target, columns
    second, noise = _fit(problems, smoothness)
    rng, result = np.random.default_rng(seed), {}
    for name, equation in equations.items():
        last, residual = (second[name], noise[name]) if name in second else (first[name], left[name])
        result[name] = replace(
            equation,
            mechanism=_combine(design, name, equation, first, second.get(name), rng),
            residual=residual,
            scale=on_rows(last.scatter.noise.scale, ~np.isnan(residual)),
        )
    return result


def _fit(
    problems: Mapping[str, tuple[Target, dict[Hashable, Column]]], smoothness: str
) -> tuple[dict[str, Refined], dict[str, np.ndarray]]:
    """Each regression and its residuals. As in the paper, the curves are smooth: they have no jumps."""
    refinements = []
    for target, columns in problems.values():
        smooth = {key: replace(column, may_jump=False, breaks=()) for key, column in columns.items()}
        fit = regress(target, smooth)
        refinements.append(Refinement(target, {key: smooth[key] for key in fit.blocks}, fit))
    drafts = [each.draft() for each in refinements]
    priors = priors_together(drafts, smoothness)
    refined = dict(zip(problems, map(Refinement.finish, refinements, drafts, priors)))
    return refined, {
        name: on_rows(each.scatter.residual, each.scatter.rows) for name, each in refined.items()
    }


def _combine(
    design: Design,
    name: str,
    equation: Equation,
    first: Mapping[str, Refined],
    second: Refined | None,
    rng: np.random.Generator,
) -> LinearMechanism:
    """Eq. 11. A product of cosine series is a cosine series, so a DCT gives its weights exactly."""
    parts = [first[name], *([second, *(first[term.cause] for term in second.keys)] if second else [])]
    interval = first[name].curves.interval
    size = 2 * max(layout.waves for part in parts for layout in part.curves.layouts) + 1
    steps = interval.origin + (np.arange(size) + 0.5) * interval.length / size

    def drawn(refined: Refined) -> dict[Hashable, np.ndarray]:
        """Each curve at `steps`: its mean in the first column, then the draws."""
        curves = refined.curves
        normals = np.pad(rng.standard_normal((curves.cov_factor.shape[1], DRAWS)), ((0, 0), (1, 0)))
        weights = curves.mean[:, None] + curves.cov_factor @ normals
        return {key: curves.at(j, steps, weights) for j, key in enumerate(refined.keys)}

    values = drawn(first[name])
    for term, strength in (drawn(second) if second else {}).items():
        assert isinstance(term, Term)
        values[term], acts = strength, in_force(design.windows, term, name, steps)[:, None]
        for key, curve in drawn(first[term.cause]).items():
            values[key] = values.get(key, 0) - acts * strength * curve
    known = equation.mechanism
    assert isinstance(known, LinearMechanism)
    keys, flat = [*known.terms, *known.waves], np.zeros((size, DRAWS + 1))
    series = fft.dct([values.get(key, flat) for key in keys], axis=1) / size
    series[:, 0] /= 2
    weights = series.reshape(-1, DRAWS + 1)
    spread = (weights[:, 1:] - weights[:, :1]) / np.sqrt(DRAWS)
    return replace(known, curves=Curves(interval, [Layout(size - 1)] * len(keys), weights[:, 0], spread))
