"""Taking hidden causes and sensor noise out of the equations' targets.

Let v = (I - A(z)) y be what a system's edges leave of the readings, and u = S_v⁻¹ v. Then u_i(t) is
uncorrelated with all earlier readings, and with the present ones of series that i doesn't act on. That
stays so when u_i is whitened with its later values. So if a target's v_i is replaced by that white
noise, ordinary regression on the readings is unbiased.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import irfft, rfft

from causalgp.discovery.hidden.parts import HiddenParts
from causalgp.discovery.hidden.reduced import Reduced
from causalgp.discovery.hidden.spectrum import Spectrum, shifts_at
from causalgp.discovery.hidden.whittle import System
from causalgp.scm.equation import HiddenCause
from causalgp.scm.model import SCM

TAPS = 512  # of the filter, half of them ahead
LEAST_SHARE = 0.05  # of v_i that counts as the series' own noise
MOST_WIDENING = 3.0


@dataclass(frozen=True)
class Correction:
    """What hidden parts change in the equations and in the model, in standard units."""

    offsets: dict[str, np.ndarray]  # to take from each target
    left: dict[str, float]  # the variance that the system leaves unexplained
    own: dict[str, float]  # a series' own noise, as a multiple of its corrected target's
    sensors: dict[str, float]
    hidden: tuple[HiddenCause, ...]

    @classmethod
    def of(cls, parts: HiddenParts, reduced: Reduced, own_units: np.ndarray | float = 1.0) -> Correction:
        """`own_units` are those that this record had in a spectrum of several."""
        spectrum, system, has = parts.selection.spectrum, parts.best.system, parts.best.has
        units, variances = own_units * spectrum.units, system.like(np.zeros(len(has.values)))
        variances.values[has.values] = parts.selection.covariance(parts.best).diagonal()
        left = reduced.left_by(system.edges * units[:, None] / units) / units
        (noises, spreads), known = white_noises(system, left), left != 0
        unexplained = (spreads * units * noises).var(0)
        spreads = spreads * widening(spectrum, variances, spreads)
        offsets = ((left - spreads * noises) * units * known)[reduced.steps]
        # The spectrum is that of a calm stretch, and the model's variances are averages over the record.
        level = float(np.median((noises**2 * known).sum(0) / known.sum(0).clip(1)))
        touched = (has.loadings.any((0, 2)) | has.misread) & reduced.restless
        places = {parts.names[i]: i for i in np.flatnonzero(touched)}
        loadings = (system.loadings * units[:, None] * np.sqrt(level)).T.tolist()
        return cls(
            {name: offsets[:, i] for name, i in places.items()},
            {name: float(unexplained[i]) for name, i in places.items()},
            {name: float(np.sqrt(system.noises[i]) / spreads[i]) for name, i in places.items()},
            {name: float(level * system.sensors[i] * units[i] ** 2) for name, i in places.items()},
            tuple(
                HiddenCause(
                    persistence,
                    {n: (now, later) for n, (now, later) in zip(parts.names, each) if now or later},
                )
                for persistence, each in zip(system.persistence.tolist(), loadings)
            ),
        )

    def applied(self, model: SCM) -> SCM:
        equations = dict(model.equations)
        for name, share in self.own.items():
            one = equations[name]
            equations[name] = replace(
                one, residual=share * one.residual, scale=share * one.scale, sensor=self.sensors[name]
            )
        return replace(model, equations=equations, hidden=self.hidden)


def white_noises(system: System, left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """That white noise at a variance of 1, from v by step and series; and the spread that it stands for."""
    density = system.filters(shifts_at(np.linspace(0, np.pi, TAPS // 2 + 1), len(system.weights)))[2]
    # Where a series has next to no noise of its own, the exact filter would magnify every flaw of the model.
    own = np.einsum("bii->bi", density).real
    precision = np.linalg.inv(density + np.diag((LEAST_SHARE * own.mean(0) - system.noises).clip(0)))
    # Kolmogorov's factorisation of each u_i's spectrum.
    cepstrum = irfft(np.log(np.einsum("bii->bi", precision).real), axis=0)[: TAPS // 2]
    cepstrum[0] /= 2
    taps = irfft(precision / np.exp(rfft(cepstrum, TAPS, axis=0)).conj()[:, :, None], axis=0)
    noises, padded = np.zeros_like(left), np.pad(left, [(TAPS // 2, TAPS // 2), (0, 0)])
    for lag in range(-TAPS // 2, TAPS // 2):
        if abs(taps[lag]).max() > 1e-3:
            noises += padded[TAPS // 2 - lag :][: len(left)] @ taps[lag].T
    return noises, np.exp(-cepstrum[0])


def widening(spectrum: Spectrum, variances: System, spreads: np.ndarray) -> np.ndarray:
    """By how much each equation's noise must grow for a regression to be as unsure as the system is.

    A regression on a corrected target takes the correction as known, and would be too sure.
    """
    factors = np.ones(spectrum.size)
    for effect in range(spectrum.size):
        lags, causes = np.nonzero(variances.edges[:, effect])
        if not len(lags):
            continue
        shifts = spectrum.shifts[:, lags]
        density = spectrum.density[:, causes[:, None], causes]
        gram = 2 * np.einsum("b,bj,bjk,bk->jk", spectrum.counts, shifts, density, shifts.conj()).real
        ratios = (
            variances.edges[lags, effect, causes] / np.linalg.pinv(gram).diagonal() / spreads[effect] ** 2
        )
        factors[effect] = np.sqrt(np.median(ratios[causes != effect] if (causes != effect).any() else ratios))
    return factors.clip(1, MOST_WIDENING)
