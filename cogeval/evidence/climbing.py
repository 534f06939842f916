"""L-BFGS from many starts at once, with one batch of gradients an iteration."""

from dataclasses import dataclass

import numpy as np

from cogeval.evidence.problem import Posterior

MEMORY = 8
MAX_ITERATIONS = 300
FIRST_STEP = 0.01  # of the spread, so that a start in a narrow mode does not leap out of it
CONVERGED = 1e-7  # the gain in log density that is still expected
MAX_FAILURES = 14  # of one line search


@dataclass(frozen=True)
class Ends:
    points: np.ndarray
    heights: np.ndarray
    converged: np.ndarray
    stalled: np.ndarray  # no step along the search direction gains, as at a wall or a kink


def climb(
    posterior: Posterior,
    starts: np.ndarray,
    spread: np.ndarray,
    *,
    gain: float = CONVERGED,
    first: float = FIRST_STEP,
) -> Ends:
    """Where the starts lead. `spread` is a rough scale of each coordinate, or of each start's coordinates.

    A coordinate whose spread is zero stays as it is. A climb ends when it expects less than `gain`.
    """
    with np.errstate(all="ignore"):
        return _climb(posterior, starts.copy(), np.broadcast_to(spread, starts.shape), gain, first)


def _climb(posterior: Posterior, points: np.ndarray, spread: np.ndarray, least: float, first: float) -> Ends:
    ends = Ends(points, np.full(len(points), -np.inf), *np.zeros((2, len(points)), bool))
    heights, slopes = posterior.value_and_gradient(points)
    rows = np.flatnonzero(np.isfinite(heights) & np.isfinite(slopes).all(axis=1))
    spread, heights, slopes = spread[rows], heights[rows], (slopes * spread)[rows]
    # The rest is in units of the spread. `diagonal` is the initial inverse Hessian.
    diagonal = np.ones_like(slopes) * first / (np.abs(slopes).max(axis=1, keepdims=True) + 1e-300)
    moves, bends = np.zeros((2, MEMORY, *slopes.shape))
    lengths, failures, gains = np.ones(len(rows)), np.zeros(len(rows)), np.full(len(rows), np.inf)
    for _ in range(MAX_ITERATIONS):
        directions = _directions(slopes, diagonal, moves, bends)
        expected = np.vecdot(directions, slopes)
        converged = (expected < least) & (gains < min(1e3 * least, 0.1))
        going = ~converged & (failures < MAX_FAILURES)
        if not (len(rows) and going.all()):
            ends.heights[rows], ends.converged[rows], ends.stalled[rows] = (
                heights,
                converged,
                ~(going | converged),
            )
            if not going.any():
                break
            state = rows, spread, heights, slopes, diagonal, lengths, failures, gains, directions, expected
            rows, spread, heights, slopes, diagonal, lengths, failures, gains, directions, expected = (
                array[going] for array in state
            )
            moves, bends = moves[:, going], bends[:, going]
        move = lengths[:, None] * directions
        trials = points[rows] + move * spread
        new_heights, new_slopes = posterior.value_and_gradient(trials)
        new_slopes = new_slopes * spread
        gain, bend = new_heights - heights, slopes - new_slopes
        better = (gain >= 1e-4 * lengths * expected) & np.isfinite(new_slopes).all(axis=1)
        curvature = np.vecdot(move, bend)
        curved = better & (curvature > 1e-10 * lengths * expected)
        for memory, newest in ((moves, move), (bends, bend)):
            np.copyto(memory, np.concatenate([newest[None], memory[:-1]]), where=curved[:, None])
        np.copyto(diagonal, _updated(diagonal, move, bend), where=curved[:, None])
        np.copyto(slopes, new_slopes, where=better[:, None])
        points[rows[better]] = trials[better]
        heights, gains = np.where(better, new_heights, heights), np.where(better, gain, gains)
        # After a failure go to the top of a parabola; where the slope has not eased, go further.
        parabola = lengths * expected / (2 * (lengths * expected - gain))
        onward = np.where(curved, np.minimum(1, 10 * lengths), 4 * lengths)
        lengths = np.where(better, onward, lengths * np.minimum(np.fmax(parabola, 0.1), 0.5))
        failures = np.where(better & (gain > CONVERGED), 0, failures + 1)
    ends.heights[rows] = heights
    return ends


def _directions(slopes: np.ndarray, diagonal: np.ndarray, moves: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """The two-loop recursion (Nocedal, 1980). The newest pair comes first, and unused ones are zero."""
    curvatures = np.vecdot(moves, bends)
    weights = np.where(curvatures > 0, 1 / curvatures, 0)[: (curvatures > 0).any(axis=1).sum()]
    directions, shares = slopes.copy(), []
    for move, bend, weight in zip(moves, bends, weights, strict=False):
        shares.append(weight * np.vecdot(move, directions))
        directions -= shares[-1][:, None] * bend
    directions *= diagonal
    for k in reversed(range(len(weights))):
        directions += (shares[k] - weights[k] * np.vecdot(bends[k], directions))[:, None] * moves[k]
    return directions


def _updated(diagonal: np.ndarray, move: np.ndarray, bend: np.ndarray) -> np.ndarray:
    """Gilbert and Lemaréchal's (1989) diagonal, which learns each coordinate's units."""
    curvature = np.vecdot(move, bend)[:, None]
    hessian = np.vecdot(bend * diagonal, bend)[:, None] / curvature / diagonal
    along = hessian * move
    updated = hessian + bend**2 / curvature - along**2 / np.vecdot(along, move)[:, None]
    return 1 / np.maximum(updated, 1e-6 * hessian)
