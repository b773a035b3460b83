"""α-TIM (Veilleux, Boudiaf, Piantanida and Ben Ayed, 2021).

It is TIM with Tsallis's entropies for Shannon's. They punish uneven classes less, the higher alpha is.
"""

from torch import Tensor

from pc.methods import tim
from pc.util.errors import UserError

TITLE = "α-TIM"
VERSION = 1
OPTIONS = {"alpha": 2.0, "steps": 100, "rate": 0.001, "scale": 15.0, "support": 1.0}
POSITIVE = ["scale"]
SETTINGS = {"train": {"supervised": True}, "head": {"transductive": True}}


class AlphaInformationMaximisation(tim.InformationMaximisation):
    def information(self, log_probabilities: Tensor) -> Tensor:
        alpha = self.options["alpha"]
        if alpha <= 1:
            raise UserError(f"alpha_tim needs an alpha above 1, not {alpha}. Its limit at 1 is tim.")
        one_by_one = (alpha * log_probabilities).exp().sum(0).mean()
        as_a_whole = log_probabilities.exp().mean(1).pow(alpha).sum()
        return (one_by_one - as_a_whole) / (alpha - 1)
