"""Where a small graph's boxes, arrows and labels go."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import networkx as nx
import numpy as np

Pair = tuple[str, str]
Size = tuple[float, float]

_ALONG = np.linspace(0, 1, 81)
_BENDS = (0.0, *(side * bend for bend in (0.12, 0.2, 0.3, 0.42, 0.56, 0.72) for side in (-1, 1)))
_LABEL_SPOTS = (0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74, 0.18)
_WIDEST, _TALLEST = 1250, 7  # pixels across, and boxes in a column


class Route(NamedTuple):
    curve: np.ndarray  # start, control point and end, clear of both boxes
    label: np.ndarray  # the centre of its label


def place(names: Sequence[str], pairs: Sequence[Pair], box: Size, gap: float) -> dict[str, np.ndarray]:
    """The centre of each box: causes to the left of their effects, or in a ring if that takes too much room.

    Where the pairs make a loop, the last of them is the one that points back.
    """
    graph = nx.DiGraph()
    graph.add_nodes_from(names)
    for cause, effect in pairs:
        if not nx.has_path(graph, effect, cause):
            graph.add_edge(cause, effect)
    columns = _columns(graph)
    tallest = max(map(len, columns))
    if len(columns) * (box[0] + gap) - gap > _WIDEST or tallest > _TALLEST or len(pairs) > 2 * len(names) > 8:
        return _ring([name for column in columns for name in column], box)
    pitch = box[1] + (78 if tallest < 5 else 44)
    heights = _untangled(columns, pairs)
    return {
        name: np.array([across * (box[0] + gap), heights[name] * pitch])
        for across, column in enumerate(columns)
        for name in column
    }


def _columns(graph: nx.DiGraph) -> list[list[str]]:
    depth = {name: i for i, names in enumerate(nx.topological_generations(graph)) for name in names}
    for name in graph:
        if not graph.pred[name] and graph.succ[name]:
            depth[name] = min(depth[child] for child in graph.succ[name]) - 1
    return [[name for name in graph if depth[name] == i] for i in sorted(set(depth.values()))]


def _untangled(columns: list[list[str]], pairs: Sequence[Pair]) -> dict[str, float]:
    """Heights in rows, after swapping boxes within columns for as long as that shortens the arrows."""
    heights = {name: row - (len(column) - 1) / 2 for column in columns for row, name in enumerate(column)}

    def length(heights: dict[str, float]) -> float:
        return sum((heights[a] - heights[b]) ** 2 for a, b in pairs)

    for _ in range(4):
        for a, b in (pair for column in columns for pair in combinations(column, 2)):
            heights = min(heights, heights | {a: heights[b], b: heights[a]}, key=length)
    return heights


def _ring(names: Sequence[str], box: Size) -> dict[str, np.ndarray]:
    angles = np.pi * (1 + 2 * np.arange(len(names)) / len(names))
    radii = max(len(names), 8) / 8 * np.array([max(1.9 * box[0], 290), max(3.6 * box[1], 190)])
    return {name: radii * [np.cos(angle), np.sin(angle)] for name, angle in zip(names, angles)}


def route(
    centres: dict[str, np.ndarray], box: Size, pairs: Sequence[Pair], labels: Sequence[Size]
) -> list[Route]:
    """Bend each arrow as little as keeps it off the boxes and the other arrows, then fit in the labels."""
    half = np.array(box) / 2
    curves: dict[int, np.ndarray] = {}
    shortest_first = sorted(
        range(len(pairs)), key=lambda i: np.hypot(*(centres[pairs[i][0]] - centres[pairs[i][1]]))
    )
    for i in shortest_first:
        start, end = (centres[name] for name in pairs[i])
        boxes = [centre for name, centre in centres.items() if name not in pairs[i]]
        drawn = [points_on(curve) for curve in curves.values()]
        twins = sum(set(pair) == set(pairs[i]) for pair in pairs)
        bends = _BENDS[3:] if twins == 2 else _BENDS  # two arrows between the same boxes part evenly
        options = [_trimmed(start, end, bend, half + 4) for bend in bends]
        costs = [_clash(points_on(curve), boxes, half + 14, drawn) for curve in options]
        curves[i] = options[int(np.argmin(np.array(costs) + 22 * np.abs(bends)))]
    ordered = [curves[i] for i in range(len(pairs))]
    return list(map(Route, ordered, _label_centres(ordered, labels, [(c, half) for c in centres.values()])))


def points_on(curve: np.ndarray, along: np.ndarray = _ALONG) -> np.ndarray:
    t = along[:, None]
    return (1 - t) ** 2 * curve[0] + 2 * t * (1 - t) * curve[1] + t**2 * curve[2]


def stretch(curve: np.ndarray, first: float, last: float) -> np.ndarray:
    """The part of a curve between two values of its parameter."""
    start, end = points_on(curve, np.array([first, last]))
    tangent = (1 - first) * (curve[1] - curve[0]) + first * (curve[2] - curve[1])
    return np.array([start, start + (last - first) * tangent, end])


def _trimmed(start: np.ndarray, end: np.ndarray, bend: float, half: np.ndarray) -> np.ndarray:
    across = (end - start)[::-1] * [-1, 1]
    curve = np.array([start, (start + end) / 2 + bend * across, end])
    along = np.linspace(0, 1, 401)
    points = points_on(curve, along)
    clear = along[~_inside(points, start, half) & ~_inside(points, end, half)]
    return stretch(curve, clear[0], clear[-1])


def _inside(points: np.ndarray, centre: np.ndarray, half: np.ndarray) -> np.ndarray:
    return (np.abs(points - centre) < half).all(axis=-1)


def _clash(points: np.ndarray, boxes: list[np.ndarray], half: np.ndarray, drawn: list[np.ndarray]) -> float:
    through = sum(_inside(points, centre, half).sum() for centre in boxes)
    beside = sum(_inside(points[::2, None], other[::2], np.array(11)).any(axis=1).sum() for other in drawn)
    return float(10 * through + beside)


def _label_centres(
    curves: list[np.ndarray], sizes: Sequence[Size], taken: list[tuple[np.ndarray, np.ndarray]]
) -> list[np.ndarray]:
    lines, centres = [points_on(curve) for curve in curves], []
    for i, (curve, size) in enumerate(zip(curves, sizes)):
        half, spots, costs = np.array(size) / 2, points_on(curve, np.array(_LABEL_SPOTS)), []
        for spot in spots:
            covered = sum(
                np.prod((half + reach + 3 - abs(spot - at)).clip(0, 2 * half)) for at, reach in taken
            )
            crossed = sum(_inside(line, spot, half + 3).sum() for j, line in enumerate(lines) if j != i)
            costs.append(covered / 10 + crossed + 20 * _inside(curve[2], spot, half + 14))
        centres.append(spots[int(np.argmin(costs))])
        taken = [*taken, (centres[-1], half)]
    return centres
