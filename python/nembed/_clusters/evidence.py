"""Tells the communities that the data holds from those that modularity cuts into anything."""

from dataclasses import dataclass

import numpy as np

from nembed._clusters.communities import Ladder
from nembed._utils.types import Array, Doubles, Ids

# A community lives on in a larger one of which it makes up this share.
_SHARE_THAT_LIVES_ON = 0.8
# A community's leak is the share of its weight that goes to others. One stands apart if it lives
# for so many steps with less of a leak than this. Chance gives up to 12 steps, or twice the leak.
_LONG_LIFE, _LEAK_OF_LONG_LIFE = 14, 0.12
# So does one that leaks this many times less than its parts did. Parts that leak less than the
# second number lie along a curve or a sheet, where chance does that too.
_TIGHTER, _LEAK_IN_A_CLOUD = 3, 0.16
# The thinning tip of a long cloud passes both tests. So a community with under this share of the
# rows also needs a gap in the map, which leaves its outer edges under the second share of their
# weight.
_TIP_SHARE, _SLIGHT_GAP = 0.01, 0.75
# A community also counts if it hangs by a neck. Its leak times the cube root of its size is then
# below the first number, as that of no part of a solid is. And the map has stretched its outer
# edges to under the second number of their weight, as it does on no curve or sheet.
_NECK, _GAP = 0.22, 0.2
# Any cut across a long, thin cloud is a neck, and its parts leak this little. The gap must be
# wider.
_LEAK_ALONG_A_ROD = 0.04
_LEAST_SIZE = 5
# Among the many smaller ones, some pass those last two tests by chance.
_LEAST_TESTED_SHARE, _LEAST_TESTED_SIZE = 0.002, 30
# With a smaller share of it in real communities, the rest of a whole is not divided.
_LEAST_DIVIDED = 0.2


@dataclass(frozen=True)
class Verdicts:
    """On the communities of one step."""

    of_atom: Ids
    sizes: Array
    is_apart: Array
    is_real: Array  # it stands apart, or hangs by a neck
    goes_on: Array  # in the next step


def judged(ladder: Ladder) -> list[Verdicts]:
    size, steps = ladder.sizes.sum(), list[Verdicts]()
    # Each one's age in steps, and the leak of the parts that it was made of.
    ages, inner = np.ones(len(ladder.sizes)), np.zeros(len(ladder.sizes))
    for step, following in zip(ladder.steps, [*ladder.steps[1:], ladder.steps[-1]], strict=True):
        of_atom, volume, outer, seen = step.of_atom, step.volumes, step.outer, step.seen
        sizes = np.bincount(of_atom, ladder.sizes)
        smaller = np.minimum(sizes, size - sizes)
        leak = outer / np.maximum(np.minimum(volume, volume.sum() - volume), 1e-30)
        is_tested = smaller >= max(_LEAST_TESTED_SHARE * size, _LEAST_TESTED_SIZE)
        is_apart = ((ages >= _LONG_LIFE) & (leak < _LEAK_OF_LONG_LIFE)) | (outer == 0)
        is_apart &= smaller >= _LEAST_SIZE
        is_apart |= is_tested & (_TIGHTER * leak < inner) & (inner > _LEAK_IN_A_CLOUD)
        is_apart &= (smaller >= _TIP_SHARE * size) | (seen <= _SLIGHT_GAP * outer)
        gap = np.where(inner > _LEAK_ALONG_A_ROD, _GAP, _GAP / 2)
        has_neck = is_tested & (leak * np.cbrt(smaller) < _NECK) & (seen < gap * outer)
        is_apart |= has_neck & (inner <= _LEAK_ALONG_A_ROD)
        parents = np.zeros(len(sizes), np.int64)
        parents[of_atom] = following.of_atom
        larger = np.bincount(parents, sizes)
        goes_on = sizes >= _SHARE_THAT_LIVES_ON * larger[parents]
        steps.append(Verdicts(of_atom, sizes, is_apart, is_apart | has_neck, goes_on))
        born = np.bincount(parents, outer) / np.maximum(np.bincount(parents, volume), 1e-30)
        born[parents[goes_on]] = inner[goes_on]
        older = np.ones(len(larger))
        older[parents[goes_on]] = ages[goes_on] + 1
        ages, inner = older, born
    return steps


def undivided(steps: list[Verdicts], sizes: Doubles) -> Ids:
    """A number for each atom, which it shares with those that no level may part from it.

    Those are the rest of a community that stands apart, or of all the data, if real communities
    make up only a small share of it.
    """
    wholes, count = np.arange(len(sizes), dtype=np.int32), len(sizes)
    # By atom: whether it was in a real community that has ended, and whether its present one is
    # real.
    is_taken, is_real = np.zeros((2, len(sizes)), bool)
    for step in steps:
        taken = np.bincount(step.of_atom, sizes * is_taken)
        is_rest = (step.is_apart & (taken < _LEAST_DIVIDED * step.sizes))[step.of_atom] & ~is_taken
        wholes[is_rest] = count + step.of_atom[is_rest]
        count += len(step.sizes)
        # A community that lives on is as real as it was, with what it has taken in.
        is_real = (step.is_real | (np.bincount(step.of_atom, is_real) > 0))[step.of_atom]
        is_taken |= is_real & ~step.goes_on[step.of_atom]
        is_real &= step.goes_on[step.of_atom]
    is_taken |= is_real
    if sizes[is_taken].sum() < _LEAST_DIVIDED * sizes.sum():
        wholes[~is_taken] = count
    return wholes
