"""How numbers, places and lists are worded for people, in every interface. The standard library only."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

PARTIAL = "The organ runs out of the scan, so the volume is partial."

MEASURES = {
    "dice": "Dice",
    "overlap_error_percent": "Overlap error (%)",
    "volume_difference_percent": "Volume difference (%)",
    "absolute_volume_difference_percent": "Absolute volume difference (%)",
    "mean_distance_mm": "Mean distance (mm)",
    "rms_distance_mm": "RMS distance (mm)",
    "p95_distance_mm": "95th percentile distance (mm)",
    "max_distance_mm": "Maximum distance (mm)",
    "volume_ml": "Volume (ml)",
    "truth_volume_ml": "True volume (ml)",
}


def four_digits(value: float) -> str:
    """Four significant digits and no exponent, so a mouse's 0.01234 ml reads as well as a liver's 1523."""
    return format(Decimal(f"{value:.3e}"), "f")


def describe_point(lps: Iterable[float]) -> str:
    """Such as "R 12.0 A 3.5 S 40.1", which means the same in LPS and RAS."""
    return " ".join(f"{ends[int(mm >= 0)]} {abs(mm):.1f}" for ends, mm in zip(("RL", "AP", "IS"), lps, strict=True))


def list_some(names: Sequence[object], most: int = 8) -> str:
    """Such as "a, b and 12 more"."""
    return ", ".join(map(str, names[:most])) + (f" and {len(names) - most} more" if len(names) > most else "")
