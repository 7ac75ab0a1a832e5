"""Whether `compare` finds a planted bump, keeps its level on random splits, and sees through a covariate."""

import argparse

import numpy as np

import shapeprior
from shapeprior.analysis.correspondence import Heights, align, fit_case
from shapeprior.datasets.cases import find_cases
from shapeprior.geometry.mesh import Mesh
from Testing.benchmarks.study_data import hippocampi, hippocampus_file
from Testing.helpers import design_of
from Testing.planting import with_bump

REPEATS = 40
BUMP_RADIUS_MM = 8


def planted(model, masks, heights_mm):
    """The shapes of the masks with those bumps, and the bumps' centres."""
    bumped, centres = zip(*map(with_bump, masks, heights_mm), strict=True)
    return [fit_case(model.trained, case) for case in find_cases(list(bumped)).cases], np.array(centres)


def heights_of(template, shapes):
    return Heights.of(*align(shapes, template, keep_size=False), keep_size=False)


def shape_effects(design, heights, seed):
    return design.test(heights.values, 199, seed, heights.robustly_aligned)


def split(people, seed):
    return np.random.default_rng(seed).permutation(people.max() + 1)[people] % 2


def planted_bump(template, plain, bumped, centres, people):
    peaks, elsewhere = [], 0
    for seed in range(REPEATS):
        group = split(people, seed)
        shapes = [pair[member] for *pair, member in zip(plain, bumped, group, strict=True)]
        effects = shape_effects(design_of(group=group, person=people), heights_of(template, shapes), seed)
        away = np.median(np.linalg.norm([shape.points for shape in shapes] - centres[:, None], axis=2), axis=0)
        elsewhere += effects.significant[away > BUMP_RADIUS_MM].any()
        if effects.significant.any():
            peaks.append((effects.difference[effects.peak], away[effects.peak]))
    height, distance = np.median(peaks, axis=0)
    print(
        f"A 1 mm bump is found in {len(peaks)} of {REPEATS} splits, in the median {height:.2f} mm high and "
        f"{distance:.1f} mm from its place; {elsewhere} also mark a point more than {BUMP_RADIUS_MM} mm away"
    )


def random_splits(template, shapes, people, splits):
    volumes, heights = np.array([[shape.volume_ml] for shape in shapes]), heights_of(template, shapes)
    rejected = np.zeros(2)
    for seed in range(splits):
        design = design_of(group=split(people, seed), person=people)
        tests = design.test(volumes, 199, seed), shape_effects(design, heights, seed)
        rejected += [effects.significant.any() for effects in tests]
    print("{} random splits at 5 %: volume rejects {:.1%}, shape {:.1%}".format(splits, *rejected / splits))


def planted_covariate(model, template, masks, people, splits):
    random = np.random.default_rng(0)
    age = random.uniform(50, 90, people.max() + 1)[people]
    heights = heights_of(template, planted(model, masks, (age - 50) / 20)[0])
    rejected = np.zeros(2)
    for seed in range(splits):
        group = age + random.normal(0, 6, people.max() + 1)[people] > 70
        designs = (design_of(covariates, group=group, person=people, age=age) for covariates in ([], ["age"]))
        rejected += [shape_effects(design, heights, seed).significant.any() for design in designs]
    print(
        "A bump that grows from 0 to 2 mm with age, in {} splits by age: the groups differ in {:.1%}, "
        "and given age in {:.1%}".format(splits, *rejected / splits)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hippocampus")
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--splits", type=int, default=1000)
    arguments = parser.parse_args()
    model = shapeprior.load_model(arguments.model)
    _, others, person = hippocampi()
    cases = find_cases([hippocampus_file("labels", case) for case in others[: arguments.cases]]).cases
    masks = [case.mask for case in cases]
    people = np.unique([person[case.name] for case in cases], return_inverse=True)[1]
    print(f"{len(cases)} hippocampi of {people.max() + 1} people")
    template = Mesh.of(model.shape())
    (plain, _), (bumped, centres) = (planted(model, masks, [height] * len(masks)) for height in (0, 1))
    planted_bump(template, plain, bumped, centres, people)
    random_splits(template, plain, people, arguments.splits)
    planted_covariate(model, template, masks, people, arguments.splits // 5)


if __name__ == "__main__":
    main()
