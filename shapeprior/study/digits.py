"""How measured numbers are shown to people."""

from decimal import Decimal


def four_digits(value: float) -> str:
    """Four significant digits and no exponent, so a mouse's 0.01234 ml reads as well as a liver's 1523."""
    return format(Decimal(f"{value:.3e}"), "f")
