"""What the record says of the series that it doesn't hold: hidden causes, and the errors of sensors.

With x the readings, v their errors and h the hidden causes, the equations leave

    (I - A) x - drift = e + loadings h + (I - A) v.

All of e, v and the innovations of h are white, so h and v follow from one sparse least-squares problem.
Its solution is that of a Kalman smoother, without a state that grows with the longest lag.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsmr, splu

from causalgp.scm.linearised import hidden_loadings
from causalgp.scm.unrolled import Unrolled

_BLANK_SD = 30.0  # standard units; a blank is a reading with next to no weight
_OUTLYING = 3.5  # standard deviations from which a value counts for less, as under heavy tails
_ROUNDS = 6
_DIRECT = 20_000  # unknowns up to which the problem is factorised


class Sources(NamedTuple):
    """The white noises behind a stretch of the record, in standard units. Each is (steps, ..., draws)."""

    shocks: np.ndarray  # each series' own
    innovations: np.ndarray  # of each hidden cause
    errors: np.ndarray  # of each series' readings
    hidden: np.ndarray  # the hidden causes themselves


@dataclass(frozen=True, eq=False)
class Smoother:
    system: Unrolled

    @cached_property
    def loadings(self) -> sparse.csr_array:
        """From the hidden causes, flat by step, to what they add to the series."""
        model, steps = self.system.model, self.system.steps
        now, before = hidden_loadings(model)
        return sparse.csr_array(
            sparse.kron(sparse.eye_array(len(steps)), sparse.csr_array(now))
            + sparse.kron(self._previous, sparse.csr_array(before))
        )

    @cached_property
    def _previous(self) -> sparse.dia_array:
        steps = self.system.steps
        return sparse.dia_array((np.append(np.diff(steps) == 1, 0.0), -1), (len(steps), len(steps)))

    @cached_property
    def _whitening(self) -> sparse.csr_array:
        """From the hidden causes to their innovations. After a gap, one has its stationary spread."""
        memories = np.array([cause.persistence for cause in self.system.model.hidden])
        first = np.diff(self.system.steps, prepend=-2)[:, None] != 1
        first[0] = True
        diagonal = sparse.diags_array(np.where(first, np.sqrt(1 - memories**2).clip(0.01), 1).ravel())
        return sparse.csr_array(diagonal - sparse.kron(self._previous, sparse.csr_array(np.diag(memories))))

    @cached_property
    def _error_sd(self) -> np.ndarray:
        """Flat; zero where a reading is exact."""
        model = self.system.model
        sensors = np.sqrt([model.equations[name].sensor for name in model.names])
        return np.where(self.system.blank, _BLANK_SD, sensors * ~self.system.idle).ravel()

    @cached_property
    def _problem(self) -> tuple[sparse.csr_array, np.ndarray]:
        """The design and target, whose misfit is e, the innovations and v, each over its spread."""
        system, noisy = self.system, np.flatnonzero(self._error_sd)
        weights = 1 / system.noise_sd
        weights[: system.model.longest_listed_lag] *= 1e-3  # their causes lie before the first step
        design = sparse.vstack(
            [
                sparse.diags_array(weights.ravel()) @ sparse.hstack([self.loadings, system.matrix[:, noisy]]),
                sparse.block_diag([self._whitening, sparse.diags_array(1 / self._error_sd[noisy])]),
            ]
        )
        target = np.append(weights * system.residuals, np.zeros(design.shape[1]))
        return sparse.csr_array(design), target

    @cached_property
    def _solution(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The most probable unknowns, and the design as it was last weighted.

        Reweighting puts a large upset in one place, where least squares would smear it over all sources.
        """
        design, target = self._problem
        weights, found = np.ones(len(target)), np.zeros(design.shape[1])
        for _ in range(_ROUNDS):
            weighted = sparse.diags_array(weights) @ design
            if design.shape[1] <= _DIRECT:
                found = splu(sparse.csc_matrix(weighted.T @ weighted)).solve(weighted.T @ (weights * target))
            else:
                norms = np.sqrt(weighted.power(2).sum(axis=0))
                scaled = weighted @ sparse.diags_array(1 / norms)
                found = (
                    lsmr(scaled, weights * target, atol=1e-5, btol=1e-5, maxiter=200, x0=found * norms)[0]
                    / norms
                )
            weights, before = _OUTLYING / np.abs(target - design @ found).clip(_OUTLYING), weights
            if np.allclose(weights, before, rtol=0.1):
                break
        return found, weighted

    def sources(self, rng: np.random.Generator | None = None, count: int = 1) -> Sources:
        """Draws from the posterior or, without `rng`, its mode."""
        system = self.system
        steps, size = system.values.shape
        if not system.model.latent:
            none = np.zeros((steps, 0, 1))
            return Sources(system.residuals[..., None], none, np.zeros((steps, size, 1)), none)
        mode, design = self._solution
        found = mode[:, None]
        if rng:  # the solution for a target of pure noise has the posterior's covariance
            noise = design.T @ rng.standard_normal((design.shape[0], count))
            found = found + splu(sparse.csc_matrix(design.T @ design)).solve(noise)
        hidden, errors = found[: self.loadings.shape[1]], np.zeros((steps * size, found.shape[1]))
        errors[self._error_sd > 0] = found[len(hidden) :]
        shocks = system.residuals.reshape(-1, 1) - self.loadings @ hidden - system.matrix @ errors
        parts = shocks, self._whitening @ hidden, errors, hidden
        return Sources(*(part.reshape(steps, len(part) // steps, found.shape[1]) for part in parts))

    def added(self, sources: Sources, cause: int) -> np.ndarray:
        """(steps, series, draws): what one hidden cause adds to the equations."""
        alone = sources.hidden * (np.arange(sources.hidden.shape[1]) == cause)[:, None]
        return (self.loadings @ alone.reshape(-1, alone.shape[2])).reshape(sources.shocks.shape)
