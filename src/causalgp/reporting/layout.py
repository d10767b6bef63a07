"""Where a small graph's boxes, arrows and labels go."""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from itertools import combinations
from typing import NamedTuple

import numpy as np

from causalgp.graph.walks import reach

Pair = tuple[str, str]
Size = tuple[float, float]
Centres = dict[str, np.ndarray]

_ALONG = np.linspace(0, 1, 81)
_BOWS = np.array([0, *(side * bow for bow in (22, 44, 66, 90, 120, 160, 210) for side in (-1, 1))])
_BOW_PER_CLUTTER = 12
_LABEL_SPOTS = np.array([0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74, 0.18])
_RING_HANDICAP = 30  # the clutter that a ring starts with, since columns also show the order
_WIDEST, _TALLEST = 1250, 7  # pixels across, and boxes in a column


class Layout(NamedTuple):
    centres: Centres
    curves: list[np.ndarray]  # of each arrow: start, control point and end, clear of both boxes
    labels: list[np.ndarray]  # their centres
    clutter: float


def lay_out(
    names: Sequence[str], box: Size, pairs: Sequence[Pair], labels: Sequence[Size], causal: Sequence[Pair]
) -> Layout:
    """Causes to the left of their effects, or a ring if that is much clearer.

    Where the `causal` pairs make a loop, the last of them is the one that points back.
    """
    columns = _columns(names, causal)
    gap = max([0, *(width for width, _ in labels)]) + 88
    layouts = []
    if len(columns) * (box[0] + gap) - gap <= _WIDEST and max(map(len, columns)) <= _TALLEST:
        pitch = np.array([box[0] + gap, box[1] + (78 if max(map(len, columns)) < 5 else 44)])
        centres = {
            name: pitch * [across, down - (len(column) - 1) / 2]
            for across, column in enumerate(columns)
            for down, name in enumerate(column)
        }
        layouts.append(_routed(_untangled(centres, columns, pairs), box, pairs, labels))
    if not layouts or layouts[0].clutter >= _RING_HANDICAP:
        ring = _ring([name for column in columns for name in column], pairs, box, gap)
        layouts.insert(0, _routed(ring, box, pairs, labels, _RING_HANDICAP))
    return min(layouts, key=lambda layout: layout.clutter)


def points_on(curve: np.ndarray, along: np.ndarray = _ALONG) -> np.ndarray:
    t = along[:, None]
    return (1 - t) ** 2 * curve[0] + 2 * t * (1 - t) * curve[1] + t**2 * curve[2]


def stretch(curve: np.ndarray, first: float, last: float) -> np.ndarray:
    """The part of a curve between two values of its parameter."""
    start, end = points_on(curve, np.array([first, last]))
    tangent = (1 - first) * (curve[1] - curve[0]) + first * (curve[2] - curve[1])
    return np.array([start, start + (last - first) * tangent, end])


def _columns(names: Sequence[str], pairs: Sequence[Pair]) -> list[list[str]]:
    effects: dict[str, list[str]] = {name: [] for name in names}
    for cause, effect in pairs:
        if cause not in reach([effect], effects.__getitem__):
            effects[cause].append(effect)
    causes, depth = {name: [n for n in names if name in effects[n]] for name in names}, dict[str, int]()
    for name in TopologicalSorter(causes).static_order():
        depth[name] = max((depth[cause] + 1 for cause in causes[name]), default=0)
    for name in names:
        if effects[name] and not causes[name]:
            depth[name] = min(depth[effect] for effect in effects[name]) - 1
    return [[name for name in names if depth[name] == i] for i in sorted(set(depth.values()))]


def _ring(names: list[str], pairs: Sequence[Pair], box: Size, gap: float) -> Centres:
    angles = np.pi * (1 + 2 * np.arange(len(names)) / len(names))
    chord = 2 * np.sin(np.pi / max(len(names), 4))
    radii = np.array([box[0] + 0.9 * gap, box[1] + 110]) / chord * (1.3 if len(names) < 7 else 1)
    centres = {name: radii * [np.cos(angle), np.sin(angle)] for name, angle in zip(names, angles)}
    return _untangled(centres, [names], pairs)


def _untangled(centres: Centres, groups: list[list[str]], pairs: Sequence[Pair]) -> Centres:
    """Swap boxes within groups for as long as that shortens the arrows."""

    def length(centres: Centres) -> float:
        return round(sum(np.hypot(*(centres[a] - centres[b])) for a, b in pairs))

    for _ in range(4):
        for a, b in (pair for group in groups for pair in combinations(group, 2)):
            centres = min(centres, centres | {a: centres[b], b: centres[a]}, key=length)
    return centres


def _routed(
    centres: Centres, box: Size, pairs: Sequence[Pair], labels: Sequence[Size], handicap: float = 0
) -> Layout:
    """Bow each arrow as little as keeps it off the boxes and the other arrows, then fit in the labels."""
    half, clutter = np.array(box) / 2, handicap
    curves, drawn = dict[int, np.ndarray](), np.empty((0, len(_ALONG), 2))
    for i in np.argsort([np.hypot(*(centres[a] - centres[b])) for a, b in pairs], kind="stable").tolist():
        start, end = (centres[name] for name in pairs[i])
        boxes = [centre for name, centre in centres.items() if name not in pairs[i]]
        bows = _BOWS
        if sum(set(pair) == set(pairs[i]) for pair in pairs) == 2:
            # Two arrows between the same boxes part evenly, and further where labels stand side by side.
            across, down = np.abs(end - start)
            bows = _BOWS[3:] if down > across / 2 else _BOWS[1:]
        least = np.inf
        for bow in bows.tolist():
            if abs(bow) / _BOW_PER_CLUTTER >= least:
                break
            curve = _trimmed(start, end, bow, half + 4)
            cost = abs(bow) / _BOW_PER_CLUTTER + _clash(points_on(curve), boxes, half + 14, drawn)
            if cost < least:
                curves[i], least = curve, cost
        drawn, clutter = np.concatenate([drawn, points_on(curves[i])[None]]), clutter + least
    ordered, spots = [curves[i] for i in range(len(pairs))], []
    taken = [(centre, half) for centre in centres.values()]
    for i, size in enumerate(labels):
        others = drawn[[each != i for each in curves]].reshape(-1, 2)
        spot, cost = _label_spot(ordered[i], np.array(size) / 2, others, taken)
        spots.append(spot)
        taken.append((spot, np.array(size) / 2))
        clutter += cost
    return Layout(centres, ordered, spots, clutter)


def _trimmed(start: np.ndarray, end: np.ndarray, bow: float, half: np.ndarray) -> np.ndarray:
    across = (end - start)[::-1] * [-1, 1] / np.hypot(*(end - start))
    curve = np.array([start, (start + end) / 2 + 2 * bow * across, end])
    along = np.linspace(0, 1, 401)
    points = points_on(curve, along)
    clear = along[~_inside(points, start, half) & ~_inside(points, end, half)]
    return stretch(curve, clear[0], clear[-1])


def _inside(points: np.ndarray, centre: np.ndarray, half: np.ndarray | float) -> np.ndarray:
    near = np.abs(points - centre) < half
    return near[..., 0] & near[..., 1]


def _clash(points: np.ndarray, boxes: list[np.ndarray], half: np.ndarray, drawn: np.ndarray) -> float:
    through = _inside(points[:, None], np.reshape(boxes, (-1, 2)), half).sum()
    # As complex numbers, the points of all arrows are compared at once.
    own, others = points[::4] @ [1, 1j], drawn[:, ::2] @ [1, 1j]
    beside = 2 * (np.abs(own[:, None, None] - others) < 12).any(axis=2).sum()
    # Arrows need more room at their middles, for the labels.
    crowded = _inside(points[len(points) // 2], drawn[:, len(points) // 2], 34).sum()
    return float(10 * through + beside + 6 * crowded)


def _label_spot(
    curve: np.ndarray, half: np.ndarray, others: np.ndarray, taken: list[tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, float]:
    """The clearest place along a curve, given the points of the other arrows, and how cluttered it is."""
    spots = points_on(curve, _LABEL_SPOTS)
    if not half.any():
        return spots[0], 0.0
    places, sizes = np.transpose(taken, (1, 0, 2))
    covered = (half + sizes + 3 - abs(spots[:, None] - places)).clip(0, 2 * half).prod(axis=2).sum(axis=1)
    crossed = _inside(others, spots[:, None], half + 3).sum(axis=1)
    costs = covered / 10 + crossed + 20 * _inside(curve[2], spots, half + 14)
    return spots[costs.argmin()], costs.min()
