"""The tuning paper's features, from WiFi channel state information (CSI) and UWB impulse responses.

Each function describes one receiver. Join several with `add_prefix` and `pandas.concat`, add the
true positions, and save the table as CSV for `bbk-sim tune`.
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import maximum_filter
from threadpoolctl import threadpool_limits

Complex = NDArray[np.complex128]
Doubles = NDArray[np.float64]

PATHS = 2
ANGLES_DEG = np.arange(-90.0, 91.0)
DELAYS = 256  # steps over the whole span that the subcarriers' spacing leaves unambiguous
FIRST_PATH_SHARE = 0.25  # of the strongest tap's magnitude


def wifi_features(csi: ArrayLike, spacing_wavelengths: float = 0.5) -> pd.DataFrame:
    """A row for each packet of `csi` [packet, antenna, subcarrier].

    The columns are `amplitude_A_S` (dB) and `phase_A_S` (radians) for antenna A and subcarrier S,
    then `aoa_1_deg` and `aoa_2_deg`.
    """
    values = _checked_csi(csi)
    _, antennas, subcarriers = values.shape
    cells = [f"{a}_{s}" for a in range(antennas) for s in range(subcarriers)]
    parts = [
        20 * np.log10(np.abs(values).clip(1e-12)),
        clean_phase(values),
        arrival_angles(values, spacing_wavelengths),
    ]
    names = [f"{kind}_{cell}" for kind in ("amplitude", "phase") for cell in cells]
    return pd.DataFrame(
        np.hstack([part.reshape(len(values), -1) for part in parts]),
        columns=[*names, "aoa_1_deg", "aoa_2_deg"],
    )


def clean_phase(csi: ArrayLike) -> Doubles:
    """The phase [packet, antenna, subcarrier], less a slope and an offset that all antennas share.

    The receiver's timing and its oscillator put those on every packet anew, and they say nothing
    of the place. What differs between the antennas stays.
    """
    values = _checked_csi(csi)
    slope = np.angle((values[..., 1:] * values[..., :-1].conj()).sum((1, 2), keepdims=True))
    level = values * np.exp(-1j * slope * np.arange(values.shape[2]))
    return np.asarray(np.angle(level * level[:, :1].sum(2, keepdims=True).conj()))


def arrival_angles(csi: ArrayLike, spacing_wavelengths: float = 0.5) -> Doubles:
    """[packet, 2]: the two likeliest angles of arrival in degrees, the stronger path first.

    The antennas stand in a line and the subcarriers are evenly spaced. An angle is measured from
    broadside, and is positive towards the last antenna. It is MUSIC over angle and delay together,
    on overlapping parts of the array and the band, so that three antennas can part two paths.
    """
    values = _checked_csi(csi)
    _, antennas, subcarriers = values.shape
    part = (max(2, antennas - 1), subcarriers // 2)
    turns = spacing_wavelengths * np.sin(np.radians(ANGLES_DEG))
    across = np.exp(2j * np.pi * turns[:, None] * np.arange(antennas))  # [angle, antenna]
    along = np.exp(-2j * np.pi * np.outer(np.arange(DELAYS) / DELAYS, np.arange(subcarriers)))
    angles = np.empty((len(values), PATHS))
    with threadpool_limits(1):  # small matrices: beside a busy core, threads cost six times
        for packet, channel in enumerate(values):
            looks = sliding_window_view(channel, part).reshape(-1, part[0] * part[1])
            signals = np.linalg.svd(looks, full_matrices=False).Vh[:PATHS].reshape(-1, *part)
            fit = across[:, : part[0]] @ signals.conj() @ along[:, : part[1]].T
            spectrum = (np.abs(fit) ** 2).sum(0)  # [angle, delay]
            peaks = spectrum * (spectrum == maximum_filter(spectrum, 3, mode=("nearest", "wrap")))
            highest = np.argpartition(-peaks, PATHS, axis=None)[:PATHS]
            angle, delay = np.unravel_index(highest, peaks.shape)
            # The height of a MUSIC peak says nothing of the path's power.
            paths = (across[angle, :, None] * along[delay, None]).reshape(PATHS, -1)
            gains = np.linalg.lstsq(paths.T, channel.ravel())[0]
            angles[packet] = ANGLES_DEG[angle[np.argsort(-np.abs(gains))]]
    return angles


def uwb_features(
    cir: ArrayLike, preamble_count: ArrayLike, range_m: ArrayLike, before: int = 8, after: int = 56
) -> pd.DataFrame:
    """A row for each impulse response of `cir` [packet, tap], which is complex or a magnitude.

    `cir_0` and on are the magnitudes from `before` taps ahead of the first path, which is the first
    tap with a quarter of the peak, to `after` taps from it. They are divided by the number of
    preamble symbols that the receiver has summed. `preamble_count` and `range_m` follow.
    """
    taps, count, ranges = np.abs(np.asarray(cir)), np.asarray(preamble_count), np.asarray(range_m)
    if taps.ndim != 2 or not count.shape == ranges.shape == taps.shape[:1]:
        raise ValueError("cir must be [packet, tap], and preamble_count and range_m [packet]")
    if not (np.isfinite(taps).all() and np.isfinite(ranges).all() and (count > 0).all()):
        raise ValueError("cir and range_m must be finite, and preamble_count above zero")
    first = (taps >= FIRST_PATH_SHARE * taps.max(1, keepdims=True)).argmax(1)
    padded = np.pad(taps, ((0, 0), (before, after)))
    window = np.take_along_axis(padded, first[:, None] + np.arange(before + after), 1)
    table = pd.DataFrame(window / count[:, None]).add_prefix("cir_")
    return table.assign(preamble_count=count, range_m=ranges)


def _checked_csi(csi: ArrayLike) -> Complex:
    values = np.asarray(csi, np.complex128)
    if values.ndim != 3 or len(values) < 1 or values.shape[1] < 2 or values.shape[2] < 6:
        raise ValueError(
            f"csi must be [packet, 2 or more antennas, 6 or more subcarriers], not {values.shape}"
        )
    if not np.isfinite(values).all():
        raise ValueError(f"csi is not finite in packet {np.argwhere(~np.isfinite(values))[0, 0]}")
    return values
