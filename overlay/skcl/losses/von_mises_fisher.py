"""The normaliser of the von Mises-Fisher distribution, which ProCo's logits are made of."""

import math

from torch import Tensor

SMALLEST_DIMENSION = 16
# Debye's polynomials u_k(t)/t^k, as coefficients of 1, t², t⁴, ... and a divisor (DLMF 10.41.10).
_DEBYE = (
    ((3, -5), 24),
    ((81, -462, 385), 1152),
    ((30375, -369603, 765765, -425425), 414720),
    ((4465125, -94121676, 349922430, -446185740, 185910725), 39813120),
)


def log_normaliser(squared_concentration: Tensor, dimension: int) -> Tensor:
    """g(κ) = log I_ν(κ) - ν·log κ with ν = p/2 - 1, from κ², in float64.

    Debye's expansion (DLMF 10.41.3) holds for every κ at once, and in this form it is smooth at 0. Its error is
    under 1e-10 for p = 128, and under 1e-5 for p = 16.
    """
    order = dimension / 2 - 1
    root = (order**2 + squared_concentration.double()).sqrt()
    t_squared = (order / root) ** 2
    series = sum(
        sum(coefficient * t_squared**power for power, coefficient in enumerate(coefficients)) / divisor / root**k
        for k, (coefficients, divisor) in enumerate(_DEBYE, start=1)
    )
    return root - order * (order + root).log() - (2 * math.pi * root).log() / 2 + (root.new_ones(()) + series).log()
