"""What a trained model holds. `api.model.Model` wraps it for users."""

from dataclasses import dataclass

import numpy as np

from shapeprior.appearance.appearance import Appearance
from shapeprior.model.card import Card
from shapeprior.priors.protocol import Prior


@dataclass(frozen=True, repr=False)
class TrainedModel:
    """All that training learns, and all that a model file holds.

    Attributes
    ----------
    card : Card
    prior : Prior
    appearance : Appearance or None
        None if it was trained without images.
    one_sided : bool
        The training scans showed both sides of a pair, and only one was labelled.
    training_dice : ndarray (shapes,)
        How well the prior rebuilds each training shape.
    format_1_digest : str
        The SHA-256 of the format 1 file that it came from, if any. Batch folders know the model by it.
    """

    card: Card
    prior: Prior
    appearance: Appearance | None
    one_sided: bool
    training_dice: np.ndarray
    format_1_digest: str = ""
