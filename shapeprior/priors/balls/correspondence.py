"""Gives every training shape the same k balls, so that ball i is the same place in all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapeprior.geometry.distances import signed_distance
from shapeprior.priors import registration as alignment
from shapeprior.priors.balls import skin
from shapeprior.priors.balls.medial import medial_balls
from shapeprior.priors.balls.space import procrustes_mean
from shapeprior.priors.balls.target import SHRINK, Target, sketch
from shapeprior.progress import Reporter
from shapeprior.threads import chunks, parallel_map

COUNTS = (15, 30, 50, 80, 120)
WELL_REBUILT = 0.945
STIFFNESS = (0.3, 0.1, 0.05)  # one for each pass


@dataclass(frozen=True)
class Template:
    """Balls that are to be carried onto other shapes, and their sketch."""

    balls: np.ndarray
    sketch: np.ndarray

    @classmethod
    def of(cls, balls: np.ndarray) -> "Template":
        spacing = float(np.mean(balls[:, 3])) / 3
        return cls(balls, sketch(signed_distance(skin.occupancy(balls, SHRINK, skin.grid_around(balls, spacing)))))

    def carried(self, target: Target, pose: alignment.Similarity, stiffness: float) -> np.ndarray:
        """Posed, bent onto the target, and refitted to it."""
        return target.refit(alignment.bend(pose(self.sketch), target.sketch, pose(self.balls)), stiffness)


def choose_count(targets: Sequence[Target], report: Reporter) -> int:
    """The fewest balls that rebuild a few of the shapes well, holes included."""
    trial, chosen = targets[:: max(1, len(targets) // 5)][:5], COUNTS[0]
    for number, count in enumerate(COUNTS):
        report(number / len(COUNTS), f"Trying {count} balls")
        medial = [medial_balls(target, count) for target in trial]
        if any(len(balls) < count for balls in medial) or min(len(target.interior) for target in targets) < 4 * count:
            break
        chosen = count
        rebuilt = parallel_map(lambda pair: Target.refit(*pair), zip(trial, medial, strict=True))
        dice = np.mean(list(map(Target.dice, trial, rebuilt)))
        if dice >= WELL_REBUILT and np.median(list(map(Target.holes_lost, trial, rebuilt))) == 0:
            break
    return chosen


def correspond(targets: Sequence[Target], medial: Sequence[np.ndarray], report: Reporter) -> list[np.ndarray]:
    """Each shape's balls, in the shape's own place and in one common order."""
    report(0, "Aligning the shapes")
    reference = _most_typical(targets)
    poses = []  # from the reference to each shape
    for number, target in enumerate(targets):
        report(0.3 * number / len(targets), "Aligning the shapes")
        poses.append(alignment.register(targets[reference].sketch, target.sketch)[0])

    # Each shape is bent onto the reference before labelling, or the average would blur thin parts away.
    aligned = [
        alignment.bend(pose.inverse()(target.sketch), targets[reference].sketch, pose.inverse()(balls))
        for pose, target, balls in zip(poses, targets, medial, strict=True)
    ]
    mean = aligned[reference]
    for _ in range(3):
        mean = np.mean([balls[alignment.label(balls, mean)] for balls in aligned], axis=0)
    mean = targets[reference].refit(mean)

    for number, stiffness in enumerate(STIFFNESS):
        template, shapes = Template.of(mean), []
        for chunk in chunks(len(targets), 4):
            report(0.3 + 0.7 * (number + chunk.start / len(targets)) / len(STIFFNESS), "Matching the balls")
            jobs = [(template, targets[n], poses[n], stiffness) for n in range(chunk.start, chunk.stop)]
            shapes += parallel_map(lambda job: Template.carried(*job), jobs)
        mean = procrustes_mean(shapes)
        poses = [alignment.best_similarity(mean, balls) for balls in shapes]
    return shapes


def _most_typical(targets: Sequence[Target]) -> int:
    """The shape whose proportions, which do not depend on its pose, are nearest the median."""
    spreads = np.log([[*np.linalg.eigvalsh(np.cov(t.interior.T)), len(t.interior) * t.spacing**3] for t in targets])
    holes = np.array([target.holes for target in targets])
    return int(np.argmin(np.abs(spreads - np.median(spreads, 0)).sum(1) + np.abs(holes - np.median(holes))))
