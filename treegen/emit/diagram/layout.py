"""Tidy tree layout by contours, after Reingold and Tilford, with nodes of varying size.

A subtree's contour is its extent at each level. Siblings are pushed together until their contours touch.

Positions are *across* the tree, where siblings stand side by side, and *along* it, from root to leaves.
"""

from collections.abc import Mapping, Sequence
from typing import TypeVar

N = TypeVar("N")


def tidy_tree_centres(
    children: Mapping[N, Sequence[N]], sizes: Mapping[N, float], spacing: float, centred: bool
) -> dict[N, float]:
    """Place each node's centre across the tree, after Reingold and Tilford, with nodes of varying size.

    A subtree's contour is its extent at each level, and siblings are pushed together until their contours
    touch. A parent is `centred` on its children, or else in line with the first. `children` must list
    parents before their children.
    """
    contours: dict[N, list[tuple[float, float]]] = {}
    offsets: dict[N, float] = {}
    for node in reversed(list(children)):
        below: list[tuple[float, float]] = []
        for child in children[node]:
            contour = contours.pop(child)
            shift = offsets[child] = max(
                (end + spacing - start for (_, end), (start, _) in zip(below, contour, strict=False)),
                default=0.0,
            )
            for level, (start, end) in enumerate(contour):
                if level < len(below):
                    below[level] = (below[level][0], end + shift)
                else:
                    below.append((start + shift, end + shift))
        middle = offsets[children[node][-1]] / 2 if centred and children[node] else 0.0
        # An edge that is nearly straight looks like a mistake.
        for child in children[node]:
            if abs(offsets[child] - middle) < spacing:
                middle = offsets[child]
                break
        for child in children[node]:
            offsets[child] -= middle
        half = sizes[node] / 2
        contours[node] = [(-half, half), *((start - middle, end - middle) for start, end in below)]
    ((root, contour),) = contours.items()
    centres = {root: -min(start for start, _ in contour)}
    for node, below_it in children.items():
        centres.update({child: centres[node] + offsets[child] for child in below_it})
    return centres
