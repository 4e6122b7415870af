"""The range and the direction of a direct path, from the array's complex impulse responses."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bnn.runtime.grid import Grid

Floats = NDArray[np.float64]
Complex = NDArray[np.complex128]

# The direct path is the first peak this near the strongest. A first sidelobe is 13 dB down.
FIRST_PEAK_SHARE = 0.1
CORRELATED_TAPS = 8  # on either side of the peak
LAGS = np.linspace(-1, 1, 401)  # in taps
COSINES = np.linspace(-1, 1, 64, endpoint=False)
ZOOMS, ZOOM = 3, np.linspace(-1, 1, 9)


def arrival(response: Complex, grid: Grid, subcarriers: int) -> Floats:
    """(range in metres, left cosine, up cosine) from [element, tap].

    Element `column * rows + row` lies that many half wavelengths along the array's two axes.
    """
    tap = first_peak((np.abs(response) ** 2).sum(0))
    gated = response[:, max(tap - 1, 0) : tap + 2].reshape(grid.columns, grid.rows, -1)
    left, up = music(gated)
    steering = np.kron(_steering(left, grid.columns), _steering(up, grid.rows))
    delay = cross_correlate(steering.conj() @ response, tap, subcarriers)
    return np.array([delay * grid.tap_m, left, up])


def first_peak(profile: Floats) -> int:
    """The tap of the earliest strong peak of a power delay profile."""
    excess = profile - np.median(profile)
    tap = int(np.argmax(excess >= FIRST_PEAK_SHARE * excess.max()))
    while tap + 1 < len(profile) and profile[tap + 1] > profile[tap]:
        tap += 1
    return tap


def cross_correlate(response: Complex, tap: int, subcarriers: int) -> float:
    """The delay near `tap`, in taps, at which the signal best matches the sounding symbol.

    An impulse response [tap] is that cross-correlation at whole taps. The symbol's own
    autocorrelation, a Dirichlet kernel, gives it at the lags between them.
    """
    taps = np.arange(max(tap - CORRELATED_TAPS, 0), min(tap + CORRELATED_TAPS + 1, len(response)))
    apart = taps - (tap + LAGS[:, None])
    kernel = np.sinc(apart) / np.sinc(apart / subcarriers)
    unturned = response[taps] * np.exp(-1j * np.pi * taps * (subcarriers - 1) / subcarriers)
    match = np.abs(kernel @ unturned) ** 2 / (kernel**2).sum(1)
    return float(tap + LAGS[match.argmax()])


def music(looks: Complex) -> tuple[float, float]:
    """The (left, up) cosines of the one source in [column, row, look].

    One symbol gives few looks, so the covariance is also averaged over overlapping subarrays,
    forwards and backwards. The source is where the steering vector avoids the noise subspace.
    """
    columns, rows = (max(2, size - 1) for size in looks.shape[:2])
    windows = sliding_window_view(looks, (columns, rows), (0, 1))
    vectors = windows.reshape(-1, columns * rows)
    vectors = np.vstack([vectors, vectors[:, ::-1].conj()])
    # The noise subspace is all but the first singular vector, which is cheaper to project on.
    signal = np.linalg.svd(vectors, full_matrices=False).Vh[0].reshape(columns, rows)
    lefts, ups, step = COSINES, COSINES, COSINES[1] - COSINES[0]
    for _ in range(ZOOMS + 1):
        power = np.abs(_steering(lefts, columns).conj() @ signal @ _steering(ups, rows).conj().T)
        across, along = np.unravel_index(power.argmax(), power.shape)
        left, up = float(lefts[across]), float(ups[along])
        lefts, ups, step = left + step * ZOOM, up + step * ZOOM, step * (ZOOM[1] - ZOOM[0])
    return left, up


def _steering(cosines: Floats | float, size: int) -> Complex:
    return np.asarray(np.exp(-1j * np.pi * np.multiply.outer(cosines, np.arange(size))))
