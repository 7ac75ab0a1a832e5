"""How measured numbers are shown to people."""

from decimal import Decimal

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
